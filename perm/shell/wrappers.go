package shell

import (
	"cmp"
	"slices"
	"strings"
)

// A wrapper describes a program that runs the command in its arguments.
type wrapper struct {
	short    string // the options that take a value, by letter
	long     string // and by name
	operands int    // how many stand before the command
	script   string // the options whose value is a script
	joins    bool   // the command's words are joined and given to a shell
	shell    bool   // without a command, it starts a shell
}

// wrappers is a table by the program's name. It is never changed.
var wrappers = map[string]wrapper{
	"builtin": {}, "busybox": {}, "chronic": {}, "command": {}, "eatmydata": {}, "nohup": {},
	"prlimit": {}, "setsid": {}, "toybox": {}, "unbuffer": {}, "valgrind": {},

	"caffeinate":  {short: "tw"},
	"chroot":      {long: "groups userspec", operands: 1, shell: true},
	"chrt":        {short: "DPT", long: "sched-deadline sched-period sched-runtime", operands: 1},
	"doas":        {short: "aCu"},
	"env":         {short: "aCPSu", long: "argv0 chdir split-string unset", script: "S split-string"},
	"exec":        {short: "a"},
	"fakeroot":    {short: "bils", long: "faked lib", shell: true},
	"flock":       {short: "cEw", long: "command conflict-exit-code timeout wait", operands: 1, script: "c command"},
	"gtimeout":    {short: "ks", long: "kill-after signal", operands: 1},
	"ionice":      {short: "cnpPu", long: "class classdata pgid pid uid"},
	"ltrace":      {short: "abeEIoOpPsSuUX", long: "attach env output trace user"},
	"nice":        {short: "n", long: "adjustment"},
	"nsenter":     {short: "GRSt", long: "map-group map-user propagation root setgid setgroups setuid target", shell: true},
	"numactl":     {short: "CimNp", long: "cpunodebind interleave membind physcpubind preferred"},
	"parallel":    {short: "aCdEIjLnNPS", long: "arg-file colsep delay halt joblog jobs max-args results timeout", joins: true, shell: true},
	"pkexec":      {long: "user", shell: true},
	"runuser":     {short: "cgGsuw", long: "command group shell supp-group user", operands: 1, script: "c command", shell: true},
	"script":      {short: "BcEImOoT", long: "command log-in log-io log-out", operands: 1, script: "c command", shell: true},
	"setpriv":     {long: "ambient-caps bounding-set egid euid groups inh-caps pdeathsig regid reuid rgid ruid securebits"},
	"ssh-agent":   {short: "aEOPt"},
	"stdbuf":      {short: "eio", long: "error input output"},
	"strace":      {short: "abeEIoOpPsSuUX", long: "attach env output trace user"},
	"su":          {short: "cgGsuw", long: "command group shell supp-group user", operands: 1, script: "c command", shell: true},
	"sudo":        {short: "aCcDghpRrTtUu", long: "chdir chroot close-from command-timeout group host other-user prompt role type user"},
	"systemd-run": {short: "EHMpu", long: "description gid host machine property setenv slice uid unit working-directory"},
	"taskset":     {operands: 1},
	"time":        {short: "fo", long: "format output"},
	"timeout":     {short: "ks", long: "kill-after signal", operands: 1},
	"unshare":     {short: "GRSt", long: "map-group map-user propagation root setgid setgroups setuid target", shell: true},
	"watch":       {short: "nq", long: "equexit interval", joins: true},
	"xargs":       {short: "adEIJLnPRSs", long: "arg-file delimiter max-args max-chars max-procs process-slot-var"},
	"xvfb-run":    {short: "efnpsw", long: "auth-file error-file server-args server-num wait xauth-protocol"},
}

func isShell(name string) bool {
	return slices.Contains([]string{"sh", "ash", "bash", "csh", "dash", "fish", "ksh", "mksh", "rbash", "tcsh", "zsh"}, name)
}

// Wraps reports whether the command is one whose arguments name other commands.
func (c Command) Wraps() bool {
	_, ok := wrappers[c.Name()]
	return ok || isShell(c.Name()) || slices.Contains([]string{".", "alias", "eval", "find", "source", "trap"}, c.Name())
}

