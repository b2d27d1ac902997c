// Package diff compares two texts line by line, for a person to read.
package diff

import (
	"iter"
	"strings"
)

// A Line is one row of a diff.
type Line struct {
	Op     byte   // ' ' kept, '-' removed, '+' added, or '@' for the gap between two hunks
	Number int    // from 1: in the old text for '-', else in the new one; 0 for a gap
	Text   string // without its line end
}

// A Row is a Line with the line that it replaces or that replaces it, if there is one.
type Row struct {
	Line
	Other string
}

// Unified returns the changed lines, with up to context kept lines on each side of a change.
// Equal texts give nothing.
func Unified(old, new string, context int) (lines []Line) {
	for row := range Rows(old, new, context) {
		lines = append(lines, row.Line)
	}
	return lines
}

// Rows yields what Unified returns. It compares only as far as its caller reads, and copies neither text.
func Rows(old, new string, context int) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		oldLine, newLine, going := 1, 1, true
		emit := func(op byte, number int, lines, others string) (count int) {
			for ; going && lines != ""; count++ {
				line, other := firstLines(lines, 1), firstLines(others, 1)
				lines, others = lines[len(line):], others[len(other):]
				going = yield(Row{Line{op, number + count, withoutEnd(line)}, withoutEnd(other)})
			}
			return count
		}
		first := true
		for c := range changes(old, new) {
			last := c.removed == "" && c.added == ""
			var after, before string // the context of the change before, and of this one
			if !first {
				after = firstLines(c.kept, context)
			}
			if !last {
				before = lastLines(c.kept[len(after):], context)
			}
			emit(' ', newLine, after, "")
			if going && !first && !last && len(after)+len(before) < len(c.kept) {
				going = yield(Row{Line: Line{Op: '@'}})
			}
			kept := strings.Count(c.kept, "\n")
			oldLine, newLine, first = oldLine+kept, newLine+kept, false
			emit(' ', newLine-strings.Count(before, "\n"), before, "")
			oldLine += emit('-', oldLine, c.removed, c.added)
			if newLine += emit('+', newLine, c.added, c.removed); !going {
				return
			}
		}
	}
}

func firstLines(text string, n int) string {
	size := 0
	for line := range strings.Lines(text) {
		if n--; n < 0 {
			break
		}
		size += len(line)
	}
	return text[:size]
}

func lastLines(text string, n int) string {
	start := len(text)
	for ; n > 0 && start > 0; n-- {
		start = strings.LastIndexByte(text[:start-1], '\n') + 1
	}
	return text[start:]
}

func withoutEnd(line string) string {
	return strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
}
