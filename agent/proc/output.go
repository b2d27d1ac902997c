package proc

import (
	"fmt"
	"os"
	"strings"

	"crucible/agent/term"
)

const (
	headSize  = 8_000
	tailSize  = 22_000
	spillSize = headSize + 16<<20
)

// An output keeps the start and the end of a stream in memory. Once something falls between the
// two, the stream also goes to a file, up to spillSize.
type output struct {
	scratch    *Scratch
	head, tail []byte
	total      int64
	closed     bool

	spill   *os.File
	spilled int64
}

func (o *output) write(data []byte) {
	const kept = headSize + tailSize
	if o.total <= kept && o.total+int64(len(data)) > kept && o.scratch != nil {
		o.spill = o.scratch.create()
		o.save(o.head)
		o.save(o.tail)
	}
	o.save(data)
	o.total += int64(len(data))

	room := min(headSize-len(o.head), len(data))
	o.head = append(o.head, data[:room]...)
	data = data[max(room, len(data)-tailSize):]
	if len(o.tail)+len(data) > 2*tailSize {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)+len(data)-tailSize:]...)
	}
	o.tail = append(o.tail, data...)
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

func (o *output) text() string {
	left := o.total - headSize - tailSize
	if left <= 0 {
		return plain(string(o.head) + string(o.tail))
	}
	where := "to see them, send the output to a file"
	switch {
	case o.spill == nil || !o.scratch.holds(o.spill.Name()):
	case o.spilled == o.total:
		where = "the whole output is in " + o.spill.Name()
	default:
		where = fmt.Sprintf("the first %d bytes of the output are in %s", o.spilled, o.spill.Name())
	}
	tail := o.tail[len(o.tail)-tailSize:]
	return fmt.Sprintf("%s\n[output cut: %d bytes left out here; %s]\n%s", plain(string(o.head)), left, where, plain(string(tail)))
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
