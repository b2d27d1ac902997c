package repl

import (
	"fmt"
	"strings"

	"crucible/agent/term"
)

// A transcript writes into the scrollback, and keeps one blank line between its parts.
type transcript struct {
	screen  *term.Screen
	spacing spacing
}

type spacing int

const (
	afterBlank spacing = iota
	afterLine
	midLine
)

// write adds styled text, which may leave a line unfinished.
func (t *transcript) write(text string) {
	switch {
	case text == "":
		return
	case !strings.HasSuffix(text, "\n"):
		t.spacing = midLine
	case strings.HasSuffix(text, "\n\n"), text == "\n" && t.spacing != midLine:
		t.spacing = afterBlank
	default:
		t.spacing = afterLine
	}
	t.screen.Print(text)
}

// say prints styled text on lines of its own.
func (t *transcript) say(lines ...string) {
	for _, line := range lines {
		if t.spacing == midLine {
			t.write("\n")
		}
		t.write(line + "\n")
	}
}

// gap ends the text so far with a blank line.
func (t *transcript) gap() {
	if t.spacing != afterBlank {
		t.say("")
	}
}

// tell, remark, warn and fail print plain text, which they clean.
func (t *transcript) tell(format string, args ...any) {
	t.say(term.Clean(fmt.Sprintf(format, args...)))
}
func (t *transcript) remark(text string) { t.sayEach("", term.Dim, text) }
func (t *transcript) warn(text string)   { t.say(term.Yellow.Paint("! ") + term.Clean(text)) }
func (t *transcript) fail(err error)     { t.sayEach("", term.Red, "Error: "+err.Error()) }

// failed prints err if there is one, and reports whether there was.
func (t *transcript) failed(err error) bool {
	if err != nil {
		t.fail(err)
	}
	return err != nil
}

// report prints how something that the user asked for went.
func (t *transcript) report(err error, success string) {
	if !t.failed(err) {
		t.tell("%s", success)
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
	var widths []int
	for _, row := range rows {
		for i := range row {
			row[i] = oneLine(row[i])
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], min(widestColumn, term.Width(row[i])))
		}
	}
	room, _ := t.screen.Room()
	for _, row := range rows {
		head, last := "  ", row[len(row)-1]
		for i, cell := range row[:len(row)-1] {
			head += pad(cell, widths[i]) + "  "
		}
		indent := term.Width(head)
		if indent+term.Width(last) > room && room-indent < 30 && len(row) > 1 {
			t.say(strings.TrimRight(head, " "))
			head, indent = "    ", 4
		}
		t.hang(head, indent, last)
	}
}

// hang prints head and then text, folded at spaces so that it stays right of indent.
func (t *transcript) hang(head string, indent int, text string) {
	room, _ := t.screen.Room()
	for _, row := range fold(text, room-indent) {
		t.say(strings.TrimRight(head+row, " "))
		head = strings.Repeat(" ", indent)
	}
}

// fold breaks plain text at spaces into rows of at most width cells. A longer word stays whole.
func fold(text string, width int) (rows []string) {
	row := ""
	for word := range strings.SplitAfterSeq(text, " ") {
		if strings.TrimSpace(row) != "" && term.Width(row+strings.TrimSuffix(word, " ")) > width {
			rows, row = append(rows, strings.TrimRight(row, " ")), ""
		}
		row += word
	}
	return append(rows, row)
}

func pad(text string, width int) string {
	return text + strings.Repeat(" ", max(0, width-term.Width(text)))
}

// oneLine makes text from outside fit for a single row.
func oneLine(text string) string {
	return strings.Join(strings.Fields(term.Clean(text)), " ")
}

// count writes a number with its noun, such as "1 line" or "2 lines".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
