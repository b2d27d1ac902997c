package repl

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"crucible/agent"
	"crucible/agent/internal/text"
	"crucible/agent/term"
)

const (
	promptMark      = string(term.Bold) + "> \x1b[m"
	tallestPrompt   = 10
	mostSuggestions = 8
	mostMentions    = 20
	echoedLines     = 20
	echoedCells     = 2000
	exitWindow      = 3 * time.Second // for the second Ctrl+C
)

func (r *repl) promptView() term.Block {
	width, height := r.room()
	footer := r.footerRows(r.agent.Status(), false, width)
	block := r.draft.View(promptMark, width, max(1, min(tallestPrompt, height-len(footer))))
	switch {
	case r.draft.Text() != "", r.draft.Searching():
	case r.cancelWork != nil:
		block.Plain, block.Parked = "", true
	case time.Since(r.interrupted) < exitWindow:
		block.Rows[0] += term.Dim.Paint(r.t("Press Ctrl+C again to exit"))
	case r.flow.offers():
		block.Rows[0] += term.Dim.Paint(r.t("Enter runs %s", r.nextStep()))
	}
	block.Rows = append(append(block.Rows, r.suggestionRows()...), footer...)
	if live := r.liveRows(); live != nil {
		live = append(live[len(live)-max(1, min(len(live), height-len(block.Rows)-1)):], "")
		block.Rows, block.Row = append(live, block.Rows...), block.Row+len(live)
	}
	return block
}

// promptKey handles a key at the prompt, whether or not the agent is busy.
func (r *repl) promptKey(key term.Key) {
	busy, empty := r.cancelWork != nil, r.draft.Text() == ""
	again := time.Since(r.interrupted) < exitWindow
	r.suggestions, r.interrupted, r.draftOpen = nil, time.Time{}, key.Name != "enter"
	defer r.suggestCommands()
	switch name := key.Name; {
	case r.draft.Searching() && r.draft.Handle(key):
	case busy && key.Cancels():
		r.cancel()
	case busy && (name == "ctrl+b" || name == "ctrl+t") && r.agent.Detach():
	case name == "ctrl+c" && again, name == "ctrl+d" && empty && !busy:
		r.leave("")
	case name == "ctrl+c":
		r.draft.AddHistory(r.draft.Text()) // so that Up brings it back
		r.draft.SetText("")
		if r.interrupted = time.Now(); r.tty.Mode == term.Dumb {
			r.remark("Press Ctrl+C again to exit")
		}
	case name == "shift+tab":
		r.cycleMode()
	case name == "tab":
		r.complete()
	case name == "ctrl+g":
		r.editDraft()
	case r.draft.Handle(key):
		r.draftOpen = true
	case name == "enter" && empty && !busy && r.flow.offers():
		r.takeStep()
	case name == "enter":
		r.submit()
	}
}

func (r *repl) submit() {
	line := strings.TrimSpace(r.draft.Text())
	r.draft.SetText("")
	if line == "" {
		return
	}
	r.draft.AddHistory(line)
	r.agent.Remember(line)
	r.echo(line)
	switch command, args, builtin := findCommand(line); {
	case r.cancelWork == nil, command.runsAtOnce(args):
		r.execute(line)
	case command.when == cancelFirst:
		r.cancel()
		r.queue = append(r.queue, line)
	case !builtin && !agent.LooksLikeCommand(line) && !isShellLine(line) && !r.cancelled && r.agent.Interject(line):
		r.detail("The model gets this at its next step.")
	default:
		r.queue = append(r.queue, line)
		r.detail("This runs when the turn ends.")
	}
}

// echo moves a line from the prompt into the scrollback. Of a long paste it shows the start.
func (r *repl) echo(text string) {
	r.gap()
	margin, shown := promptMark, 0
	for line := range strings.Lines(text) {
		if shown++; shown > echoedLines {
			r.detail("… %s in all", r.lines(strings.Count(text, "\n")+1))
			break
		}
		line = term.Clean(strings.TrimSuffix(line, "\n"))
		r.say(strings.TrimRight(margin+term.Bold.Paint(term.Clip(line, echoedCells)), " "))
		margin = "  "
	}
}

// execute runs a line that the user entered.
func (r *repl) execute(line string) {
	if command, args, builtin := findCommand(line); builtin {
		command.run(r, args)
	} else if isShellLine(line) {
		r.runShell(line[1:])
	} else if agent.LooksLikeCommand(line) {
		r.runNamedPrompt(line)
	} else {
		r.send(line)
	}
}