// unwrap records what a command would run, and returns where that leaves this shell.
func (r *reader) unwrap(command Command, opened redirections) place {
	if !command.Wraps() {
		return r.at
	}
	inner, name, args, scripts := r.inner(""), command.Name(), command.Words[1:], operands(command.Words)
	inner.wrapped = true
	inner.nest(func() {
		switch w, ok := wrappers[name]; {
		case ok:
			inner.foreign = inner.foreign || w.joins || w.shell || w.script != ""
			inner.wrapper(name, w, args, opened)
		case isShell(name):
			inner.foreign = name != "bash"
			inner.shell(args, opened)
		case name == "find":
			for _, action := range command.Actions {
				inner.run(action.Words, redirections{})
			}
		case len(scripts) == 0:
		case name == "eval":
			inner.wrappedScript(joined(scripts))
		case name == "trap":
			inner.wrappedScript(scripts[0])
		case name == "alias":
			for _, definition := range scripts {
				_, script, _ := strings.Cut(definition.Text, "=")
				inner.wrappedScript(Word{Text: script + ` "$@"`, Form: definition.Form})
			}
		default:
			inner.scriptFile(scripts[0], opened)
		}
	})
	if slices.Contains([]string{"alias", "builtin", "command", "eval", "time", "trap"}, name) {
		return inner.at
	}
	return r.at
}

// wrappedScript reads a word that a shell is given to run.
func (r *reader) wrappedScript(script Word) {
	if script.Form > Home {
		r.unknown("a script is known only at run time")
	}
	inner := r.inner(script.Text)
	inner.wrapped = true
	inner.nest(inner.script)
	r.at = inner.at
}

func (r *reader) scriptOnInput(opened redirections) {
	switch {
	case opened.document != nil:
		opened.document.script, opened.document.foreign = true, r.foreign
	case opened.text != nil:
		r.wrappedScript(*opened.text)
	default:
		r.unknown("a shell reads commands from its input")
	}
}

// scriptFile handles a file of commands. What a real file holds is beyond any rule.
func (r *reader) scriptFile(file Word, opened redirections) {
	if strings.HasPrefix(file.Text, "/dev/") || strings.HasPrefix(file.Text, "/proc/") {
		r.unknown("a script is known only at run time")
		r.scriptOnInput(opened)
	}
}

// operands returns the arguments of a built-in command, without a leading --.
func operands(words []Word) []Word {
	if len(words) > 1 && words[1].Text == "--" {
		return words[2:]
	}
	return words[1:]
}

func (r *reader) shell(args []Word, opened redirections) {
	var flags []byte
	for len(args) > 0 && args[0].Text != "" && oneOf(args[0].Text[0], "-+") {
		option, values := args[0].Text, 0
		switch {
		case args[0].Form > Home:
			r.unknown("an option of a shell is known only at run time")
		case option == "--version", option == "--help":
			return
		case option == "--rcfile", option == "--init-file":
			values = 1
		case !strings.HasPrefix(option, "--"):
			flags = append(flags, option...)
			values = strings.Count(option, "o") + strings.Count(option, "O")
		}
		args = args[min(len(args), 1+values):]
		if option == "--" || option == "-" {
			break
		}
	}
	switch {
	case slices.Contains(flags, 'c') && len(args) > 0:
		r.wrappedScript(args[0])
	case slices.Contains(flags, 's') || len(args) == 0:
		r.scriptOnInput(opened)
	case args[0].Form > Pattern && strings.HasPrefix(args[0].Text, "$") && !strings.HasPrefix(args[0].Text, "$HOME/"):
		r.unknown("a script is known only at run time")
	default:
		r.scriptFile(args[0], opened)
	}
}

