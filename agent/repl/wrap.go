package repl

import (
	"strings"

	"crucible/agent/term"
)

// fixedSpace stands for a space at which no row may end. Cleaned text never holds it.
const fixedSpace = "\x00"

// A wrapper breaks one line of styled text between words, as the line streams. It holds the last
// word back until it knows which row that goes on. A word wider than a row stays whole.
type wrapper struct {
	width  int    // zero means no breaks
	indent string // starts each further row

	used   int // cells of this row
	blanks int // spaces before the word
	word   string
	placed bool // the word's start has been given out, so its rest follows at once
}

// write takes the next piece, and returns what can be printed now.
func (w *wrapper) write(text string) string {
	if w.width == 0 {
		return strings.ReplaceAll(text, fixedSpace, " ")
	}
	var out strings.Builder
	for text != "" {
		part, _, ends := strings.Cut(text, " ")
		w.word, text = w.word+part, text[len(part):]
		if ends || w.placed || len(w.word) > longestHold || !w.fits() {
			out.WriteString(w.place())
			w.placed = !ends
		}
		rest := strings.TrimLeft(text, " ")
		w.blanks, text = w.blanks+len(text)-len(rest), rest
	}
	return out.String()
}

func (w *wrapper) fits() bool { return w.used+w.blanks+term.Width(w.word) <= w.width }

// held returns the text that waits for its word's end.
func (w *wrapper) held() string {
	if w.word == "" {
		return ""
	}
	return strings.Repeat(" ", min(w.blanks, w.width)) + strings.ReplaceAll(w.word, fixedSpace, " ")
}

// place gives out the word, on a new row if this one has no room for it.
func (w *wrapper) place() (out string) {
	if w.word == "" {
		return ""
	}
	if !w.placed && !w.fits() && w.used > term.Width(w.indent) {
		out, w.used, w.blanks = "\n"+w.indent, term.Width(w.indent), 0
	}
	out += w.held()
	w.used, w.blanks, w.word = w.used+w.blanks+term.Width(w.word), 0, ""
	return out
}

// fold breaks a whole line between words, into rows of at most width cells.
func fold(text string, width int, indent string) []string {
	w := wrapper{width: max(1, width), indent: indent}
	return strings.Split(w.write(text)+w.place(), "\n")
}

func unbroken(text string) string { return strings.ReplaceAll(text, " ", fixedSpace) }
