package repl

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"crucible/agent/internal/text"
	"crucible/agent/term"
)

const (
	mostSuggestions = 8
	mostMentions    = 20
)

// complete is Tab: it extends a command's name or an @path as far as that is certain,
// and lists the choices if there are several.
func (r *repl) complete() {
	before := r.draft.Before()
	word := lastWord(before)
	var choices []item
	switch {
	case strings.HasPrefix(word, "@"):
		choices = r.pathsStartingWith(unescape(word[1:]))
	case strings.HasPrefix(word, "/") && word == before:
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
	if len(choices) == 1 && !strings.HasSuffix(common, "/") {
		common += " "
	}
	r.draft.Replace(len(word), common)
	if len(choices) == 1 {
		return
	}
	if r.suggestions = choices; r.tty.Mode == term.Dumb {
		r.say(r.suggestionRows()...)
	}
}

// suggestCommands lists the commands that the draft may become, while it is a slash and a word.
func (r *repl) suggestCommands() {
	word := r.draft.Text()
	if !strings.HasPrefix(word, "/") || wordLength(word) < len(word) {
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
	entries, _ := os.ReadDir(r.absolute(dir)) // a folder that cannot be read has no completions
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, prefix) || prefix == "" && name[0] == '.' || name != term.Visible(name) {
			continue
		}
		if info, err := os.Stat(r.absolute(dir + name)); err == nil && info.IsDir() {
			name += "/"
		}
		paths = append(paths, item{label: "@" + strings.ReplaceAll(dir+name, " ", `\ `)})
	}
	return paths
}

func (r *repl) absolute(path string) string {
	roots := r.agent.Roots()
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(roots.UserHome, rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(roots.Project, path)
}

// mentions returns the paths that text names as @path. A word that names nothing,
// such as a decorator or a user's handle, stays mere text.
func (r *repl) mentions(text string) (paths []string) {
	warned := false
	for _, word := range mentionedWords(text) {
		candidates := []string{word, strings.TrimRight(word, `.,;:!?)]"'`)}
		found := slices.IndexFunc(candidates, func(path string) bool {
			_, err := os.Lstat(r.absolute(path))
			return path != "" && err == nil
		})
		switch {
		case found >= 0 && len(paths) == mostMentions:
			r.warn("Only the first %d files are attached.", mostMentions)
			return paths
		case found >= 0 && !slices.Contains(paths, candidates[found]):
			paths = append(paths, candidates[found])
		case found < 0 && !warned && strings.ContainsAny(candidates[1], "./"):
			r.warn("@%s names no file, so it is sent as text.", term.Clip(candidates[1], longestCallLine))
			warned = true
		}
	}
	return paths
}

// mentionedWords returns what follows each @ that starts a word. Spaces are written
// as in @my\ file or @"my file".
func mentionedWords(text string) (words []string) {
	for {
		before, after, found := strings.Cut(text, "@")
		if !found {
			return words
		}
		end := wordLength(after)
		word := unescape(after[:end])
		if quoted, ok := strings.CutPrefix(after, `"`); ok {
			if inside, _, closed := strings.Cut(quoted, `"`); closed {
				word, end = inside, len(inside)+2
			}
		}
		if last, _ := utf8.DecodeLastRuneInString(before); word != "" && (before == "" || last == '(' || unicode.IsSpace(last)) {
			words = append(words, word)
		}
		text = after[end:]
	}
}

func endsWord(text string, i int) bool {
	return text[i] == '\n' || text[i] == '\t' || text[i] == ' ' && (i == 0 || text[i-1] != '\\')
}

func wordLength(text string) (n int) {
	for n < len(text) && !endsWord(text, n) {
		n++
	}
	return n
}

func lastWord(text string) string {
	start := len(text)
	for start > 0 && !endsWord(text, start-1) {
		start--
	}
	return text[start:]
}

func unescape(word string) string { return strings.ReplaceAll(word, `\ `, " ") }
