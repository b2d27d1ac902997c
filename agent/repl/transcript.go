package repl

import (
	"fmt"
	"slices"
	"strings"

	"crucible/agent/internal/text"
	"crucible/agent/term"
)

// A transcript writes into the scrollback, and keeps one blank line between its parts.
type transcript struct {
	screen   *term.Screen
	owed     int // line ends that are missing for a blank line
	language text.Language
}

// midLine is how many line ends an unfinished line owes.
const midLine = 2

// write adds styled text, which may leave a line unfinished.
func (t *transcript) write(text string) {
	words := strings.TrimRight(text, "\n")
	if words != "" {
		t.owed = midLine
	}
	t.owed = max(0, t.owed-len(text[len(words):]))
	t.screen.Print(text)
}

// say prints styled text on lines of its own.
func (t *transcript) say(lines ...string) {
	for _, line := range lines {
		if t.owed == midLine {
			t.write("\n")
		}
		t.write(line + "\n")
	}
}

// gap ends the text so far with a blank line.
func (t *transcript) gap() { t.write(strings.Repeat("\n", t.owed)) }

// t translates a phrase and fills it in.
func (t *transcript) t(format text.Phrase, args ...any) string {
	return t.language.Sprintf(format, args...)
}

func (t *transcript) lines(n int) string { return t.language.Count(n, "%d line|%d lines") }

// tell, remark, detail and warn translate a phrase, fill it in, clean it and print it.
func (t *transcript) tell(format text.Phrase, args ...any)   { t.phrase("", "", format, args) }
func (t *transcript) remark(format text.Phrase, args ...any) { t.phrase("", term.Dim, format, args) }
func (t *transcript) detail(format text.Phrase, args ...any) { t.phrase("  ", term.Dim, format, args) }
func (t *transcript) warn(format text.Phrase, args ...any) {
	t.phrase(term.Yellow.Paint("! "), "", format, args)
}

// phrase wraps between words, unless a value has blanks of its own: that may be a command or a path, which must copy whole.
func (t *transcript) phrase(margin string, style term.Style, format text.Phrase, args []any) {
	words := strings.TrimSuffix(term.Clean(t.t(format, args...)), "\n")
	if slices.ContainsFunc(args, func(arg any) bool { return strings.ContainsAny(fmt.Sprint(arg), " \n") }) {
		words = unbroken(words)
	}
	t.hang(margin, style, words)
}

// notice prints what another package has worded.
func (t *transcript) notice(message string) { t.warn("%s", t.language.Message(message)) }

// failed prints err if there is one, and reports whether there was.
func (t *transcript) failed(err error) bool {
	if err != nil {
		t.sayEach("", term.Red, t.t("Error: %s", t.language.Message(err.Error())))
	}
	return err != nil
}

// report prints how something that the user asked for went.
func (t *transcript) report(err error, success text.Phrase, args ...any) {
	if !t.failed(err) {
		t.tell(success, args...)
	}
}

// sayEach prints each line of plain text behind a margin.
func (t *transcript) sayEach(margin string, style term.Style, text string) {
	for line := range strings.Lines(term.Clean(text)) {
		t.say(margin + style.Paint(strings.TrimSuffix(line, "\n")))
	}
}

// table prints plain cells in columns. A line is never padded at its end. If the
// window is too narrow for columns, each row's last cell goes under the others.
func (t *transcript) table(rows [][]string) {
	const widestColumn = 36
	widths := measure(rows, oneLine)
	room, _ := t.screen.Room()
	for _, row := range rows {
		head, last := "  ", row[len(row)-1]
		for i, cell := range row[:len(row)-1] {
			head += pad(cell, min(widestColumn, widths[i])) + "  "
		}
		if indent := term.Width(head); indent+term.Width(last) > room && room-indent < 30 && len(row) > 1 {
			t.say(strings.TrimRight(head, " "))
			head = "    "
		}
		t.hang(head, "", last)
	}
}

// measure rewrites each cell with show, and returns the width of each column.
func measure(rows [][]string, show func(string) string) (widths []int) {
	for _, row := range rows {
		for i := range row {
			if row[i] = show(row[i]); i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], term.Width(row[i]))
		}
	}
	return widths
}

// hang prints head and then text, folded at spaces so that it stays right of head.
func (t *transcript) hang(head string, style term.Style, text string) {
	room, _ := t.screen.Room()
	for line := range strings.SplitSeq(text, "\n") {
		for _, row := range fold(line, room-term.Width(head), "") {
			t.say(strings.TrimRight(head+style.Paint(row), " "))
			head = strings.Repeat(" ", term.Width(head))
		}
	}
}

func pad(text string, width int) string {
	return text + strings.Repeat(" ", max(0, width-term.Width(text)))
}

// oneLine makes text from outside fit for a single row.
func oneLine(text string) string {
	return strings.Join(strings.Fields(term.Clean(text)), " ")
}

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
