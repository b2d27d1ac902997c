package term

import "strings"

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
func (m Mode) restyle(text string) string {
	var out strings.Builder
	for {
		start := strings.IndexByte(text, esc)
		if start < 0 {
			return out.String() + Clean(text)
		}
		out.WriteString(Clean(text[:start]))
		n, _ := sequenceLength(text[start:])
		if sequence := text[start : start+n]; m.allows(Style(sequence)) {
			out.WriteString(sequence)
		}
		text = text[start+n:]
	}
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
