package repl

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"crucible/agent/term"
)

const (
	suggestionRows = 8
	mostMentions   = 20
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
		choices = slices.DeleteFunc(r.commandItems(), func(it item) bool { return !strings.HasPrefix(it.label, word) })
	}
	if len(choices) == 0 {
		return
	}
	common, width := choices[0].label, 0
	for _, choice := range choices {
		for !strings.HasPrefix(choice.label, common) {
			_, size := utf8.DecodeLastRuneInString(common)
			common = common[:len(common)-size]
		}
		width = max(width, term.Width(choice.label))
	}
	if len(choices) == 1 && !strings.HasSuffix(common, "/") {
		common += " "
	}
	r.draft.Replace(len(word), common)
	if len(choices) == 1 {
		return
	}
	for _, choice := range choices[:min(len(choices), suggestionRows)] {
		r.suggestions = append(r.suggestions, "  "+choice.row(width))
	}
	if more := len(choices) - suggestionRows; more > 0 {
		r.suggestions = append(r.suggestions, term.Dim.Paint(fmt.Sprintf("  … %d more", more)))
	}
	if r.tty.Mode == term.Dumb {
		r.say(r.suggestions...)
	}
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
			r.warn(fmt.Sprintf("Only the first %d files are attached.", mostMentions))
			return paths
		case found >= 0 && !slices.Contains(paths, candidates[found]):
			paths = append(paths, candidates[found])
		case found < 0 && !warned && strings.ContainsAny(candidates[1], "./"):
			r.warn("@" + term.Clip(candidates[1], longestCallLine) + " names no file, so it is sent as text.")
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
