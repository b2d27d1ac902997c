package term

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// A Mode says how much a terminal is asked to do.
type Mode int

const (
	Colour   Mode = iota
	NoColour      // attributes such as bold, but no colour
	Dumb          // no escape code at all
)

// A Block is the part of the screen that is redrawn: it follows the scrollback.
type Block struct {
	Rows     []string // clipped to fit
	Row, Col int      // where the cursor rests
	Plain    string   // the one line that a dumb terminal shows instead
	// Parked rests the cursor at the very top instead. From there a frame needs no count of
	// rows, so it comes out right even if the terminal has a new width that it has not yet told of.
	Parked bool
}

const (
	// unfinishedRows bounds how much of an unfinished line is shown.
	unfinishedRows = 6

	// A row of the block is cut rather than wrapped if the terminal is narrower than it has said.
	wrapOff = "\x1b[?7l"
	wrapOn  = "\x1b[?7h"
)

// A Screen prints each finished line once into the terminal's scrollback, and keeps a [Block]
// under it. The terminal wraps long lines itself, so they copy and reflow as one.
// Only one goroutine may use a Screen.
type Screen struct {
	out           io.Writer
	mode          Mode
	width, height int

	pending strings.Builder // printed, but not yet sent
	open    strings.Builder // an unfinished line, which is drawn with the block until it ends
	openEnd string          // the last rows of that line
	preview string
	broken  bool // Release has already ended the unfinished line

	rows     []string // the block as the terminal has it
	row, col int      // the cursor, from the block's first cell
	stale    bool     // rows no longer describes the terminal
	frame    bytes.Buffer
}

// NewScreen returns a screen that starts at the cursor, which must be at the left margin.
func NewScreen(out io.Writer, mode Mode, width, height int) *Screen {
	return &Screen{out: out, mode: mode, width: max(width, 2), height: max(height, 2)}
}

// Room returns the largest block that fits. It leaves the last column and one row free.
func (s *Screen) Room() (width, height int) {
	if s.mode == Dumb {
		return math.MaxInt16, s.height - 1
	}
	return s.width - 1, s.height - 1
}

// Print adds text to the scrollback with the next Draw. A line may come in pieces.
func (s *Screen) Print(text string) { s.pending.WriteString(s.mode.restyle(text)) }

// Unsent returns how many bytes wait for the next Draw.
func (s *Screen) Unsent() int { return s.pending.Len() }

// Preview shows text behind the unfinished line without printing it, until the next Preview.
func (s *Screen) Preview(text string) { s.preview = s.mode.restyle(text) }

// Ring sounds the bell with the next Draw.
func (s *Screen) Ring() { s.frame.WriteByte('\a') }

// Resize takes note of a new size. It assumes that the terminal has rewrapped its
// rows, as tmux and most others do.
func (s *Screen) Resize(width, height int) {
	width, height = max(width, 2), max(height, 2)
	if s.mode == Dumb || width == s.width && height == s.height {
		return
	}
	if len(s.rows) > 0 && s.row+s.col > 0 {
		head, _ := cut(s.rows[s.row], s.col+1)
		s.row = len(WrapAll(s.rows[:s.row], width)) + len(Wrap(head, width)) - 1
	}
	s.width, s.height, s.stale = width, height, true
}

// Repaint has the next Draw send the whole block. A window that shrank and grew again
// has its old size, but the terminal may have moved the cursor.
func (s *Screen) Repaint() { s.stale = true }

// Squeezed reports whether a window of this size, a few columns wide, has pushed a part of
// the block off the screen. A Draw would leave that part in the scrollback for good, whereas
// widening brings it back; so the next Draw had better wait, unless there is text to print.
func (s *Screen) Squeezed(width, height int) bool {
	const narrowestUsable = 20
	return width < min(s.width, narrowestUsable) && s.pending.Len() == 0 && len(WrapAll(s.rows, width)) > height
}

// Clear empties the visible screen; the next Draw starts at its top.
func (s *Screen) Clear() {
	if s.mode != Dumb {
		s.Release() // tmux keeps a cleared screen in its history, which must not get the block
		s.frame.WriteString("\x1b[H\x1b[2J")
	}
}

// Release sends what is pending and removes the block, leaving the cursor on an
// empty line for another program. A later Draw starts wherever the cursor is then.
func (s *Screen) Release() error {
	s.preview = ""
	err := s.Draw(Block{Parked: true})
	if s.open.Len() > 0 {
		s.Print("\n")
		err = s.Draw(Block{})
		s.broken = true
	}
	s.rows = nil
	return err
}

// Draw sends the pending text and the block in one write, or nothing if the
// terminal already shows them.
func (s *Screen) Draw(block Block) error {
	text := s.pending.String()
	s.pending.Reset()
	if s.broken && text != "" {
		text, s.broken = strings.TrimPrefix(text, "\n"), false
	}
	if s.mode == Dumb {
		s.drawDumb(text, s.mode.restyle(block.Plain))
	} else {
		finished := s.takeFinished(text)
		s.drawBlock(finished, s.fit(s.withUnfinished(block)))
	}
	_, err := s.frame.WriteTo(s.out)
	return err
}

// takeFinished adds text to the unfinished line, and returns the lines that this completes.
func (s *Screen) takeFinished(text string) (finished string) {
	if end := strings.LastIndexByte(text, '\n'); end >= 0 {
		finished, text = s.open.String()+text[:end], text[end+1:]
		if style := styleAfter(finished); style != "" {
			finished, text = finished+reset, style+text
		}
		finished, s.openEnd = finished+"\n", ""
		s.open.Reset()
	}
	s.open.WriteString(text)
	s.openEnd += text
	return finished
}

// withUnfinished puts the end of the unfinished line on top of the block.
func (s *Screen) withUnfinished(block Block) Block {
	if s.openEnd+s.preview == "" {
		return block
	}
	width, height := s.Room()
	if rows := Wrap(s.openEnd, width); len(rows) > unfinishedRows {
		s.openEnd = strings.Join(rows[len(rows)-unfinishedRows:], "")
	}
	rows := Wrap(strings.ReplaceAll(s.openEnd+s.preview, "\t", "    "), width)
	rows = rows[max(0, len(rows)-max(1, min(unfinishedRows, height-len(block.Rows)))):]
	block.Rows, block.Row = append(rows, block.Rows...), block.Row+len(rows)
	return block
}

// fit cuts a block down to the room, keeping the cursor's row.
func (s *Screen) fit(block Block) Block {
	width, height := s.Room()
	first := max(0, block.Row-height+1)
	fitted := Block{Row: block.Row - first, Col: min(block.Col, width)}
	if block.Parked {
		fitted = Block{}
	}
	for _, row := range block.Rows[first:min(len(block.Rows), first+height)] {
		row = strings.NewReplacer("\n", " ", "\t", " ").Replace(s.mode.restyle(row))
		fitted.Rows = append(fitted.Rows, Clip(row, width))
	}
	if len(fitted.Rows) == 0 {
		fitted.Rows = []string{""}
	}
	return fitted
}

// drawBlock adds the finished lines and the block to the frame.
func (s *Screen) drawBlock(text string, block Block) {
	if s.stale || text != "" {
		s.eraseFrom(0)
	}
	if s.stale = false; text != "" {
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
