package repl

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"

	"crucible/agent"
	"crucible/agent/diff"
	"crucible/agent/internal/text"
	"crucible/agent/term"
)

const (
	diffLines    = 40
	diffGroup    = 10       // removed lines that come before the added ones
	countedLines = 10_000   // a summary stops counting here
	longestRow   = 1000     // bytes; a longer line goes on in further rows
	largestShown = 32 << 20 // bytes of a file that /diff compares
	keptAround   = 60       // bytes that stay on each side of the change in a long line
)

// showChange prints the start of what a call wrote, unless its question has, and sums it up.
func (r *repl) showChange(call agent.Event) {
	change, shown := call.Change, diffLines
	if r.previewed == call.ID {
		shown = 0
	}
	counts, total := map[byte]int{}, 0
	for row := range diff.Rows(change.Old, change.New, 2, diffGroup) {
		if counts[row.Op]++; total < shown {
			paintRow(row, func(first string) bool { r.say(term.Clip(first, longestCallLine)); return false })
		}
		if total++; total > countedLines {
			r.detail("changed over %d lines", countedLines)
			return
		}
	}
	if shown > 0 {
		r.leftOut(total-shown, "/diff")
	}
	switch added := r.lines(counts['+']); {
	case change.Creates:
		r.detail("created, %s", added)
	case change.Appends:
		r.detail("appended %s", added)
	default:
		r.detail("changed, +%d -%d", counts['+'], counts['-'])
	}
}

// diffRows yields a whole diff as painted rows, each of a bounded length.
func diffRows(old, new string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for row := range diff.Rows(old, new, 2, diffGroup) {
			if !paintRow(row, yield) {
				return
			}
		}
	}
}

// paintRow marks the changed words of a line. Of a long line it leaves out only what has not changed.
// It hands the line to yield in pieces, and stops and reports false as soon as yield does.
func paintRow(row diff.Row, yield func(string) bool) bool {
	if row.Op == '@' {
		return yield(term.Dim.Paint("     …"))
	}
	parts := row.Parts()
	if parts == nil {
		parts = []string{row.Text}
	} else if last := len(parts) - 1; len(row.Text) > longestCallLine {
		if extra := len(parts[0]) - keptAround; extra > 0 {
			parts[0] = "…" + parts[0][runeStart(parts[0], extra):]
		}
		parts[last] = term.Clip(parts[last], 2*keptAround+1)
	}
	if row.Op == ' ' {
		parts[0] = term.Clip(parts[0], longestCallLine)
	}
	margin, painted := fmt.Sprintf("%6d", row.Number), ""
	flush := func() bool {
		piece := term.Dim.Paint(margin) + " " + diffStyle(row.Op).Paint(strings.TrimRight(string(row.Op)+" "+painted, " "))
		margin, painted = "     …", ""
		return yield(strings.TrimRight(piece, " "))
	}
	for i, part := range parts {
		for part != "" {
			if len(painted) >= longestRow && !flush() {
				return false
			}
			piece := part[:runeStart(part, longestRow)]
			if part, piece = part[len(piece):], term.Visible(expandTabs(piece)); i%2 == 1 {
				piece = term.Reverse.Paint(piece)
			}
			painted += piece
		}
	}
	return flush()
}

// runeStart moves an offset into text forward to the start of a character.
func runeStart(text string, at int) int {
	for limit := at + utf8.UTFMax; at < min(limit, len(text)) && !utf8.RuneStart(text[at]); {
		at++
	}
	return min(at, len(text))
}

func diffStyle(op byte) term.Style { return map[byte]term.Style{'+': term.Green, '-': term.Red}[op] }

// showDiff is /diff.
func (r *repl) showDiff(typed string) {
	turn, ok := r.number(typed, 1, r.agent.Status().Turns)
	if !ok {
		return
	}
	changes, err := r.agent.Changes(turn)
	for _, change := range changes {
		kind := r.t(cmp.Or(map[string]text.Phrase{"created": "created", "removed": "removed"}[change.Kind], "changed"))
		old, new, err := change.Contents(largestShown)
		switch {
		case err != nil:
			kind = r.language.Message(err.Error())
		case bytes.IndexByte(old, 0) >= 0 || bytes.IndexByte(new, 0) >= 0:
			kind, old, new = kind+", "+r.t("not text"), nil, nil
		case kind == r.t("changed") && bytes.Equal(old, new):
			kind = r.t("its mode or owner changed")
		}
		r.say(term.Bold.Paint(term.Visible(r.agent.Roots().Show(change.Path))) + "  " + term.Dim.Paint(oneLine(kind)))
		if !r.printAll(diffRows(r.agent.Mask(string(old)), r.agent.Mask(string(new)))) {
			break
		}
	}
	if !r.failed(err) && len(changes) == 0 {
		r.remark("Turn %d changed no file.", turn)
	}
}
