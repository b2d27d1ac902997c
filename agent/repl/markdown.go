package repl

import (
	"strings"

	"crucible/agent/term"
)

// longestHold is how many bytes may wait for the end of a span or an escape sequence.
const longestHold = 400

// markdown styles a reply as it streams. What it has given out never changes, so
// it holds text back while its meaning is open, and the result does not depend on
// how the reply was cut into pieces. Code blocks come out as they are.
type markdown struct {
	keepTicks bool // there is no colour to mark code with

	raw       string // from an escape sequence that may be incomplete
	held      string // the part of this line not yet given out
	inLine    bool   // this line's start has been read
	heading   bool
	afterWord bool   // a * here cannot open a span
	fence     string // what opened the code block we are in
	started   bool   // some text has been given out
	newlines  int    // owed before the next text, so that blank lines at either end are dropped
}

// write takes the next piece, and returns what can be shown now.
func (m *markdown) write(piece string) string {
	text := m.raw + piece
	lastLine := strings.LastIndexByte(text, '\n') + 1
	m.raw = ""
	if i := strings.IndexByte(text[lastLine:], 0x1b); i >= 0 && len(text)-lastLine-i < longestHold {
		text, m.raw = text[:lastLine+i], text[lastLine+i:]
	}
	var out strings.Builder
	for line := range strings.Lines(term.Clean(text)) {
		line, ended := strings.CutSuffix(line, "\n")
		m.held += line
		if styled := m.advance(ended); styled != "" {
			out.WriteString(strings.Repeat("\n", m.newlines) + styled)
			m.started, m.newlines = true, 0
		}
		if ended {
			if m.started {
				m.newlines++
			}
			m.inLine, m.heading, m.afterWord = false, false, false
		}
	}
	return out.String()
}

// end returns all that was held back, and makes ready for another reply.
func (m *markdown) end() string {
	rest := m.write("\n")
	*m = markdown{keepTicks: m.keepTicks}
	return rest
}

func (m *markdown) advance(ended bool) string {
	out := ""
	if !m.inLine {
		text := strings.TrimLeft(m.held, " \t")
		fenced := strings.HasPrefix(text, "```") || strings.HasPrefix(text, "~~~")
		if undecided := fenced || strings.Trim(text, "#*-+>`~") == ""; undecided && !ended {
			return ""
		}
		if fenced && m.toggleFence(strings.TrimSpace(text)) {
			out, m.held = term.Dim.Paint(m.held), ""
		} else if m.fence == "" {
			out = m.lineStart(text)
		}
		m.inLine = true
	}
	if m.fence != "" {
		out, m.held = out+m.held, ""
		return out
	}
	if m.heading {
		return out + term.Bold.Paint(m.spans(ended))
	}
	return out + m.spans(ended)
}

// toggleFence reports whether the line opens or closes a code block.
func (m *markdown) toggleFence(line string) bool {
	info := strings.TrimLeft(line, line[:1])
	switch {
	case m.fence == "" && !strings.Contains(info, "`"):
		m.fence = line[:len(line)-len(info)]
	case m.fence != "" && info == "" && strings.HasPrefix(line, m.fence):
		m.fence = ""
	default:
		return false
	}
	return true
}

// lineStart takes a heading's, an item's or a quote's mark off the line.
func (m *markdown) lineStart(text string) (shown string) {
	indent := m.held[:len(m.held)-len(text)]
	mark, rest, found := strings.Cut(text, " ")
	switch {
	case !found:
		return ""
	case mark == "-" || mark == "*":
		shown = indent + "• "
	case mark == ">":
		shown = indent + term.Dim.Paint("│ ")
	case strings.Trim(mark, "#") == "" && indent == "":
		m.heading = true
	default:
		return ""
	}
	m.held = rest
	return shown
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
	if !code && rest != "" && (m.afterWord || strings.ContainsRune(" /.", rune(rest[0]))) {
		return mark, len(mark) // a product or a glob
	}
	inside, _, closed := strings.Cut(rest[:min(len(rest), longestHold)], mark)
	switch {
	case !closed && !ended && len(rest) < longestHold:
		return "", 0
	case !closed, !code && strings.HasSuffix(inside, " "):
		return mark, len(mark)
	case code && m.keepTicks:
		shown = mark + inside + mark
	case code:
		shown = term.Cyan.Paint(inside)
	default:
		nested := markdown{keepTicks: m.keepTicks, held: inside}
		style := term.Bold
		if len(mark) == 1 {
			style = term.Italic
		}
		shown = style.Paint(nested.spans(true))
	}
	return shown, len(inside) + 2*len(mark)
}
