package shell

import (
	"cmp"
	"slices"
	"strings"
)

type option struct {
	name  string // a letter, or a long name, which may be cut short
	long  bool
	value Word
}

type options []option

// among reports whether the option is in a list of names that has spaces between them.
func (o option) among(names string) bool {
	for name := range strings.FieldsSeq(names) {
		if name == o.name || o.long && strings.HasPrefix(name, o.name) {
			return true
		}
	}
	return false
}

func (all options) value(names string) (Word, bool) {
	for _, o := range slices.Backward(all) {
		if o.among(names) {
			return o.value, true
		}
	}
	return Word{}, false
}

func (all options) has(names string) bool {
	return slices.ContainsFunc(all, func(o option) bool { return o.among(names) })
}

// parse splits a wrapper's arguments, as getopt would, into its options and the command.
func (w wrapper) parse(args []Word) (found options, command []Word) {
	operands, ended := w.operands, false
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
		case operands > 0:
			operands--
		case !strings.Contains(arg.Text, "=") || w.joins || strings.HasPrefix(arg.Text, "/"):
			return found, args
		}
		if wantsValue && len(args) > 1 {
			args = args[1:]
			found[len(found)-1].value = args[0]
		}
		if wantsValue && found[len(found)-1].among("u user") && w.shell && w.script != "" {
			operands = 0 // runuser -u USER COMMAND
		}
		if wantsValue && found[len(found)-1].among(w.script) {
			return found, args[1:]
		}
	}
	return found, nil
}

// xargsCommand marks the words that xargs fills in from its input.
func xargsCommand(command []Word, given options) []Word {
	if placeholder, ok := given.value("I J i replace"); ok || len(command) == 0 {
		return filledIn(command, cmp.Or(placeholder.Text, "{}"))
	}
	return append(slices.Clip(command), Word{Source: "$_", Text: "$_", Form: Fields})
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
