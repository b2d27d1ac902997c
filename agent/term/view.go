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
	before, after, skipped := e.nearCursor()
	rows, row, col := layOut(before, after, max(2, width-len(indent)))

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

// nearCursor returns the text on each side of the cursor, and whether its start is
// left out. The start moves in big steps, so that the rows do not shift with each key.
func (e *Editor) nearCursor() (before, after string, skipped bool) {
	start, end := max(0, e.cursor/longLine-1)*longLine, min(len(e.text), e.cursor+longLine)
	for start > 0 && !utf8.RuneStart(e.text[start]) {
		start--
	}
	before, after = e.text[start:e.cursor], e.text[e.cursor:end]
	if e.Hidden {
		before, after = strings.Repeat("•", Width(before)), strings.Repeat("•", Width(after))
	}
	return strings.ReplaceAll(before, "\t", "    "), strings.ReplaceAll(after, "\t", "    "), start > 0
}

// layOut wraps the text on both sides of the cursor, and finds the cursor's cell.
func layOut(before, after string, width int) (rows []string, row, col int) {
	offset := 0
	for line := range strings.SplitSeq(before+after, "\n") {
		for _, part := range Wrap(line, width) {
			if offset <= len(before) {
				row, col = len(rows), Width(part[:min(len(part), len(before)-offset)])
			}
			rows, offset = append(rows, part), offset+len(part)
		}
		offset++
	}
	return rows, row, col
}
