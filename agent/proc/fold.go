package proc

import (
	"bytes"
	"fmt"
	"slices"
)

const (
	minFolded     = 5    // repeats in a row; fewer are kept as they are
	maxFoldedLine = 2000 // a longer line is never folded
)

// A folder keeps the two ends of a stream. It replaces a run of lines that only repeat the last
// few by a note, so that the one line that differs is not pushed out of view.
type folder struct {
	head, tail []byte
	size       int64 // of the folded stream

	partial []byte    // the line that has not ended yet
	recent  [4][]byte // the latest lines that were kept, the newest first
	held    []byte    // the start of the current run of repeats
	repeats int64
	mixed   bool // the run repeats more than the newest line
}

func (f *folder) write(data []byte) {
	for piece := range bytes.Lines(data) {
		f.partial = append(f.partial, piece...)
		if piece[len(piece)-1] == '\n' || len(f.partial) > maxFoldedLine {
			f.endLine()
		}
	}
}

func (f *folder) endLine() {
	line := f.partial
	f.partial = f.partial[:0]
	i := slices.IndexFunc(f.recent[:], func(old []byte) bool { return bytes.Equal(old, line) })
	if i >= 0 && len(line) <= maxFoldedLine {
		f.mixed = f.mixed || i > 0
		if f.repeats++; f.repeats < minFolded {
			f.held = append(f.held, line...)
		}
		return
	}
	f.endRun()
	f.keep(line)
	f.partial = f.recent[3][:0]
	f.recent = [4][]byte{line, f.recent[0], f.recent[1], f.recent[2]}
}

func (f *folder) endRun() {
	switch {
	case f.repeats == 0:
		return
	case f.repeats < minFolded:
		f.keep(f.held)
	case f.mixed:
		f.keep(fmt.Appendf(nil, "[%d more lines that repeat those above]\n", f.repeats))
	default:
		f.keep(fmt.Appendf(nil, "[the line above is repeated %d more times]\n", f.repeats))
	}
	f.held, f.repeats, f.mixed = f.held[:0], 0, false
}

func (f *folder) keep(data []byte) {
	f.size += int64(len(data))
	room := min(headSize-len(f.head), len(data))
	f.head = append(f.head, data[:room]...)
	f.tail = keepEnd(f.tail, data[room:], tailSize)
}

// finish returns what was kept, and whether something is missing after its first headSize bytes.
// It works on a copy, so that the stream can go on.
func (f folder) finish() (kept []byte, gap bool) {
	f.head, f.tail = slices.Clone(f.head), slices.Clone(f.tail)
	f.endRun()
	f.keep(f.partial)
	kept = slices.Concat(f.head, f.tail)
	return kept, f.size > int64(len(kept))
}
