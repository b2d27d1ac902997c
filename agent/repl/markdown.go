package repl

import (
	"regexp"
	"slices"
	"strings"

	"crucible/agent/term"
)

// How many bytes may wait for their meaning to be known.
const (
	longestHold = 400  // a line's first marks, a word, an emphasis or an escape sequence
	longestCode = 4000 // a code span or a table's row

	mostHeldRows = 200 // of a table that waits for its end; a longer one comes in parts
)

// markdown styles and wraps a reply as it streams. What it has given out never changes, so
// it holds text back while its meaning is open, and the result does not depend on
// how the reply was cut into pieces. Code and commands come out as they are.
type markdown struct {
	keepTicks bool // there is no colour to mark code with
	width     int  // zero leaves the wrapping to the terminal

	raw       string     // from an escape sequence that may be incomplete
	held      string     // the part of this line not yet styled
	read      bool       // the line's start has been read
	isCode    bool       // the line comes out as it is
	style     term.Style // of the whole line
	wrap      wrapper
	afterWord bool     // a * here cannot open a span
	fence     string   // what opened the code block we are in
	table     []string // lines that start with a bar, and wait for the table's end
	started   bool     // some text has been given out
	newlines  int      // owed before the next text, so that blank lines at either end are dropped
	out       []byte
}

// write takes the next piece, and returns what can be printed now.
func (m *markdown) write(piece string) string {
	text := m.raw + piece
	lastLine := strings.LastIndexByte(text, '\n') + 1
	m.raw, m.out = "", m.out[:0]
	if i := strings.IndexByte(text[lastLine:], 0x1b); i >= 0 && len(text)-lastLine-i < longestHold {
		text, m.raw = text[:lastLine+i], text[lastLine+i:]
	}
	for line := range strings.Lines(term.Clean(text)) {
		line, ended := strings.CutSuffix(line, "\n")
		m.held += line
		if !m.read && !m.readStart(ended) {
			continue
		}
		if m.isCode {
			m.emit(m.held)
			m.held = ""
		} else {
			m.emit(m.wrap.write(m.style.Paint(m.spans(ended))))
		}
		if ended {
			m.emit(m.wrap.place())
			m.endLine()
		}
	}
	return string(m.out)
}

func (m *markdown) emit(styled string) {
	if styled != "" || m.wrap.word != "" {
		m.out = append(append(m.out, strings.Repeat("\n", m.newlines)...), styled...)
		m.started, m.newlines = true, 0
	}
}

func (m *markdown) endLine() {
	if m.started {
		m.newlines++
	}
	m.read, m.afterWord, m.style = false, false, ""
}

// readStart finds out what kind of line this is. It reports false while that is open, and for a table's row.
func (m *markdown) readStart(ended bool) bool {
	text := strings.TrimLeft(m.held, " \t")
	if m.fence == "" && strings.HasPrefix(text, "|") && len(m.held) < longestCode {
		if ended {
			m.table, m.held = append(m.table, m.held), ""
		}
		if rows := m.table; len(rows) == mostHeldRows {
			if m.endTable(); isRule(rows[1]) {
				m.table = rows[:2] // the next part has the same heading
			}
		}
		return false
	}
	fenced := strings.HasPrefix(text, "```") || strings.HasPrefix(text, "~~~")
	if undecided := fenced || strings.Trim(text, "#*-+>`~$.)0123456789") == ""; undecided && !ended && len(m.held) < longestHold {
		return false
	}
	m.endTable()
	m.read, m.isCode, m.wrap = true, true, wrapper{width: m.width}
	if fenced && m.toggleFence(strings.TrimSpace(text)) {
		m.held = term.Dim.Paint(m.held)
	} else if m.fence == "" {
		m.takeMark(text)
	}
	return true
}

