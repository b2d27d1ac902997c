package perm

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"crucible/perm/shell"
)

// A commandPattern is the argument of a bash rule. It has no words if that is not one plain command.
type commandPattern struct {
	words  []shell.Word
	exact  bool
	sought []shell.Word // the arguments, as a deny looks for them
}

func parseCommand(argument string) (commandPattern, error) {
	command, prefix := strings.CutSuffix(argument, ":*")
	if !prefix {
		command, prefix = strings.CutSuffix(argument, " *")
	}
	words, err := shell.Split(command)
	if err != nil {
		return commandPattern{}, fmt.Errorf("a bash rule names one plain command, and %w", err)
	}
	if words[0].Form == shell.Pattern {
		return commandPattern{}, fmt.Errorf("a command's name takes no wildcard: write it like %s", Bash.example())
	}
	for _, word := range words {
		// Text pasted from a web page can look right and match nothing.
		if i := strings.IndexFunc(word.Source, isLookalike); i >= 0 && !strings.ContainsAny(word.Source, `'"`) {
			return commandPattern{}, fmt.Errorf("it has the character %+.1q; type it again, or put that word in quotes", word.Source[i:])
		}
	}
	return commandPattern{words: words, exact: !prefix, sought: withWildcards(words[1:])}, nil
}

// withWildcards makes an unquoted * stand for any text, and leaves the form Pattern to those words
// alone. A deny written as bash(git push*) must not match next to nothing. A last word that is only
// a star stays as it is: that is how the command "rm *" is saved.
func withWildcards(args []shell.Word) []shell.Word {
	args = slices.Clone(args)
	for i, arg := range args {
		if arg.Form == shell.Pattern && strings.Contains(arg.Text, "*") && (arg.Text != "*" || i < len(args)-1) {
			args[i].Text = strings.ReplaceAll(arg.Text, "*", "**")
		} else {
			args[i].Form = shell.Literal
		}
	}
	return args
}

func fits(sought, arg shell.Word) bool {
	return sought.Text == arg.Text || sought.Form == shell.Pattern && match(sought.Text, arg.Text)
}

func isLookalike(c rune) bool {
	return c > unicode.MaxASCII && unicode.In(c, unicode.White_Space, unicode.Cf, unicode.Pd, unicode.Pi, unicode.Pf)
}

// allows reports whether the command starts with, or is, the pattern's words.
func (p commandPattern) allows(command shell.Command) bool {
	if len(command.Words) < len(p.words) || p.exact && len(command.Words) > len(p.words) {
		return false
	}
	return slices.EqualFunc(p.words, command.Words[:len(p.words)], func(a, b shell.Word) bool {
		return a.Form == b.Form && a.Text == b.Text && (a.Form <= shell.Home || a.Source == b.Source)
	})
}

// A likeness is how surely a deny rule covers a command.
type likeness int

const (
	unlike  likeness = iota
	perhaps          // it depends on a value
	alike
)

// denies looks past the program's folder, and past options that the pattern does not have.
func (p commandPattern) denies(command shell.Command) likeness {
	name := command.Name()
	if len(p.words) == 0 || !strings.EqualFold(name, path.Base(p.words[0].Text)) {
		return unlike
	}
	want, args := p.sought, command.Words[1:]
	exact := p.exact && !slices.ContainsFunc(want, func(word shell.Word) bool { return word.Form == shell.Pattern })
	found := leads(name, want, args, exact)
	isMissing := func(word shell.Word) bool { return isOption(word) && !hasOption(args, word) }
	if found == alike || exact || slices.ContainsFunc(want, isMissing) {
		return found
	}
	// The pattern's options count wherever they stand: git push --force is also git push origin --force.
	return max(found, leads(name, slices.DeleteFunc(slices.Clone(want), isOption), args, false))
}

// leads reports whether args start with want, once options and their values are skipped.
func leads(program string, want, args []shell.Word, exact bool) likeness {
	// ways[i][j]: args[:i] can be read as want[:j]. Only three rows are in use at a time.
	ways := [3][]bool{make([]bool, len(want)+1), make([]bool, len(want)+1), make([]bool, len(want)+1)}
	ways[0][0] = true
	found := unlike
	for i, arg := range args {
		now, next, afterNext := ways[i%3], ways[(i+1)%3], ways[(i+2)%3]
		if now[len(want)] && !exact {
			return alike
		}
		for j, reached := range now {
			switch {
			case !reached:
			case j == len(want):
				if arg.Form == shell.Fields { // it may be no word at all
					found = perhaps
				}
			case isOption(want[j]) == isOption(arg) && fits(want[j], arg):
				next[j+1] = true
			case arg.Text == "--" && isOption(want[j]): // no option follows
			case isOption(arg):
				alone, valued := takesValue(arg.Text, program == "git" && j == 0)
				next[j], afterNext[j] = next[j] || alone, afterNext[j] || valued
			case couldBe(arg, want[j].Text):
				found = perhaps
			}
		}
		clear(now)
	}
	if ways[len(args)%3][len(want)] {
		return alike
	}
	return found
}

func isOption(word shell.Word) bool {
	return len(word.Text) > 1 && (word.Text[0] == '-' || word.Text[0] == '+')
}

// takesValue reports whether an option may stand alone, and whether it may take the next word.
// Only git's leading options are known; any other may do either.
func takesValue(option string, leadsGit bool) (alone, valued bool) {
	isGits := func(options ...string) bool { return leadsGit && slices.Contains(options, option) }
	needsValue := isGits("-C", "-c", "--git-dir", "--work-tree", "--namespace")
	takesNone := isGits("-p", "-P", "--paginate", "--no-pager", "--bare", "--no-optional-locks")
	return !needsValue, !takesNone && !strings.Contains(option, "=") && option != "--"
}

func couldBe(word shell.Word, text string) bool {
	if word.Form == shell.Pattern && !strings.ContainsAny(word.Text, `[\`) {
		return match(word.Text, text)
	}
	return word.Form >= shell.Pattern
}

// hasOption reports whether option is among args. A few letters, as in -rf, may be apart or in any order.
func hasOption(args []shell.Word, sought shell.Word) bool {
	option := sought.Text
	isLetters := func(s string) bool { return len(s) <= len("-abcd") && s[0] == '-' && s[1] != '-' }
	missing := option[1:]
	for _, arg := range args {
		switch {
		case fits(sought, arg), strings.HasPrefix(arg.Text, option+"="):
			return true
		case arg.Text == "--":
			return missing == ""
		case isLetters(option) && isOption(arg) && isLetters(arg.Text):
			for _, letter := range arg.Text[1:] {
				missing = strings.ReplaceAll(missing, string(letter), "")
			}
		}
	}
	return missing == ""
}

// asWritten joins words as the line had them.
func asWritten(words []shell.Word) string {
	parts := make([]string, len(words))
	for i, word := range words {
		parts[i] = word.Source
	}
	return strings.Join(parts, " ")
}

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
