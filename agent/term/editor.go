package term

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const undoDepth, longestHistory = 100, 1000 // entries

// An Editor holds text being typed, which may have many lines and any length. It
// knows the usual readline keys. The zero value is empty and has no history.
type Editor struct {
	// Hidden shows a dot for each character, for secrets.
	Hidden bool
	// Searches and FindsNothing, if set, stand before the query of Ctrl+R in place of the English.
	Searches, FindsNothing string

	draft
	killed string  // what Ctrl+Y puts back
	undo   []draft // oldest first
	typing bool    // the last key added to a word, so undo takes both back together

	history []string
	back    int    // how far into the history Up has gone
	unsent  string // the text that Up replaced
	search  *search
}

type draft struct {
	text   string
	cursor int // a byte offset
}

// Text returns the whole text.
func (e *Editor) Text() string { return e.text }

// Before returns the text to the left of the cursor.
func (e *Editor) Before() string { return e.text[:e.cursor] }

// SetText replaces the text and puts the cursor at its end.
func (e *Editor) SetText(text string) {
	text = Clean(text)
	e.draft, e.undo, e.back, e.search = draft{text, len(text)}, nil, 0, nil
}

// Replace puts text in place of the n bytes before the cursor.
func (e *Editor) Replace(n int, text string) { e.splice(e.cursor-n, e.cursor, Clean(text)) }

// Handle applies a key, and reports false if it means nothing to an editor. Enter
// is such a key, except after a final backslash, where it adds a line.
func (e *Editor) Handle(key Key) bool {
	if e.search != nil && e.handleSearch(key) {
		return true
	}
	before, back, continued := e.draft, e.back, e.typing && key.Name == ""
	e.typing = key.Name == "" && key.Text != " "
	known := e.apply(key)
	if edited := e.text != before.text && e.back == back && key.Name != "ctrl+_"; edited && !continued {
		if len(before.text) > longLine { // of a very long text, only the latest state is kept
			e.undo = nil
		}
		e.undo = append(e.undo[max(0, len(e.undo)-undoDepth):], before)
	}
	return known
}

