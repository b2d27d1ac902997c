package perm

import (
	"cmp"
	"slices"
	"strings"

	"crucible/perm/shell"
)

// runsAnything reports whether other arguments could make the command do something of quite
// another kind: it is a wrapper, a shell, an interpreter, rm, or a builtin that changes what later
// commands mean. Such a command is saved only as it stands.
func runsAnything(command shell.Command) bool {
	switch strings.TrimRight(command.Name(), "0123456789.") {
	case "awk", "gawk", "mawk", "nawk", "sed", "bun", "deno", "node", "nodejs", "ts-node", "tsx", "java", "julia", "lua",
		"luajit", "osascript", "perl", "php", "pwsh", "pypy", "python", "R", "Rscript", "ruby", "tclsh", "expect",
		"bunx", "npx", "pnpx", "uvx", "ssh", "rm",
		"cd", "pushd", "declare", "enable", "export", "hash", "local", "readonly", "typeset":
		return true
	}
	return command.Wraps()
}

// saysAll reports whether the command's words say all that it does: nothing comes from a variable,
// and no script from its input.
func saysAll(command shell.Command) bool {
	args := command.Words[1:]
	isOperand := func(word shell.Word) bool { return !strings.HasPrefix(word.Text, "-") }
	isQuery := func(word shell.Word) bool { return word.Text == "--version" || word.Text == "--help" }
	return !command.Fed && (slices.ContainsFunc(args, isOperand) || slices.ContainsFunc(args, isQuery)) &&
		!slices.ContainsFunc(args, func(word shell.Word) bool {
			return word.Text == "-" || word.Form > shell.Pattern && strings.Contains(word.Text, "$")
		})
}

// runsModule reports whether the command is like python -m pytest, where the module is the real program.
func runsModule(command shell.Command) bool {
	words := command.Words
	return strings.HasPrefix(command.Name(), "python") && len(words) > 2 && words[1].Text == "-m" && words[2].Form == shell.Literal
}

// isOneOff reports whether the command holds a script or line numbers that nobody would write twice.
func isOneOff(command shell.Command) bool {
	return slices.ContainsFunc(command.Words[1:], func(word shell.Word) bool {
		numbered := command.Name() == "sed" && strings.TrimLeft(word.Text, "0123456789") != word.Text
		return numbered || len(word.Text) > 80 || strings.Contains(word.Text, "\n")
	})
}

// withoutSubcommands are the common programs whose operands can look like a subcommand, and never are one.
const withoutSubcommands = `ack ag basename cat cmp column comm cp cut date df diff dig dirname du echo egrep fd file find gofmt grep head id
	journalctl jq less ln ls mkdir mv nl od pgrep printenv printf ps pytest readlink realpath rg sort stat tac tail tee test touch
	tr tree type uniq wc which zcat zgrep`

// leadingWords returns the words that say what a command is for: the program, its subcommand with the
// options before it, and what a subcommand such as run would run. Files, numbers and texts differ
// from one call to the next, and are left out.
func leadingWords(command shell.Command) []shell.Word {
	words, keep := command.Words, 1
	if slices.Contains(strings.Fields(withoutSubcommands), command.Name()) {
		return words[:1]
	}
	if len(words) == 2 && slices.Contains([]string{"--version", "--help", "-v", "-V", "-h"}, words[1].Text) {
		return words
	}
	runs := false
	for i := 1; i < len(words) && words[i].Form <= shell.Pattern && !strings.Contains(words[i].Text, "\n"); i++ {
		if isOption(words[i]) {
			continue
		}
		if runs || isSubcommand(words[i].Text) {
			keep = i + 1
		}
		if _, valued := takesValue(words[i-1].Text, command.Name() == "git"); valued && isOption(words[i-1]) {
			continue // this word may only be the option's value
		}
		if runs = slices.Contains([]string{"run", "run-script", "exec", "x", "dlx", "tool", "compose"}, words[i].Text); !runs {
			break
		}
	}
	return words[:keep]
}

func isSubcommand(word string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return strings.IndexAny(word, letters) == 0 && strings.Trim(word, letters+"0123456789-_:") == ""
}

// asWritten joins words as the line had them.
func asWritten(words []shell.Word) string {
	parts := make([]string, len(words))
	for i, word := range words {
		parts[i] = word.Source
	}
	return strings.Join(parts, " ")
}

func ruleForWords(words []shell.Word, exact bool) string {
	command := asWritten(words)
	switch {
	case !exact:
		command += ":*"
	case strings.HasSuffix(command, " *") || strings.HasSuffix(command, ":*") || command == "*":
		command += ";" // or the star would stand for any words
	}
	return "bash(" + command + ")"
}

// maxRules is how many rules one key may save. A question could not show more.
const maxRules = 12

func (g Gate) proposeForLine(n needs) (c Choices, lasting bool) {
	add := func(list *[]string, rules ...string) {
		*list = appendNew(*list, rules...)
		*list = (*list)[:min(len(*list), maxRules)]
	}
	lasting, based := true, len(n.commands) > 0
	for _, command := range n.commands {
		program, rule := ruleForWords(command.Words[:1], false), ruleForWords(command.Words, true)
		switch {
		case !runsAnything(command):
			rule = ruleForWords(leadingWords(command), false)
			add(&c.Base, program)
		case runsModule(command):
			rule, based = ruleForWords(command.Words[:3], false), false
		default:
			lasting, based = lasting && saysAll(command), false
		}
		add(&c.Never, rule)
		if runsAnything(command) && !runsModule(command) && isOneOff(command) {
			rule, lasting = program, false
		}
		add(&c.Always, rule)
	}
	for _, write := range n.writes {
		file := g.proposeForPath(write)
		add(&c.Always, file.Always...)
		add(&c.Base, file.Always...)
		c.Dir = cmp.Or(c.Dir, file.Dir)
		if len(n.commands) == 0 {
			add(&c.Never, file.Never...)
		}
	}
	if !based {
		c.Base = nil
	}
	return c, lasting
}
