package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A completer is one shell's completion script. Its start takes the flags, and each row takes a word
// and those that may follow it. Anywhere else the shell completes file names.
type completer struct{ start, row, end string }

var completers = map[string]completer{
	"bash": {"_crucible() {\n  local words=\n  [[ $2 == -* ]] && words='%s' || case ${3##*/} in\n", "  %s) words='%s' ;;\n",
		"  esac\n  COMPREPLY=($(compgen -W \"$words\" -- \"$2\"))\n}\ncomplete -o default -F _crucible crucible\n"},
	"zsh": {"#compdef crucible\n[[ $PREFIX == -* ]] && compadd -- %s || case ${words[CURRENT-1]:t} in\n", "  %s) compadd -- %s ;;\n",
		"  *) _files ;;\nesac\n"},
	"fish": {"complete -c crucible -n 'string match -q -- \"-*\" (commandline -ct)' -fa '%s'\n",
		"complete -c crucible -n 'string match -qr -- \"(^|/)%s\\$\" (commandline -opc)[-1]' -fa '%s'\n", ""},
}

// printCompletion is crucible completion.
func (l *commandLine) printCompletion() error {
	script, known := completers[l.words[1]]
	if !known {
		return usage("there is no completion for %q; choose bash, zsh or fish", l.words[1])
	}
	var flags []string
	next := map[string][]string{"completion": {"bash", "zsh", "fish"}}
	for _, f := range append(l.runFlags(), l.subcommandFlags()...) {
		if choice, ok := f.into.(choice); ok {
			next[f.name] = choice.among
		}
		flags = append(flags, strings.Fields(f.name)...)
	}
	for _, sub := range subcommands() {
		words := strings.Fields("crucible " + sub.name)
		for i, word := range words[1:] {
			next[words[i]] = append(next[words[i]], word)
		}
	}
	fmt.Printf(script.start, strings.Join(flags, " "))
	for _, word := range slices.Sorted(maps.Keys(next)) {
		fmt.Printf(script.row, word, strings.Join(slices.Compact(next[word]), " "))
	}
	fmt.Print(script.end)
	return nil
}
