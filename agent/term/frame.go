package term

import (
	"fmt"
	"slices"
	"strings"
)

// drawBlock adds the finished lines and the block to the frame.
func (s *Screen) drawBlock(text string, block Block) {
	if s.stale {
		s.eraseFrom(0)
		s.stale = false
	}
	if text != "" {
		s.eraseFrom(0)
		s.frame.WriteString(strings.ReplaceAll(text, "\n", "\r\n"))
		s.row, s.col = 0, 0
	}
	s.update(block.Rows)
	if s.row == block.Row && s.col == block.Col {
		return
	}
	s.moveTo(block.Row)
	// Where the width is in doubt, let the terminal measure the text itself.
	if head, _ := cut(block.Rows[block.Row], block.Col); strings.ContainsFunc(head, isDisputed) {
		s.frame.WriteString(head + reset)
	} else if block.Col > 0 {
		fmt.Fprintf(&s.frame, "\x1b[%dC", block.Col)
	}
	s.col = block.Col
}

// update sends the rows that differ from those on the terminal.
func (s *Screen) update(rows []string) {
	if len(rows) < len(s.rows) {
		s.eraseFrom(len(rows))
	}
	// A prompt that grows by a row pushes the footer down instead of repeating it.
	if at := s.row + 1; at > 0 && at < len(s.rows) && len(rows) == len(s.rows)+1 && slices.Equal(rows[at+1:], s.rows[at:]) {
		s.moveTo(len(s.rows))
		s.moveTo(at)
		s.frame.WriteString("\x1b[L")
		s.rows = slices.Insert(s.rows, at, "")
	}
	rewritten := false
	for i, row := range rows {
		switch added, grew := strings.CutPrefix(row, s.shown(i)); {
		case i < len(s.rows) && row == s.rows[i]:
			continue
		case grew && s.shown(i) != "" && s.row == i && s.col == Width(s.shown(i)) && Width(added) > 0:
			s.frame.WriteString(added)
		default:
			if !rewritten && row != "" {
				rewritten = true
				s.frame.WriteString(wrapOff)
			}
			s.moveTo(i)
			if s.shown(i) != "" {
				s.frame.WriteString("\x1b[K")
			}
			s.frame.WriteString(row)
		}
		s.col = Width(row)
	}
	if rewritten {
		s.frame.WriteString(wrapOn)
	}
	s.rows = rows
}

func (s *Screen) shown(row int) string {
	if row < len(s.rows) {
		return s.rows[row]
	}
	return ""
}

// eraseFrom removes the block's rows from this one down. It steps right before it
// erases downwards, because tmux copies the screen into its history when that is
// done from the top-left cell.
func (s *Screen) eraseFrom(row int) {
	if row < len(s.rows) {
		s.moveTo(row)
		s.frame.WriteString("\x1b[K\x1b[C\x1b[J\r")
		s.rows = s.rows[:row]
	}
}

// moveTo goes to the start of a row. Going down uses line feeds, which scroll when they must.
func (s *Screen) moveTo(row int) {
	s.frame.WriteByte('\r')
	if row < s.row {
		fmt.Fprintf(&s.frame, "\x1b[%dA", s.row-row)
	}
	s.frame.WriteString(strings.Repeat("\n", max(0, row-s.row)))
	s.row, s.col = row, 0
}

// drawDumb edits one line with backspaces. What stays the same is not sent again,
// so a screen reader does not repeat it.
func (s *Screen) drawDumb(text, line string) {
	if text != "" {
		s.open.Reset()
		s.open.WriteString(text[strings.LastIndexByte(text, '\n')+1:])
	}
	if s.open.Len() > 0 {
		line = ""
	}
	old, next := s.shown(0), text+line
	for old != "" && next != "" {
		size, _ := cluster(old)
		if nextSize, _ := cluster(next); old[:size] != next[:nextSize] {
			break
		}
		old, next = old[size:], next[size:]
	}
	back := strings.Repeat("\b", Width(old))
	s.frame.WriteString(back + strings.Repeat(" ", len(back)) + back + strings.ReplaceAll(next, "\n", "\r\n"))
	s.rows = []string{line}
}
