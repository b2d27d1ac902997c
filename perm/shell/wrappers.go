package shell

import (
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

func wrapperNamed(name string) (w wrapper, ok bool) {
	switch name {
	case "builtin", "busybox", "command", "nohup", "setsid", "toybox", "unbuffer", "chronic", "eatmydata", "valgrind", "prlimit":
	case "caffeinate":
		w = wrapper{short: "tw"}
	case "chroot":
		w = wrapper{long: "groups userspec", operands: 1, shell: true}
	case "chrt":
		w = wrapper{short: "DPT", long: "sched-deadline sched-period sched-runtime", operands: 1}
	case "doas":
		w = wrapper{short: "aCu"}
	case "env":
		w = wrapper{short: "aCPSu", long: "argv0 chdir split-string unset", script: "S split-string"}
	case "exec":
		w = wrapper{short: "a"}
	case "fakeroot":
		w = wrapper{short: "bils", long: "faked lib", shell: true}
	case "flock":
		w = wrapper{short: "cEw", long: "command conflict-exit-code timeout wait", operands: 1, script: "c command"}
	case "ionice":
		w = wrapper{short: "cnpPu", long: "class classdata pgid pid uid"}
	case "nice":
		w = wrapper{short: "n", long: "adjustment"}
	case "nsenter", "unshare":
		w = wrapper{short: "GRSt", long: "map-group map-user propagation root setgid setgroups setuid target", shell: true}
	case "numactl":
		w = wrapper{short: "CimNp", long: "cpunodebind interleave membind physcpubind preferred"}
	case "parallel":
		w = wrapper{short: "aCdEIjLnNPS", long: "arg-file colsep delay halt joblog jobs max-args results timeout", joins: true, shell: true}
	case "pkexec":
		w = wrapper{long: "user", shell: true}
	case "runuser", "su":
		w = wrapper{short: "cgGsuw", long: "command group shell supp-group user", operands: 1, script: "c command", shell: true}
	case "script":
		w = wrapper{short: "BcEImOoT", long: "command log-in log-io log-out", operands: 1, script: "c command", shell: true}
	case "setpriv":
		w = wrapper{long: "ambient-caps bounding-set egid euid groups inh-caps pdeathsig regid reuid rgid ruid securebits"}
	case "ssh-agent":
		w = wrapper{short: "aEOPt"}
	case "stdbuf":
		w = wrapper{short: "eio", long: "error input output"}
	case "strace", "ltrace":
		w = wrapper{short: "abeEIoOpPsSuUX", long: "attach env output trace user"}
	case "sudo":
		w = wrapper{short: "aCcDghpRrTtUu", long: "chdir chroot close-from command-timeout group host other-user prompt role type user"}
	case "systemd-run":
		w = wrapper{short: "EHMpu", long: "description gid host machine property setenv slice uid unit working-directory"}
	case "taskset":
		w = wrapper{operands: 1}
	case "time":
		w = wrapper{short: "fo", long: "format output"}
	case "timeout", "gtimeout":
		w = wrapper{short: "ks", long: "kill-after signal", operands: 1}
	case "watch":
		w = wrapper{short: "nq", long: "equexit interval", joins: true}
	case "xargs":
		w = wrapper{short: "adEIJLnPRSs", long: "arg-file delimiter max-args max-chars max-procs process-slot-var"}
	case "xvfb-run":
		w = wrapper{short: "efnpsw", long: "auth-file error-file server-args server-num wait xauth-protocol"}
	default:
		return w, false
	}
	return w, true
}

func isShell(name string) bool {
	return slices.Contains([]string{"sh", "ash", "bash", "csh", "dash", "fish", "ksh", "mksh", "rbash", "tcsh", "zsh"}, name)
}

// Wraps reports whether the command is one whose arguments name other commands.
func (c Command) Wraps() bool {
	_, ok := wrapperNamed(c.Name())
	return ok || isShell(c.Name()) || slices.Contains([]string{".", "alias", "eval", "find", "source", "trap"}, c.Name())
}

// unwrap records what a command would run, and returns where that leaves this shell.
func (r *reader) unwrap(command Command, opened redirections) place {
	if !command.Wraps() {
		return r.at
	}
	inner := r.inner("")
	inner.wrapped = true
	name, args := command.Name(), command.Words[1:]
	inner.nest(func() {
		switch w, ok := wrapperNamed(name); {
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
		default:
			inner.builtin(name, args, opened)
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

func (r *reader) builtin(name string, args []Word, opened redirections) {
	if len(args) > 0 && args[0].Text == "--" {
		args = args[1:]
	}
	switch {
	case len(args) == 0:
	case name == "eval":
		r.wrappedScript(joined(args))
	case name == "trap":
		r.wrappedScript(args[0])
	case name == "alias":
		for _, arg := range args {
			_, arg.Text, _ = strings.Cut(arg.Text, "=")
			arg.Text += ` "$@"`
			r.wrappedScript(arg)
		}
	default:
		r.scriptFile(args[0], opened)
	}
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
	if slices.ContainsFunc(args[:len(args)-len(command)], func(arg Word) bool {
		return (arg.Form == Fields || arg.Form == Pattern) && !isAssignment(arg.Source)
	}) {
		r.unknown("the arguments of " + name + " are known only at run time")
	}
	if script, ok := options.value(w.script); ok {
		if name == "env" { // the value is split into more arguments
			script = joined(append([]Word{{Text: "env"}, script}, command...))
		}
		r.wrappedScript(script)
		return
	}
	switch name {
	case "command":
		if options.has("v V") {
			return
		}
	case "sudo", "doas":
		w.shell = options.has("i s login shell")
	case "watch":
		w.joins = !options.has("x exec")
	case "parallel":
		r.unknown("parallel builds its commands at run time")
	case "xargs":
		command = xargsCommand(command, options)
	}
	switch {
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
