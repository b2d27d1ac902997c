package webtext

import (
	"bytes"
	"strings"
)

// A writer lays out words. Line ends and marks wait for the next word, so that an element without
// text leaves no trace.
type writer struct {
	out      []byte
	titleEnd int
	indent   []string // one piece for each open list item, definition or quote
	cells    int      // open table cells, in which blocks run on in one line
	verbatim int      // open pre elements
	code     []byte   // their text

	lineEnds int
	space    bool
	bullet   string // stands in for indent[bulletAt] on a list item's first line
	bulletAt int
	marker   string // of a heading
	opening  string // one byte for each inline element
}

func (w *writer) separate(lineEnds int) {
	if w.cells > 0 {
		w.space = w.space || lineEnds > 0
	} else if w.bullet == "" {
		w.lineEnds = max(w.lineEnds, lineEnds)
	}
}

func (w *writer) text(text []byte) {
	if w.verbatim > 0 {
		w.code = append(w.code, text...)
		return
	}
	for len(text) > 0 {
		end := bytes.IndexAny(text, " \t\n\r\f")
		if end < 0 {
			end = len(text)
		}
		if end == 0 {
			w.space, text = true, text[1:]
			continue
		}
		word := strings.ReplaceAll(string(text[:end]), "\u00A0", " ")
		if w.cells > 0 {
			word = strings.ReplaceAll(word, "|", `\|`)
		}
		w.word(w.marker + w.opening + word)
		w.marker, w.opening, text = "", "", text[end:]
	}
}

func (w *writer) word(word string) {
	if len(w.out) > 0 {
		w.out = append(w.out, "\n\n"[:w.lineEnds]...)
	}
	if w.lineEnds > 0 || len(w.out) == 0 {
		for i, piece := range w.indent[:min(len(w.indent), maxIndent)] {
			if w.bullet != "" && i == min(w.bulletAt, maxIndent-1) {
				piece = w.bullet
			}
			w.out = append(w.out, piece...)
		}
	} else if w.space {
		w.out = append(w.out, ' ')
	}
	w.out = append(w.out, word...)
	w.lineEnds, w.space, w.bullet = 0, false, ""
}

// fence writes the collected code between fences that it does not hold itself. Its lines get no
// indentation, so that they can be copied.
func (w *writer) fence() {
	code := bytes.TrimRight(bytes.TrimLeft(w.code, "\n"), " \t\n")
	w.code = w.code[:0]
	if len(code) == 0 {
		return
	}
	fence := "```"
	for len(fence) < 10 && bytes.Contains(code, []byte(fence)) {
		fence += "`"
	}
	if len(w.out) > 0 {
		w.out = append(w.out, "\n\n"...)
	}
	w.out = append(append(append(w.out, fence+"\n"...), code...), "\n"+fence...)
	w.lineEnds, w.bullet = 2, ""
}
