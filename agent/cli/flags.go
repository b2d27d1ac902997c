package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"crucible/agent"
)

// A commandLine is the parsed arguments.
type commandLine struct {
	agent.Options
	words []string // the subcommand and its arguments
	given []string // the names of the flags

	help, version             bool
	prompt, promptFile        string
	hasPrompt, stdin          bool
	streamJSON, strict        bool
	timeout                   time.Duration
	mode, session             string
	resumeLatest, pick        bool
	auto, yolo                bool
	workflow                  string
	json, yes, force, project bool
	turn                      int
	only, path                string
	check, olderThan          string
	all                       bool
}

// switchFor returns what a flag without a value turns on, or nil.
func (l *commandLine) switchFor(name string) *bool {
	return map[string]*bool{
		"--help": &l.help, "--version": &l.version,
		"--continue": &l.resumeLatest, "--auto": &l.auto, "--yolo": &l.yolo, "--auto-approve": &l.ApproveAll,
		"--sandbox-net": &l.SandboxNet, "--inspect": &l.Inspect, "--strict": &l.strict, "--stdin": &l.stdin,
		"--no-session": &l.NoSession, "--json": &l.json, "--yes": &l.yes, "--force": &l.force, "--project": &l.project,
		"--all": &l.all,
	}[name]
}

var (
	errUnknownFlag   = errors.New("unknown flag")
	errCheckNeedsRun = usage("--check needs a run that ends by itself: give a prompt with -p, or run a workflow with --auto")
)

// set takes a flag with a value.
func (l *commandLine) set(name, value string) (err error) {
	switch name {
	case "-p":
		l.prompt, l.hasPrompt = value, true
	case "--prompt-file":
		l.promptFile, l.hasPrompt = value, true
	case "--model":
		l.Model = value
	case "--cwd":
		l.Dir = value
	case "--add-dir":
		l.AddDirs = append(l.AddDirs, value)
	case "--allow":
		l.Allow = append(l.Allow, value)
	case "--deny":
		l.Deny = append(l.Deny, value)
	case "--tools":
		l.Tools = append(l.Tools, splitList(value)...)
	case "--disallowed-tools":
		l.Without = append(l.Without, splitList(value)...)
	case "--permission-mode":
		l.mode = value
		return oneOf(value, "settings", "look", "work", "allow-all", "plan")
	case "--check":
		l.check = value
	case "--effort":
		l.Effort = value
	case "--older-than":
		l.olderThan = value
	case "--sandbox":
		l.Sandbox = value
		return oneOf(value, "workspace", "read-only", "off")
	case "--output-format":
		l.streamJSON = value == "stream-json"
		return oneOf(value, "text", "stream-json")
	case "--resume", "--resume-session":
		l.session = value
	case "--workflow":
		l.workflow = value
	case "--path":
		l.path = value
	case "--only":
		l.only = value
		return oneOf(value, "files", "conversation")
	case "--max-turns":
		l.MaxSteps, err = count(value)
	case "--turn":
		l.turn, err = count(value)
	case "--max-cost":
		if l.MaxCost, err = strconv.ParseFloat(value, 64); err != nil || !(l.MaxCost > 0) || math.IsInf(l.MaxCost, 0) {
			return fmt.Errorf("takes an amount of US dollars above zero, such as 0.50, not %q", value)
		}
	case "--timeout":
		l.timeout, err = duration(value)
	default:
		return errUnknownFlag
	}
	return err
}

// parse goes on past an error, so that it is reported in the output format that was asked for.
func parse(args []string) (*commandLine, error) {
	l := &commandLine{}
	var first error
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		if arg == "--" {
			l.words = append(l.words, args...)
			break
		}
		if !isFlag(arg) {
			l.words = append(l.words, arg)
			continue
		}
		if arg == "--look" || arg == "--work" {
			arg = "--permission-mode=" + arg[2:]
		}
		name, value, hasValue := strings.Cut(arg, "=")
		name = longName(name)
		if !hasValue && l.switchFor(name) == nil && len(args) > 0 && !isFlag(args[0]) {
			value, hasValue, args = args[0], true, args[1:]
		}
		l.given = append(l.given, name)
		first = cmp.Or(first, l.apply(name, value, hasValue))
	}
	if len(l.words) > 0 && l.words[0] == "help" && (len(l.words) == 1 || len(named(l.words[1:])) > 0) {
		l.help, l.words = true, l.words[1:]
	}
	l.Plan, l.ApproveAll = l.mode == "plan", l.ApproveAll || l.mode == "allow-all"
	if l.mode != "plan" && l.mode != "allow-all" {
		l.PermissionMode = l.mode
	}
	return l, cmp.Or(first, l.checkCombination())
}