// complete is Tab: it extends a command's name or an @path as far as that is certain,
// and lists the choices if there are several.
func (r *repl) complete() {
	word := regexp.MustCompile(wordPattern + "$").FindString(r.draft.Before())
	var choices []item
	switch {
	case strings.HasPrefix(word, "@"):
		choices = r.pathsStartingWith(unescape(word[1:]))
	case strings.HasPrefix(word, "/") && word == r.draft.Before():
		choices = startingWith(word, r.commandItems())
	}
	if len(choices) == 0 {
		return
	}
	common := choices[0].label
	for _, choice := range choices {
		for !strings.HasPrefix(choice.label, common) {
			_, size := utf8.DecodeLastRuneInString(common)
			common = common[:len(common)-size]
		}
	}
	if len(choices) > 1 {
		r.suggestions = choices
	} else if !strings.HasSuffix(common, "/") {
		common += " "
	}
	if r.draft.Replace(len(word), common); r.tty.Mode == term.Dumb {
		r.say(r.suggestionRows()...)
	}
}

// suggestCommands lists the commands that the draft may become, while it is a slash and a word.
func (r *repl) suggestCommands() {
	word := r.draft.Text()
	if !strings.HasPrefix(word, "/") || strings.ContainsAny(word, " \t\n") {
		r.known = nil
		return
	}
	if r.known == nil {
		r.known = r.commandItems()
	}
	if r.suggestions = startingWith(word, r.known); len(r.suggestions) == 0 {
		r.suggestions = startingWith(cmp.Or(text.Nearest(word, labels(r.known)), word), r.known)
	}
}

func startingWith(word string, items []item) []item {
	return slices.DeleteFunc(slices.Clone(items), func(it item) bool { return !strings.HasPrefix(it.label, word) })
}

func labels(items []item) (all []string) {
	for _, it := range items {
		all = append(all, it.label)
	}
	return all
}

// suggestionRows gives each suggestion a row if there are few, and else only names them.
func (r *repl) suggestionRows() (rows []string) {
	if width, _ := r.room(); len(r.suggestions) > mostSuggestions {
		rows = fold("  "+strings.Join(labels(r.suggestions[:min(len(r.suggestions), 100)]), "  "), width, "  ")
		return append(rows[:min(len(rows), mostSuggestions)], term.Dim.Paint("  "+r.t("%d in all", len(r.suggestions))))
	}
	for _, it := range r.suggestions {
		rows = append(rows, "  "+it.row(len("/permissions")))
	}
	return rows
}

func (r *repl) pathsStartingWith(typed string) (paths []item) {
	dir, prefix := filepath.Split(typed)
	entries, _ := os.ReadDir(r.resolved(dir + ".")) // a folder that cannot be read has no completions
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, prefix) || prefix == "" && name[0] == '.' || name != term.Visible(name) {
			continue
		}
		if info, err := os.Stat(r.resolved(dir + name)); err == nil && info.IsDir() {
			name += "/"
		}
		paths = append(paths, item{label: "@" + strings.ReplaceAll(dir+name, " ", `\ `)})
	}
	return paths
}

// resolved returns the path that a typed one leads to, or "" if there can be none.
func (r *repl) resolved(typed string) string {
	path, _ := r.agent.Roots().Resolve(typed)
	return path
}

// mentions returns the paths that text names as @path. A word that names nothing,
// such as a decorator or a user's handle, stays mere text.
func (r *repl) mentions(text string) (paths []string) {
	warned := false
	for _, word := range mentionedWords(text) {
		if _, err := os.Lstat(r.resolved(word)); err != nil {
			word = strings.TrimRight(word, `.,;:!?)]"'`)
		}
		switch _, err := os.Lstat(r.resolved(word)); {
		case err != nil && !warned && strings.ContainsAny(word, "./"):
			r.warn("@%s names no file, so it is sent as text.", term.Clip(word, longestCallLine))
			warned = true
		case err != nil, word == "", slices.Contains(paths, word):
		case len(paths) == mostMentions:
			r.warn("Only the first %d files are attached.", mostMentions)
			return paths
		default:
			paths = append(paths, word)
		}
	}
	return paths
}

// wordPattern matches up to the next blank, but for a space with a backslash before it.
const wordPattern = `(?:\\ |[^ \t\n])*`

// mentionedWords returns what follows each @ that starts a word. Spaces are written as in @my\ file or @"my file".
func mentionedWords(text string) (words []string) {
	for _, at := range regexp.MustCompile(`@(?:"[^"]*"|`+wordPattern+`)`).FindAllStringIndex(text, -1) {
		before, _ := utf8.DecodeLastRuneInString(text[:at[0]])
		if word := unescape(unquote(text[at[0]+1 : at[1]])); word != "" && (at[0] == 0 || before == '(' || unicode.IsSpace(before)) {
			words = append(words, word)
		}
	}
	return words
}

func unescape(word string) string { return strings.ReplaceAll(word, `\ `, " ") }
