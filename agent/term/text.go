// Package term drives a terminal in line mode: it decodes keys, measures text,
// edits a prompt, and keeps a small live block under the terminal's own
// scrollback. It knows nothing about the agent.
//
// Text from a model, a file or a command must pass through [Clean] or [Visible]
// before it is styled or printed.
package term

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const esc = 0x1b

// Clean returns s as valid UTF-8 without escape sequences, and without control
// characters other than newline and tab.
func Clean(s string) string { return Dumb.restyle(s) }

// Visible returns s on one line with nothing hidden: control characters (newline
// and tab too), invisible formatting such as bidi overrides, and invalid bytes
// are written as escapes.
func Visible(s string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case size == 1 && (r == utf8.RuneError || unicode.IsControl(r)) && r != '\n' && r != '\r' && r != '\t':
			fmt.Fprintf(&out, `\x%02x`, s[0])
		case unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp):
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			out.WriteRune(r)
		}
		s = s[size:]
	}
	return out.String()
}

// sequenceLength measures the escape sequence at the start of s. A malformed one
// ends before the first byte that cannot belong to it, so that it never swallows
// more than its own line. whole is false when s ends inside the sequence.
func sequenceLength(s string) (n int, whole bool) {
	n, lastMiddle := 1, byte('/')
	if len(s) > 1 && strings.IndexByte("]PX^_", s[1]) >= 0 {
		return stringSequenceLength(s)
	} else if strings.HasPrefix(s[1:], "[") {
		n, lastMiddle = 2, '?'
	}
	for n < len(s) && s[n] >= ' ' && s[n] <= lastMiddle {
		n++
	}
	if n < len(s) && s[n] > lastMiddle && s[n] <= '~' {
		return n + 1, true
	}
	return n, n < len(s)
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

// A Style is one text attribute. Colours come from the terminal's own palette,
// which its theme has already matched to a dark or a light background.
type Style string

// The attributes, then the colours.
const (
	Bold    Style = "\x1b[1m"
	Dim     Style = "\x1b[2m"
	Italic  Style = "\x1b[3m"
	Blink   Style = "\x1b[5m"
	Reverse Style = "\x1b[7m"
	Red     Style = "\x1b[31m"
	Green   Style = "\x1b[32m"
	Yellow  Style = "\x1b[33m"
	Magenta Style = "\x1b[35m"
	Cyan    Style = "\x1b[36m"
)

const reset = "\x1b[m"

// Paint returns text in this style. The text may itself hold painted parts.
// The empty style changes nothing.
func (s Style) Paint(text string) string {
	if text == "" || s == "" {
		return text
	}
	return string(s) + strings.ReplaceAll(text, reset, reset+string(s)) + reset
}

// restyle keeps those styles of text that the mode allows and cleans away every
// other control, so that a caller who forgot [Clean] still cannot drive the terminal.
func (m Mode) restyle(s string) string {
	var out strings.Builder
	out.Grow(len(s))
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == esc:
			if size, _ = sequenceLength(s); m.allows(Style(s[:size])) {
				out.WriteString(s[:size])
			}
		case r == '\n' || r == '\t' || !unicode.IsControl(r):
			out.WriteRune(r)
		}
		s = s[size:]
	}
	return out.String()
}

func (m Mode) allows(s Style) bool {
	switch s {
	case Red, Green, Yellow, Magenta, Cyan:
		return m == Colour
	case Bold, Dim, Italic, Blink, Reverse, reset:
		return m != Dumb
	}
	return false
}

const (
	joiner       = '\u200d'
	emojiVariant = '\ufe0f'
	tabStop      = 8
)

// Width returns the number of cells that s takes. Styles take none.
func Width(s string) int {
	total := 0
	for len(s) > 0 {
		size, cells := cluster(s)
		s, total = s[size:], total+cells
	}
	return total
}

// Clip cuts s to at most width cells, and marks a cut with an ellipsis.
func Clip(s string, width int) string {
	if _, rest := cut(s, width); rest == "" {
		return s
	}
	if width < 1 {
		return ""
	}
	head, _ := cut(s, width-1)
	if styleAfter(head) != "" {
		return head + "…" + reset
	}
	return head + "…"
}

// Wrap breaks one line into rows of at most width cells, at the same places as a
// terminal would. A style that spans a break is closed and opened again.
func Wrap(s string, width int) []string {
	var rows []string
	style := ""
	for {
		head, rest := cut(s, width)
		if head == "" && rest != "" { // a wide character in a one-cell row
			size, _ := cluster(rest)
			head, rest = rest[:size], rest[size:]
		}
		row := style + head
		if style = styleAfter(row); style != "" {
			row += reset
		}
		rows = append(rows, row)
		if s = rest; s == "" {
			return rows
		}
	}
}

// WrapAll wraps each of the lines.
func WrapAll(lines []string, width int) (rows []string) {
	for _, line := range lines {
		rows = append(rows, Wrap(line, width)...)
	}
	return rows
}

// cut splits s after as many whole characters as fit in width cells.
func cut(s string, width int) (head, rest string) {
	end, used := 0, 0
	for end < len(s) {
		size, cells := cluster(s[end:])
		if s[end] == '\t' { // a tab stops at the margin and never wraps
			cells = max(0, min(tabStop-used%tabStop, width-1-used))
		}
		if used += cells; used > width {
			break
		}
		end += size
	}
	return s[:end], s[end:]
}