func (r *reader) wrapper(name string, w wrapper, args []Word, opened redirections) {
	options, command := w.parse(args)
	maySplit := func(arg Word) bool { return (arg.Form == Fields || arg.Form == Pattern) && !isAssignment(arg.Source) }
	if slices.ContainsFunc(args[:len(args)-len(command)], maySplit) {
		r.unknown("the arguments of " + name + " are known only at run time")
	}
	switch name {
	case "sudo", "doas":
		w.shell = lastOf(options, "i s login shell") != nil
	case "watch":
		w.joins = lastOf(options, "x exec") == nil
	case "parallel":
		r.unknown("parallel builds its commands at run time")
	case "xargs": // it fills in words from its input, or else adds them
		if placeholder := lastOf(options, "I J i replace"); placeholder != nil {
			command = filledIn(command, cmp.Or(placeholder.value.Text, "{}"))
		} else if len(command) > 0 {
			command = append(slices.Clip(command), Word{Source: "$_", Text: "$_", Form: Fields})
		}
	}
	switch script := lastOf(options, w.script); {
	case script != nil && name == "env": // the value is split into more arguments
		r.wrappedScript(joined(append([]Word{{Text: "env"}, script.value}, command...)))
	case script != nil:
		r.wrappedScript(script.value)
	case name == "command" && lastOf(options, "v V") != nil: // it only looks the command up
	case len(command) > 0 && w.joins:
		r.wrappedScript(joined(command))
	case len(command) > 0:
		end := r.run(command, opened)
		r.at = end.ok.or(end.failed)
	case w.shell:
		r.scriptOnInput(opened)
	}
}

func joined(words []Word) Word {
	var d draft
	for _, word := range words {
		d.add(word.Text+" ", word.Form)
	}
	return Word{Text: string(d.text), Form: d.form}
}

type option struct {
	name  string // a letter, or a long name, which may be cut short
	long  bool
	value Word
}

// among reports whether the option is in a list of names that has spaces between them.
func (o option) among(names string) bool {
	for name := range strings.FieldsSeq(names) {
		if name == o.name || o.long && strings.HasPrefix(name, o.name) {
			return true
		}
	}
	return false
}

// lastOf returns the last of the given options that is among names, or nil.
func lastOf(given []option, names string) *option {
	for i, o := range slices.Backward(given) {
		if o.among(names) {
			return &given[i]
		}
	}
	return nil
}

// parse splits a wrapper's arguments, as getopt would, into its options and the command.
func (w wrapper) parse(args []Word) (found []option, command []Word) {
	ended := false
	for ; len(args) > 0; args = args[1:] {
		arg, wantsValue := args[0], false
		switch {
		case !ended && arg.Text == "--":
			ended = true
		case !ended && strings.HasPrefix(arg.Text, "--"):
			name, value, attached := strings.Cut(arg.Text[2:], "=")
			o := option{name: name, long: true, value: Word{Text: value, Form: arg.Form}}
			found, wantsValue = append(found, o), !attached && o.among(w.long)
		case !ended && strings.HasPrefix(arg.Text, "-") || arg.Text == "-":
			for i := 1; i < len(arg.Text); i++ {
				rest := arg.Text[i+1:]
				found = append(found, option{name: arg.Text[i : i+1], value: Word{Text: rest, Form: arg.Form}})
				if oneOf(arg.Text[i], w.short) {
					wantsValue = rest == ""
					break
				}
			}
		case w.operands > 0:
			w.operands--
		case !strings.Contains(arg.Text, "=") || w.joins || strings.HasPrefix(arg.Text, "/"):
			return found, args
		}
		if wantsValue && len(args) > 1 {
			args = args[1:]
			found[len(found)-1].value = args[0]
		}
		if wantsValue && found[len(found)-1].among("u user") && w.shell && w.script != "" {
			w.operands = 0 // runuser -u USER COMMAND
		}
		if wantsValue && found[len(found)-1].among(w.script) {
			return found, args[1:]
		}
	}
	return found, nil
}

func filledIn(command []Word, placeholder string) []Word {
	command = slices.Clone(command)
	for i, word := range command {
		if strings.Contains(word.Text, placeholder) {
			command[i].Form = max(word.Form, Value)
		}
	}
	return command
}

// findActions returns the commands in the arguments of find.
func findActions(args []Word) (actions []Command) {
	for i := 0; i < len(args); i++ {
		if !slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, args[i].Text) {
			continue
		}
		start := i + 1
		for i = start; i < len(args) && args[i].Text != ";" && (args[i].Text != "+" || args[i-1].Text != "{}"); {
			i++
		}
		if i > start {
			actions = append(actions, Command{Words: filledIn(args[start:i], "{}"), Wrapped: true})
		}
	}
	return actions
}
