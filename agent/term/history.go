package term

import (
	"slices"
	"strings"
	"unicode/utf8"
)

const longestHistory = 1000 // entries

// search is the state of Ctrl+R.
type search struct {
	query    string
	match    int // an index into the history; its length before the first match
	failed   bool
	original draft
}

// AddHistory adds entries, oldest first, for Up and Ctrl+R to find.
func (e *Editor) AddHistory(entries ...string) {
	for _, entry := range entries {
		if entry = Clean(entry); entry != "" && (len(e.history) == 0 || e.history[len(e.history)-1] != entry) {
			e.history = append(e.history, entry)
		}
	}
	e.history = slices.Delete(e.history, 0, max(0, len(e.history)-longestHistory))
}

// Searching reports whether Ctrl+R is under way. Esc then keeps the match; Ctrl+C and Ctrl+G drop it.
func (e *Editor) Searching() bool { return e.search != nil }

// browsing reports whether the text is an untouched history entry, which Up
// leaves at once even if it has many lines.
func (e *Editor) browsing() bool {
	return e.back > 0 && e.cursor == len(e.text) && e.text == e.history[len(e.history)-e.back]
}

// recall shows the entry that many steps back; zero is what was being typed.
func (e *Editor) recall(back int) {
	if back < 0 || back > len(e.history) {
		return
	}
	if e.back == 0 {
		e.unsent = e.text
	}
	text := e.unsent
	if back > 0 {
		text = e.history[len(e.history)-back]
	}
	e.draft, e.back = draft{text, len(text)}, back
}

// handleSearch reports false for a key that accepts the match and keeps its usual meaning.
func (e *Editor) handleSearch(key Key) bool {
	s := e.search
	switch key.Name {
	case "", "paste":
		s.query += key.Text
		e.find(min(s.match, len(e.history)-1))
	case "backspace":
		_, size := utf8.DecodeLastRuneInString(s.query)
		s.query = s.query[:len(s.query)-size]
		e.find(len(e.history) - 1)
	case "ctrl+r":
		e.find(s.match - 1)
	case "ctrl+g", "ctrl+c":
		e.draft, e.search = s.original, nil
	default:
		e.search = nil
		return key.Name == "esc" || key.Name == "tab"
	}
	return true
}

func (e *Editor) find(from int) {
	s := e.search
	query := strings.ToLower(s.query)
	for i := from; i >= 0; i-- {
		if entry := e.history[i]; strings.Contains(strings.ToLower(entry), query) {
			e.draft, s.match, s.failed = draft{entry, len(entry)}, i, false
			return
		}
	}
	s.failed = true
}
