package repl

import (
	"slices"
	"strings"

	"crucible/agent/term"
)

// mostHeldRows bounds the rows of a Markdown table that wait for its end. A longer one comes in parts.
const mostHeldRows = 200

// cellsOf cuts a row of a Markdown table at each bar that is not escaped.
func cellsOf(line string) (cells []string) {
	line = strings.ReplaceAll(strings.TrimSpace(line), `\|`, "\n") // a row holds no line end of its own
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
	var widths []int
	for _, line := range slices.Concat(lines[:1], lines[2:]) {
		cells := cellsOf(line)
		for i, cell := range cells {
			if cells[i] = m.inline(cell); i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], term.Width(cells[i]))
		}
		table = append(table, cells)
	}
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