func (e *Editor) apply(key Key) bool {
	switch key.Name {
	case "", "paste":
		e.splice(e.cursor, e.cursor, key.Text)
	case "ctrl+j", "alt+enter":
		e.splice(e.cursor, e.cursor, "\n")
	case "enter":
		if e.cursor < len(e.text) || !strings.HasSuffix(e.text, `\`) || e.Hidden {
			return false
		}
		e.splice(e.cursor-1, e.cursor, "\n")
	case "backspace":
		e.splice(e.previous(e.cursor), e.cursor, "")
	case "delete", "ctrl+d":
		e.splice(e.cursor, e.next(e.cursor), "")
	case "ctrl+k":
		e.kill(e.cursor, max(e.lineEnd(e.cursor), e.next(e.cursor)))
	case "ctrl+u":
		e.kill(min(e.lineStart(e.cursor), e.previous(e.cursor)), e.cursor)
	case "ctrl+w":
		e.kill(e.wordStart(func(r rune) bool { return !unicode.IsSpace(r) }), e.cursor)
	case "alt+backspace":
		e.kill(e.wordStart(inWord), e.cursor)
	case "alt+d":
		e.kill(e.cursor, e.wordEnd())
	case "ctrl+y":
		e.splice(e.cursor, e.cursor, e.killed)
	case "ctrl+t":
		end := min(e.next(e.cursor), e.lineEnd(e.cursor))
		middle := e.previous(end)
		if start := e.previous(middle); start < middle {
			e.splice(start, end, e.text[middle:end]+e.text[start:middle])
		}
	case "ctrl+_":
		if last := len(e.undo) - 1; last >= 0 {
			e.draft, e.undo = e.undo[last], e.undo[:last]
		}
	case "left", "ctrl+b":
		e.cursor = e.previous(e.cursor)
	case "right", "ctrl+f":
		e.cursor = e.next(e.cursor)
	case "home", "ctrl+a":
		e.cursor = e.lineStart(e.cursor)
	case "end", "ctrl+e":
		e.cursor = e.lineEnd(e.cursor)
	case "alt+b":
		e.cursor = e.wordStart(inWord)
	case "alt+f":
		e.cursor = e.wordEnd()
	case "up", "ctrl+p":
		// Up leaves an untouched entry of the history at once, even if it has many lines.
		browsing := e.back > 0 && e.cursor == len(e.text) && e.text == e.history[len(e.history)-e.back]
		if start := e.lineStart(e.cursor); start > 0 && !browsing {
			e.moveToLine(e.lineStart(start - 1))
		} else {
			e.recall(e.back + 1)
		}
	case "down", "ctrl+n":
		if end := e.lineEnd(e.cursor); end < len(e.text) {
			e.moveToLine(end + 1)
		} else {
			e.recall(e.back - 1)
		}
	case "ctrl+r":
		if len(e.history) > 0 {
			e.search = &search{original: e.draft, match: len(e.history)}
		}
	default:
		return false
	}
	return true
}

func (e *Editor) splice(start, end int, text string) {
	e.draft = draft{e.text[:start] + text + e.text[end:], start + len(text)}
}

func (e *Editor) kill(start, end int) {
	if start < end {
		e.killed = e.text[start:end]
		e.splice(start, end, "")
	}
}

// moveToLine keeps the cursor's column, as far as the line at start reaches.
func (e *Editor) moveToLine(start int) {
	head, _ := cut(e.text[start:e.lineEnd(start)], Width(e.text[e.lineStart(e.cursor):e.cursor]))
	e.cursor = start + len(head)
}

func (e *Editor) lineStart(at int) int { return strings.LastIndexByte(e.text[:at], '\n') + 1 }

func (e *Editor) lineEnd(at int) int {
	line, _, _ := strings.Cut(e.text[at:], "\n")
	return at + len(line)
}

// next returns where the character at this offset ends.
func (e *Editor) next(at int) int {
	if at == len(e.text) {
		return at
	}
	size, _ := cluster(e.text[at:])
	return at + size
}

// previous returns where the character before this offset starts. Clusters can
// only be read forwards, so it starts at the nearest ASCII byte, which begins one.
func (e *Editor) previous(at int) int {
	start := max(0, at-1)
	for start > 0 && e.text[start] >= utf8.RuneSelf && (at-start < longLine || !utf8.RuneStart(e.text[start])) {
		start--
	}
	for at > 0 && e.next(start) < at {
		start = e.next(start)
	}
	return start
}

func inWord(r rune) bool { return unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) }

func (e *Editor) wordStart(inWord func(rune) bool) int {
	word := strings.TrimRightFunc(e.Before(), func(r rune) bool { return !inWord(r) })
	return len(strings.TrimRightFunc(word, inWord))
}

func (e *Editor) wordEnd() int {
	word := strings.TrimLeftFunc(e.text[e.cursor:], func(r rune) bool { return !inWord(r) })
	return len(e.text) - len(strings.TrimLeftFunc(word, inWord))
}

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

// recall shows the entry that many steps back; zero is what was being typed.
func (e *Editor) recall(back int) {
	if back < 0 || back > len(e.history) {
		return
	}
	if e.back == 0 {
		e.unsent = e.text
	}
	text := append(e.history, e.unsent)[len(e.history)-back]
	e.draft, e.back = draft{text, len(text)}, back
}

// handleSearch reports false for a key that accepts the match and keeps its usual meaning.
func (e *Editor) handleSearch(key Key) bool {
	s, from := e.search, len(e.history)-1
	switch key.Name {
	case "", "paste":
		s.query, from = s.query+key.Text, min(s.match, from)
	case "backspace":
		_, size := utf8.DecodeLastRuneInString(s.query)
		s.query = s.query[:len(s.query)-size]
	case "ctrl+r":
		from = s.match - 1
	case "ctrl+g", "ctrl+c":
		e.draft, e.search = s.original, nil
		return true
	default:
		e.search = nil
		return key.Name == "esc" || key.Name == "tab"
	}
	for from >= 0 && !strings.Contains(strings.ToLower(e.history[from]), strings.ToLower(s.query)) {
		from--
	}
	if s.failed = from < 0; !s.failed {
		e.draft, s.match = draft{e.history[from], len(e.history[from])}, from
	}
	return true
}