func longName(name string) string {
	for _, group := range flagGroups() {
		if i := slices.IndexFunc(group.flags, func(f flag) bool { return f.short == name }); i >= 0 {
			return group.flags[i].name
		}
	}
	return name
}

func (l *commandLine) apply(name, value string, hasValue bool) error {
	if on := l.switchFor(name); on != nil {
		if hasValue && value != "true" && value != "false" {
			return usage("%s takes no value", name)
		}
		*on = value != "false"
		return nil
	}
	if name == "--resume" && !hasValue {
		l.pick = true
		return nil
	}
	err := l.set(name, value)
	switch {
	case err == errUnknownFlag:
		return usage("unknown flag %s; see crucible --help", name)
	case !hasValue:
		return usage("%s needs a value; write one that starts with a dash as %s=VALUE", name, name)
	case strings.Trim(value, ", ") == "" && name != "-p" && name != "--disallowed-tools":
		return usage("%s was given an empty value", name)
	case err != nil:
		return usage("%s %w", name, err)
	}
	return nil
}

func (l *commandLine) checkCombination() error {
	has := func(name string) bool { return slices.Contains(l.given, name) }
	for _, pair := range [][2]string{
		{"-p", "--prompt-file"}, {"-p", "--workflow"}, {"--prompt-file", "--workflow"},
		{"--continue", "--resume"}, {"--continue", "--resume-session"}, {"--resume", "--resume-session"},
		{"--no-session", "--continue"}, {"--no-session", "--resume"}, {"--no-session", "--resume-session"},
	} {
		if has(pair[0]) && has(pair[1]) {
			return usage("%s and %s cannot be used together", pair[0], pair[1])
		}
	}
	if l.auto && l.hasPrompt && !l.yolo {
		return usage("--auto runs a workflow, and takes no prompt; for approve-all use --auto-approve, and for AUTO --model auto")
	}
	if l.check != "" && (l.Inspect || l.Plan) {
		return usage("--check runs a command, which --inspect and plan mode rule out")
	}
	return l.checkWords()
}

// checkWords checks the subcommand or the prompt against the flags.
func (l *commandLine) checkWords() error {
	family := named(l.words[:min(1, len(l.words))])
	for _, own := range subcommandFlags() {
		if !slices.Contains(l.given, own.name) || slices.Contains(flagsOf(family...), own) {
			continue
		}
		var owners []string
		for _, sub := range subcommands() {
			if slices.Contains(flagsOf(sub), own) {
				owners = append(owners, sub.family())
			}
		}
		return usage("%s belongs to crucible %s; see crucible --help", own.name, strings.Join(slices.Compact(owners), " and crucible "))
	}
	switch {
	case len(l.words) == 0:
	case l.hasPrompt:
		return usage("unexpected argument %q; put the whole prompt in quotes", l.words[0])
	case family != nil && l.check != "" && l.words[0] != "workflow":
		return errCheckNeedsRun
	case family != nil:
	case meantSubcommand(l.words) != "":
		return usage("unknown command %q; did you mean crucible %s?", l.words[0], meantSubcommand(l.words))
	case l.workflow != "":
		return usage("--workflow takes no prompt, and %q is no subcommand", l.words[0])
	}
	return nil
}

func isFlag(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

func splitList(value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })
}

func oneOf(value string, choices ...string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("takes one of %s, not %q", strings.Join(choices, ", "), value)
}

func count(value string) (int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("takes a whole number from 1 up, not %q", value)
	}
	return n, nil
}

// duration takes a bare number for seconds.
func duration(value string) (time.Duration, error) {
	text := value
	if _, err := strconv.ParseFloat(value, 64); err == nil {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("takes a duration above zero, such as 90s or 10m, not %q", value)
	}
	return d, nil
}
