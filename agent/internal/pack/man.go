package main

import (
	"fmt"
	"slices"
	"strings"
)

// A row is a heading, or a name with its help, on a page of --help.
type row struct{ name, help string }

// helpColumn is where --help starts its second column.
const helpColumn = 29

// readHelp undoes the layout of a page of --help. A row without a name is a heading or prose.
func readHelp(page string) (rows []row) {
	for line := range strings.Lines(page) {
		text := strings.TrimSpace(line)
		switch last := len(rows) - 1; {
		case text == "":
		case line[0] != ' ':
			rows = append(rows, row{help: text})
		case strings.HasPrefix(line, strings.Repeat(" ", helpColumn)):
			rows[last].help = strings.TrimSpace(rows[last].help + " " + text)
		default:
			name, help, _ := strings.Cut(text, "  ")
			rows = append(rows, row{name, strings.TrimSpace(help)})
		}
	}
	return rows
}

// manPage lays the binary's help out in roff. Each subcommand is followed by the flags that only it takes.
func manPage(crucible func(args ...string) string) string {
	var page strings.Builder
	fmt.Fprintf(&page, ".TH CRUCIBLE 1 \"\" \"crucible %s\"\n", strings.TrimSpace(crucible("--version")))
	page.WriteString(".SH NAME\ncrucible \\- a coding agent for the terminal\n")
	rows := readHelp(crucible("--help"))
	for _, r := range rows[min(1, len(rows)):] { // the first line says what NAME does
		if heading, rest, found := strings.Cut(r.help, ":"); r.name == "" && found {
			page.WriteString(".SH " + strings.ToUpper(heading) + "\n")
			r.help = strings.TrimSpace(rest)
		}
		page.WriteString(r.roff())
		if words := subcommandWords(r.name); len(words) > 0 {
			page.WriteString(".RS\n")
			for _, own := range readHelp(crucible(append(words, "--help")...)) {
				if strings.HasPrefix(own.name, "-") && !slices.Contains(rows, own) {
					page.WriteString(own.roff())
				}
			}
			page.WriteString(".RE\n")
		}
	}
	page.WriteString(".SH EXIT STATUS\n0 on success, and 1 on any failure.\n")
	return strings.ReplaceAll(page.String(), ".RS\n.RE\n", "")
}

// subcommandWords returns "sessions", "delete" for the row "crucible sessions delete ID".
func subcommandWords(name string) (words []string) {
	rest, isUsage := strings.CutPrefix(name, "crucible ")
	for word := range strings.FieldsSeq(rest) {
		if !isUsage || word[0] < 'a' || word[0] > 'z' {
			break
		}
		words = append(words, word)
	}
	return words
}

func (r row) roff() (text string) {
	escape := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "~", `\(ti`).Replace
	if r.name != "" {
		text = ".TP\n.B " + escape(r.name) + "\n"
	}
	if r.help != "" {
		text += `\&` + escape(r.help) + "\n"
	}
	return text
}
