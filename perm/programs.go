package perm

import (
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

// leadingWords returns the words that say what a command is for: the program and its subcommand,
// and what a subcommand such as run would run. Options may hide which word that is, so after one
// every plain word is kept.
func leadingWords(words []shell.Word) []shell.Word {
	keep := 2
	for i := 1; i < min(keep, len(words)); i++ {
		switch word := words[i]; {
		case word.Form > shell.Pattern || strings.Contains(word.Text, "\n"):
			return words[:i]
		case isOption(word):
			keep = len(words)
		case slices.Contains([]string{"run", "run-script", "exec", "x", "dlx", "tool", "compose"}, word.Text):
			keep = max(keep, i+2)
		}
	}
	return words[:min(keep, len(words))]
}

func ruleForWords(words []shell.Word, exact bool) string {
	parts := make([]string, len(words))
	for i, word := range words {
		parts[i] = word.Source
	}
	command := strings.Join(parts, " ")
	switch {
	case !exact:
		command += ":*"
	case strings.HasSuffix(command, " *") || strings.HasSuffix(command, ":*") || command == "*":
		command += ";" // or the star would stand for any words
	}
	return "bash(" + command + ")"
}
