package cli

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"crucible/agent"
	"crucible/agent/internal/text"
)

// A commandLine is the parsed arguments.
type commandLine struct {
	agent.Options
	words []string // the subcommand and its arguments
	given []string // the names of the flags

	help, version                  bool
	prompt, promptFile             string
	hasPrompt, stdin               bool
	streamJSON, strict             bool
	timeout                        time.Duration
	format, mode, session          string
	resumeLatest, pick             bool
	auto, yolo                     bool
	workflow                       string
	json, yes, force, project, all bool
	turn                           int
	only, path                     string
	check, olderThan               string
}

var errCheckNeedsRun = usage("--check needs a run that ends by itself: give a prompt with -p, or run a workflow with --auto")

// parse goes on past an error, so that it is reported in the output format that was asked for.
func parse(args []string) (*commandLine, error) {
	l := &commandLine{}
	flags := append(l.subcommandFlags(), l.runFlags()...)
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
			l.given, arg = append(l.given, arg), "--permission-mode="+arg[2:]
		}
		name, value, hasValue := strings.Cut(arg, "=")
		i := slices.IndexFunc(flags, func(f flag) bool { return f.name == name || f.short == name })
		if i < 0 {
			first = cmp.Or(first, usage("unknown flag %s; see crucible --help", name))
			continue
		}
		if !hasValue && flags[i].value != "" && len(args) > 0 && !isFlag(args[0]) {
			value, hasValue, args = args[0], true, args[1:]
		}
		l.given = append(l.given, flags[i].name)
		first = cmp.Or(first, l.apply(flags[i], value, hasValue))
	}
	l.hasPrompt, l.streamJSON = l.has("-p") || l.has("--prompt-file"), l.format == "stream-json"
	l.Plan, l.ApproveAll = l.mode == "plan", l.ApproveAll || l.mode == "allow-all"
	if l.mode != "plan" && l.mode != "allow-all" {
		l.PermissionMode = l.mode
	}
	return l, cmp.Or(first, l.checkCombination())
}

func (l *commandLine) has(name string) bool { return slices.Contains(l.given, name) }

func (l *commandLine) apply(f flag, value string, hasValue bool) error {
	switch on, isSwitch := f.into.(*bool); {
	case isSwitch && (!hasValue || value == "true" || value == "false"):
		*on = value != "false"
	case f.value == "":
		return usage("%s takes no value", f.name)
	case f.name == "--check" && l.check != "":
		return usage("give --check once; join the commands with &&")
	case f.name == "--resume" && !hasValue:
		l.pick = true
	case !hasValue:
		return usage("%s needs a value; write one that starts with a dash as %s=VALUE", f.name, f.name)
	case strings.Trim(value, ", ") == "" && f.name != "-p" && f.name != "--disallowed-tools":
		return usage("%s was given an empty value", f.name)
	default:
		if want := set(f.into, value); want != "" {
			return usage("%s takes %s, not %q", f.name, want, value)
		}
	}
	return nil
}

// set stores a flag's value. If the value is wrong, it says what is wanted.
func set(into any, value string) (want string) {
	var err error
	switch into := into.(type) {
	case *string:
		*into = value
	case *[]string:
		*into = append(*into, value)
	case func(string) string:
		return into(value)
	case *int:
		if *into, err = strconv.Atoi(value); err != nil || *into < 1 {
			return "a whole number from 1 up"
		}
	case *float64:
		if *into, err = strconv.ParseFloat(value, 64); err != nil || !(*into > 0) || math.IsInf(*into, 0) {
			return "an amount of US dollars above zero, such as 0.50"
		}
	case *time.Duration:
		if _, err := strconv.ParseFloat(value, 64); err == nil { // a bare number is seconds
			value += "s"
		}
		if *into, err = time.ParseDuration(value); err != nil || *into <= 0 {
			return "a duration above zero, such as 90s or 10m"
		}
	}
	return ""
}

func oneOf(into *string, choices ...string) func(string) string {
	return func(value string) (want string) {
		if *into = value; !slices.Contains(choices, value) {
			return "one of " + strings.Join(choices, ", ")
		}
		return ""
	}
}

func list(into *[]string) func(string) string {
	return func(value string) (want string) {
		*into = append(*into, strings.Fields(strings.ReplaceAll(value, ",", " "))...)
		return ""
	}
}

// checkCombination checks the flags against each other, and against the subcommand or the prompt.
func (l *commandLine) checkCombination() error {
	for _, pair := range [][2]string{
		{"-p", "--prompt-file"}, {"-p", "--workflow"}, {"--prompt-file", "--workflow"}, {"--look", "--work"},
		{"--continue", "--resume"}, {"--continue", "--resume-session"}, {"--resume", "--resume-session"},
		{"--no-session", "--continue"}, {"--no-session", "--resume"}, {"--no-session", "--resume-session"},
	} {
		if l.has(pair[0]) && l.has(pair[1]) {
			return usage("%s and %s cannot be used together", pair[0], pair[1])
		}
	}
	family := named(l.words[:min(1, len(l.words))])
	for _, own := range l.subcommandFlags() {
		if l.has(own.name) && !slices.ContainsFunc(family, own.belongsTo) {
			owner := subcommands()[slices.IndexFunc(subcommands(), own.belongsTo)]
			return usage("%s belongs to subcommands such as crucible %s; see crucible --help", own.name, owner.name)
		}
	}
	switch {
	case l.auto && l.hasPrompt && !l.yolo:
		return usage("--auto runs a workflow, and takes no prompt; for approve-all use --auto-approve, and for AUTO --model auto")
	case l.Fork && (l.session == "" && !l.resumeLatest && !l.pick || family != nil && l.words[0] != "workflow"):
		return usage("--fork needs a run that goes on with a session; add --continue or --resume")
	case l.check != "" && (l.Inspect || l.Plan):
		return usage("--check runs a command, which --inspect and plan mode rule out")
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

// meantSubcommand returns the subcommand that words are a slip for, or "" if they are a prompt.
func meantSubcommand(words []string) string {
	families := []string{"--version"}
	for _, sub := range subcommands() {
		families = append(families, strings.Fields(sub.name)[0])
	}
	meant := text.Nearest(words[0], families)
	if words[0] == "help" {
		meant = "--help"
	}
	if len(words) == 1 && !strings.Contains(words[0], " ") {
		return meant
	}
	if len(words) > 1 && slices.ContainsFunc(subcommands(), func(s subcommand) bool { return s.name == meant+" "+words[1] }) {
		return meant + " " + words[1]
	}
	return ""
}
