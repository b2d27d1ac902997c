package term

import (
	"cmp"
	"strings"
	"unicode/utf8"
)

// longLine bounds how much text on each side of the cursor is laid out, so that a
// key costs the same after a paste of any size.
const longLine = 16 << 10

// View lays the text out behind a prompt, in at most width by height cells. If it
// does not fit, the rows around the cursor are shown.
func (e *Editor) View(prompt string, width, height int) Block {
	if s := e.search; s != nil {
		prompt = Dim.Paint(cmp.Or(e.Searches, "search ")) + s.query + Dim.Paint(": ")
		if s.failed {
			prompt = Dim.Paint(cmp.Or(e.FindsNothing, "no match for ")) + s.query + Dim.Paint(": ")
		}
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
