package proc

import (
	"fmt"
	"os"
	"strings"

	"crucible/agent/term"
)

const (
	headSize  = 3_500
	tailSize  = 8_000
	textSize  = 12_000 // the two ends, and the note between them
	spillSize = 16 << 20
)

// An output keeps a short stream whole. A longer one goes to a file, up to spillSize, while
// memory keeps its start and its end with repeated lines folded.
type output struct {
	scratch *Scratch
	short   []byte
	long    *folder // nil while the stream is short
	total   int64
	closed  bool

	spill   *os.File
	spilled int64
}

func (o *output) write(data []byte) {
	if o.total += int64(len(data)); o.long == nil && o.total > textSize {
		o.outgrow()
	}
	o.save(data)
	if o.long != nil {
		o.long.write(data)
	} else {
		o.short = append(o.short, data...)
	}
}

func (o *output) outgrow() {
	o.file()
	o.long = &folder{}
	o.long.write(o.short)
	o.short = nil
}

// file returns the path of the file that holds the stream, or "" if there is none.
func (o *output) file() string {
	if o.spill == nil && o.long == nil && o.scratch != nil {
		o.spill = o.scratch.create()
		if o.save(o.short); o.closed {
			o.close()
		}
	}
	if o.spill == nil || !o.scratch.holds(o.spill.Name()) {
		return ""
	}
	return o.spill.Name()
}

// save writes only while the file has no gap, so that it is always a true start of the stream.
func (o *output) save(data []byte) {
	data = data[:min(int64(len(data)), spillSize-o.spilled)]
	if o.spill == nil || len(data) == 0 {
		return
	}
	if !o.scratch.reserve(o.spill.Name(), len(data)) {
		o.spill.Close()
	}
	n, err := o.spill.Write(data)
	o.spilled += int64(n)
	if err != nil {
		o.spill.Close()
	}
}

func (o *output) close() {
	o.closed = true
	if o.spill != nil {
		o.spill.Close()
	}
}

// text returns at most textSize bytes.
func (o *output) text() string {
	if o.long == nil {
		if text := plain(string(o.short)); len(text) <= textSize {
			return text
		}
		o.outgrow() // each byte that is not UTF-8 has become three
	}
	where := "to see it all, send it to a file"
	switch file := o.file(); {
	case file != "" && o.spilled == o.total:
		where = "the whole output is in " + file
	case file != "":
		where = fmt.Sprintf("the first %d bytes of the output are in %s", o.spilled, file)
	}
	kept, gap := o.long.finish()
	text := plain(string(kept))
	if !gap && len(text) <= headSize+tailSize {
		return fmt.Sprintf("%s\n[output shortened from %d bytes; %s]", strings.TrimRight(text, "\n"), o.total, where)
	}
	head, tail := text, text
	if gap {
		head, tail = plain(string(kept[:headSize])), plain(string(kept[headSize:]))
	}
	head, tail = head[:min(len(head), headSize)], tail[max(len(tail)-tailSize, 0):]
	if i := strings.LastIndexByte(head, '\n'); i > headSize/2 {
		head = head[:i]
	}
	if i := strings.IndexByte(tail, '\n'); i < tailSize/2 && i+1 < len(tail) {
		tail = tail[i+1:]
	}
	return strings.ToValidUTF8(fmt.Sprintf("%s\n[output cut here, from %d bytes in all; %s]\n%s", head, o.total, where, tail), "")
}

// keepEnd appends data to buffer, and drops from the front what is not among the last size bytes.
// It lets the buffer grow to twice that, so that it seldom has to move anything.
func keepEnd(buffer, data []byte, size int) []byte {
	data = data[max(len(data)-size, 0):]
	if len(buffer)+len(data) > 2*size {
		buffer = append(buffer[:0], buffer[len(buffer)+len(data)-size:]...)
	}
	return append(buffer, data...)
}

// plain removes terminal codes, and keeps only the last state of a line that was redrawn.
func plain(raw string) string {
	lines := strings.Split(raw, "\n")
	for i, line := range lines {
		lines[i] = ""
		for state := range strings.SplitSeq(line, "\r") {
			if state = term.Clean(state); state != "" {
				lines[i] = state
			}
		}
	}
	return strings.Join(lines, "\n")
}
