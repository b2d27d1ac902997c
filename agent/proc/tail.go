package proc

import (
	"slices"
	"strings"
)

const (
	tailKept  = 8 << 10
	tailShown = 600
)

// A Tail keeps the end of a child's output, for a message that says why it failed.
type Tail []byte

func (t *Tail) Write(data []byte) (int, error) {
	*t = append(*t, data...)
	*t = slices.Delete(*t, 0, max(0, len(*t)-tailKept))
	return len(data), nil
}

// String returns one short line. It leaves out the frames of a stack trace, which would push the
// cause out of view.
func (t Tail) String() string {
	var words []string
	for line := range strings.Lines(string(t)) {
		if !strings.HasPrefix(strings.TrimSpace(line), "at ") {
			words = append(words, strings.Fields(line)...)
		}
	}
	text := strings.Join(words, " ")
	return strings.ToValidUTF8(text[max(0, len(text)-tailShown):], "")
}
