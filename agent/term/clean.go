// Package term drives a terminal in line mode: it decodes keys, measures text,
// edits a prompt, and keeps a small live block under the terminal's own
// scrollback. It knows nothing about the agent.
//
// Text from a model, a file or a command must pass through [Clean] or [Visible]
// before it is styled or printed.
package term

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const esc = 0x1b

// Clean returns s as valid UTF-8 without escape sequences, and without control
// characters other than newline and tab.
func Clean(s string) string {
	var out strings.Builder
	out.Grow(len(s))
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == esc:
			size, _ = sequenceLength(s)
		case r == '\n' || r == '\t' || !unicode.IsControl(r):
			out.WriteRune(r)
		}
		s = s[size:]
	}
	return out.String()
}

// Visible returns s on one line with nothing hidden: control characters (newline
// and tab too), invisible formatting such as bidi overrides, and invalid bytes
// are written as escapes.
func Visible(s string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == '\n':
			out.WriteString(`\n`)
		case r == '\r':
			out.WriteString(`\r`)
		case r == '\t':
			out.WriteString(`\t`)
		case size == 1 && (r == utf8.RuneError || unicode.IsControl(r)):
			fmt.Fprintf(&out, `\x%02x`, s[0])
		case !unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp):
			out.WriteRune(r)
		case r > 0xffff:
			fmt.Fprintf(&out, `\U%08x`, r)
		default:
			fmt.Fprintf(&out, `\u%04x`, r)
		}
		s = s[size:]
	}
	return out.String()
}

// sequenceLength measures the escape sequence at the start of s. A malformed one
// ends before the first byte that cannot belong to it, so that it never swallows
// more than its own line. whole is false when s ends inside the sequence.
func sequenceLength(s string) (n int, whole bool) {
	if len(s) < 2 {
		return len(s), false
	}
	n = 1
	lastMiddle := byte('/')
	switch s[1] {
	case ']', 'P', 'X', '^', '_':
		return stringSequenceLength(s)
	case '[':
		n, lastMiddle = 2, '?'
	}
	for n < len(s) && s[n] >= ' ' && s[n] <= lastMiddle {
		n++
	}
	if n == len(s) {
		return n, false
	}
	if s[n] > lastMiddle && s[n] <= '~' {
		n++
	}
	return n, true
}

// stringSequenceLength measures a sequence that carries text, such as a window title.
func stringSequenceLength(s string) (n int, whole bool) {
	end := strings.IndexAny(s[2:], "\a\x1b\n") + 2
	switch {
	case end < 2 || s[end:] == "\x1b":
		return len(s), false
	case s[end] == '\a':
		return end + 1, true
	case strings.HasPrefix(s[end:], "\x1b\\"):
		return end + 2, true
	}
	return end, true
}
