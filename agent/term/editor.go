package term

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const undoDepth, longestHistory = 100, 1000 // entries

// longLine bounds how much text on each side of the cursor is laid out, so that a
// key costs the same after a paste of any size.
const longLine = 16 << 10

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
			e.search = &search{label: cmp.Or(e.Searches, "search "), original: e.draft, match: len(e.history)}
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
	match    int    // an index into the history; its length before the first match
	label    string // says whether the query was found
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
	if s.label = cmp.Or(e.FindsNothing, "no match for "); from >= 0 {
		e.draft, s.match, s.label = draft{e.history[from], len(e.history[from])}, from, cmp.Or(e.Searches, "search ")
	}
	return true
}

// View lays the text out behind a prompt, in at most width by height cells. If it
// does not fit, the rows around the cursor are shown.
func (e *Editor) View(prompt string, width, height int) Block {
	if s := e.search; s != nil {
		prompt = Dim.Paint(s.label) + s.query + Dim.Paint(": ")
	}
	prompt = Clip(prompt, max(2, width*2/3))
	indent := strings.Repeat(" ", Width(prompt))
	rows, row, col, skipped := e.layOut(max(2, width-len(indent)))

	first := max(0, min(row-height/2, len(rows)-height))
	last := min(len(rows), first+max(1, height))
	block := Block{Row: row - first, Col: len(indent) + col, Plain: prompt + rows[row]}
	for i := first; i < last; i++ {
		margin := indent
		switch {
		case i == 0 && !skipped:
			margin = prompt
		case indent != "" && (i == first || i == last-1 && last < len(rows)):
			margin = Dim.Paint("…") + indent[1:]
		}
		block.Rows = append(block.Rows, margin+rows[i])
	}
	return block
}

// layOut wraps the text near the cursor, finds the cursor's cell, and reports whether the text's start is
// left out. The start moves in big steps, so that the rows do not shift with each key.
func (e *Editor) layOut(width int) (rows []string, row, col int, skipped bool) {
	start, end := max(0, e.cursor/longLine-1)*longLine, min(len(e.text), e.cursor+longLine)
	for start > 0 && !utf8.RuneStart(e.text[start]) {
		start--
	}
	shown := func(text string) string { return strings.ReplaceAll(text, "\t", "    ") }
	if e.Hidden {
		shown = func(text string) string { return strings.Repeat("•", Width(text)) }
	}
	cursor, offset := len(shown(e.text[start:e.cursor])), 0
	for line := range strings.SplitSeq(shown(e.text[start:end]), "\n") {
		for _, part := range Wrap(line, width) {
			if offset <= cursor {
				row, col = len(rows), Width(part[:min(len(part), cursor-offset)])
			}
			rows, offset = append(rows, part), offset+len(part)
		}
		offset++
	}
	return rows, row, col, start > 0
}