// endTable gives out the held rows. Without a rule under the first, they are no table.
func (m *markdown) endTable() {
	lines := m.table
	if m.table = nil; len(lines) > 1 && isRule(lines[1]) {
		lines = m.drawTable(lines)
	}
	for _, line := range lines {
		m.emit(line)
		m.endLine()
	}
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

// takeMark takes a heading's, an item's or a quote's mark off the line, which is text after its indent.
func (m *markdown) takeMark(text string) {
	indent := m.held[:len(m.held)-len(text)]
	mark, rest, found := strings.Cut(text, " ")
	number := strings.TrimRight(mark, ".)")
	shown := indent
	switch {
	case found && (mark == "-" || mark == "*" || mark == "+"):
		shown += "• "
	case found && number != "" && len(mark) == len(number)+1 && strings.Trim(number, "0123456789") == "":
		shown += mark + " "
	case found && mark == ">":
		shown += term.Dim.Paint("│ ")
		m.wrap.indent = shown
	case found && strings.Trim(mark, "#") == "" && indent == "":
		m.style = term.Bold
	case found && mark == "$", len(expandTabs(indent)) >= 4: // a command, or indented code
		return
	default:
		rest = text
	}
	if m.wrap.used = term.Width(expandTabs(shown)); m.wrap.indent == "" {
		m.wrap.indent = strings.Repeat(" ", min(m.wrap.used, m.width/2))
	}
	if m.isCode, m.held = false, rest; text != "" {
		m.emit(shown)
	}
}

// inline styles the spans of a whole piece of text.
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
		m.afterWord = !strings.ContainsRune(" \t\n([\"", rune(m.held[size-1]))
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
	case len(mark) == 1:
		shown = term.Italic.Paint(m.inline(inside))
	default:
		shown = term.Bold.Paint(m.inline(inside))
	}
	return shown, len(inside) + 2*len(mark)
}

// cellsOf cuts a row of a Markdown table at each bar that is neither escaped nor in a code span.
func cellsOf(line string) (cells []string) {
	line = strings.ReplaceAll(strings.TrimSpace(line), `\|`, "\n") // a row holds no line end of its own
	line = regexp.MustCompile("`[^`]*`").ReplaceAllStringFunc(line, strings.NewReplacer("|", "\n").Replace)
	for cell := range strings.SplitSeq(strings.TrimSuffix(strings.TrimPrefix(line, "|"), "|"), "|") {
		cells = append(cells, strings.ReplaceAll(strings.TrimSpace(expandTabs(cell)), "\n", "|"))
	}
	return cells
}

// isRule reports whether line is the row of dashes under a table's heading.
func isRule(line string) bool {
	return strings.Contains(line, "-") && strings.Trim(line, "|-: \t") == ""
}

// drawTable lays out a heading, its rule and the rows: in columns if they fit, and else as a list.
func (m *markdown) drawTable(lines []string) (rows []string) {
	var table [][]string
	for _, line := range slices.Concat(lines[:1], lines[2:]) {
		table = append(table, cellsOf(line))
	}
	widths := measure(table, m.inline)
	var dashes []string
	for _, width := range widths {
		dashes = append(dashes, strings.Repeat("─", width))
	}
	rule := strings.Join(dashes, "  ")
	if m.width > 0 && term.Width(rule) > m.width && len(table) > 1 {
		return m.listRows(table[0], table[1:])
	}
	marks := append(cellsOf(lines[1]), make([]string, len(widths))...)
	for _, cells := range table {
		for i := range cells {
			cells[i] = align(cells[i], widths[i], marks[i])
		}
		rows = append(rows, strings.ReplaceAll(strings.TrimRight(strings.Join(cells, "  "), " "), fixedSpace, " "))
	}
	rows[0] = term.Bold.Paint(rows[0])
	return slices.Insert(rows, 1, term.Dim.Paint(rule))
}

// align pads a cell as the colons of its column's rule say.
func align(cell string, width int, rule string) string {
	before := 0
	if strings.HasSuffix(rule, ":") {
		if before = width - term.Width(cell); strings.HasPrefix(rule, ":") {
			before /= 2
		}
	}
	return pad(strings.Repeat(" ", before)+cell, width)
}

// listRows makes an item of each row, with a line for each cell.
func (m *markdown) listRows(heading []string, table [][]string) (rows []string) {
	for _, cells := range table {
		margin := "• "
		for i, cell := range cells {
			if cell == "" {
				continue
			}
			if i < len(heading) && heading[i] != "" {
				cell = term.Bold.Paint(heading[i]+":") + " " + cell
			}
			rows, margin = append(rows, fold(margin+cell, m.width, "    ")...), "  "
		}
	}
	return rows
}