// styleAfter returns the styles still open at the end of s.
func styleAfter(s string) string {
	if i := strings.LastIndex(s, reset); i >= 0 {
		s = s[i+len(reset):]
	}
	open := ""
	for i := strings.IndexByte(s, esc); i >= 0; i = strings.IndexByte(s, esc) {
		n, _ := sequenceLength(s[i:])
		open, s = open+s[i:i+n], s[i+n:]
	}
	return open
}

// cluster measures what a reader sees as the first character of s: a rune with
// its accents, a flag or a joined emoji. An escape sequence is a cluster of no width.
func cluster(s string) (size, cells int) {
	if s[0] == esc {
		size, _ = sequenceLength(s)
		return size, 0
	}
	last, size := utf8.DecodeRuneInString(s)
	cells = runeWidth(last)
	halfFlag := isFlagLetter(last)
	for size < len(s) && s[size] >= utf8.RuneSelf && s[0] != '\n' {
		r, n := utf8.DecodeRuneInString(s[size:])
		switch {
		case r == emojiVariant, halfFlag && isFlagLetter(r):
			cells = 2
		case runeWidth(r) == 0, cells == 2 && (last == joiner || isSkinTone(r)):
		default:
			return size, cells
		}
		last, size, halfFlag = r, size+n, false
	}
	return size, cells
}

func isFlagLetter(r rune) bool { return r >= 0x1f1e6 && r <= 0x1f1ff }
func isSkinTone(r rune) bool   { return r >= 0x1f3fb && r <= 0x1f3ff }

// isDisputed reports whether terminals disagree on the width of text that holds r.
func isDisputed(r rune) bool { return r == joiner || r == emojiVariant || isSkinTone(r) }

func runeWidth(r rune) int {
	switch {
	case r < 0x300:
		return 1
	case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf), r >= 0x1160 && r <= 0x11ff: // the last are Hangul vowels and finals
		return 0
	}
	if i, exact := slices.BinarySearch(wideRanges[:], r); exact || i%2 == 1 {
		return 2
	}
	return 1
}

// wideRanges holds the first and last rune of each range that Unicode's East Asian
// Width calls wide or full-width, with unassigned gaps closed.
var wideRanges = [...]rune{
	0x1100, 0x115f, 0x231a, 0x231b, 0x2329, 0x232a, 0x23e9, 0x23ec, 0x23f0, 0x23f0, 0x23f3, 0x23f3, 0x25fd, 0x25fe,
	0x2614, 0x2615, 0x2648, 0x2653, 0x267f, 0x267f, 0x2693, 0x2693, 0x26a1, 0x26a1, 0x26aa, 0x26ab, 0x26bd, 0x26be,
	0x26c4, 0x26c5, 0x26ce, 0x26ce, 0x26d4, 0x26d4, 0x26ea, 0x26ea, 0x26f2, 0x26f3, 0x26f5, 0x26f5, 0x26fa, 0x26fa,
	0x26fd, 0x26fd, 0x2705, 0x2705, 0x270a, 0x270b, 0x2728, 0x2728, 0x274c, 0x274c, 0x274e, 0x274e, 0x2753, 0x2755,
	0x2757, 0x2757, 0x2795, 0x2797, 0x27b0, 0x27b0, 0x27bf, 0x27bf, 0x2b1b, 0x2b1c, 0x2b50, 0x2b50, 0x2b55, 0x2b55,
	0x2e80, 0x303e, 0x3041, 0x3247, 0x3250, 0x4dbf, 0x4e00, 0xa4c6, 0xa960, 0xa97c, 0xac00, 0xd7a3, 0xf900, 0xfaff,
	0xfe10, 0xfe19, 0xfe30, 0xfe6b, 0xff01, 0xff60, 0xffe0, 0xffe6, 0x16fe0, 0x1b2fb, 0x1f004, 0x1f004, 0x1f0cf, 0x1f0cf,
	0x1f18e, 0x1f18e, 0x1f191, 0x1f19a, 0x1f200, 0x1f320, 0x1f32d, 0x1f335, 0x1f337, 0x1f37c, 0x1f37e, 0x1f393, 0x1f3a0, 0x1f3ca,
	0x1f3cf, 0x1f3d3, 0x1f3e0, 0x1f3f0, 0x1f3f4, 0x1f3f4, 0x1f3f8, 0x1f43e, 0x1f440, 0x1f440, 0x1f442, 0x1f4fc, 0x1f4ff, 0x1f53d,
	0x1f54b, 0x1f54e, 0x1f550, 0x1f567, 0x1f57a, 0x1f57a, 0x1f595, 0x1f596, 0x1f5a4, 0x1f5a4, 0x1f5fb, 0x1f64f, 0x1f680, 0x1f6c5,
	0x1f6cc, 0x1f6cc, 0x1f6d0, 0x1f6d2, 0x1f6d5, 0x1f6df, 0x1f6eb, 0x1f6ec, 0x1f6f4, 0x1f6fc, 0x1f7e0, 0x1f7f0, 0x1f90c, 0x1f93a,
	0x1f93c, 0x1f945, 0x1f947, 0x1f9ff, 0x1fa70, 0x1faff, 0x20000, 0x3fffd,
}
