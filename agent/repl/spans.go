package repl

import (
	"strings"

	"crucible/agent/term"
)

// inline styles a whole piece of text that has no lines.
func (m *markdown) inline(text string) string {
	nested := markdown{keepTicks: m.keepTicks, held: text}
	return nested.spans(true)
}

// spans gives out the held text up to the first code, bold or italic span still open.
func (m *markdown) spans(ended bool) string {
	var out strings.Builder
	for m.held != "" {
		size := strings.IndexAny(m.held, "`*")
		if size < 0 {
			size = len(m.held)
		}
		shown := m.held[:size]
		if size == 0 {
			if shown, size = m.span(ended); size == 0 {
				break
			}
		}
		out.WriteString(shown)
		m.afterWord = !strings.ContainsRune(" \t([\"", rune(m.held[size-1]))
		m.held = m.held[size:]
	}
	return out.String()
}

// span reads the span that the held text starts with. A mark that opens none is
// shown as it is. The size is zero while that cannot be told.
func (m *markdown) span(ended bool) (shown string, size int) {
	rest := strings.TrimLeft(m.held, m.held[:1])
	mark := m.held[:len(m.held)-len(rest)]
	code := mark[0] == '`'
	hold := longestHold
	if code {
		hold = longestCode
	}
	if len(mark) >= longestHold || !code && rest != "" && (m.afterWord || strings.ContainsRune(" /.", rune(rest[0]))) {
		return mark, len(mark) // a rule, a product or a glob
	}
	inside, _, closed := strings.Cut(rest[:min(len(rest), hold)], mark)
	switch {
	case !closed && !ended && len(rest) < hold:
		return "", 0
	case !closed, !code && strings.HasSuffix(inside, " "):
		return mark, len(mark)
	case code && m.keepTicks:
		shown = mark + unbroken(inside) + mark
	case code:
		shown = term.Cyan.Paint(unbroken(inside))
	default:
		style := term.Bold
		if len(mark) == 1 {
			style = term.Italic
		}
		shown = style.Paint(m.inline(inside))
	}
	return shown, len(inside) + 2*len(mark)
}
