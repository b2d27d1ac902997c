package repl

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"crucible/agent/term"
)

const pickerRows = 10

// readLine reads one field, and reports false on Esc, Ctrl+C or the end of ctx.
// The field starts with the suggestion, if there is one, which a letter, a digit or a paste replaces.
func (r *repl) readLine(ctx context.Context, label, suggestion string, editor *term.Editor) (string, bool) {
	if suggestion != "" {
		editor.SetText(suggestion)
	}
	view := func() term.Block {
		width, height := r.room()
		block := editor.View(term.Bold.Paint(label), width, min(height, tallestPrompt))
		if r.cancelWork != nil {
			block.Rows = append(block.Rows, r.footerRows(r.agent.Status(), true, width)...)
		}
		return block
	}
	isAlphanumeric := func(c rune) bool { return unicode.In(c, unicode.Letter, unicode.Digit) }
	for first := true; ; first = false {
		key, ok := r.nextKey(view, ctx.Done())
		if first && suggestion != "" && (key.Name == "paste" || strings.ContainsFunc(key.Text, isAlphanumeric)) {
			editor.SetText("")
		}
		switch {
		case !ok, key.Cancels(), key.Name == "ctrl+d" && editor.Text() == "":
			return "", false
		case !editor.Handle(key) && key.Name == "enter":
			text := strings.TrimSpace(editor.Text())
			shown := term.Clip(term.Clean(text), echoedCells)
			if editor.Hidden {
				shown = strings.Repeat("•", min(8, len(text)))
			}
			r.say(term.Bold.Paint(label) + shown)
			return text, true
		}
	}
}

// An item is one line of a picker, in plain text.
type item struct {
	id, label, detail string
	disabled          bool // detail says why
}

// A picker is a list that typing narrows down.
type picker struct {
	title    string
	items    []item
	filter   term.Editor
	matches  []item
	selected int // an index into matches
}

// pick returns the id of the item that the user chose, or "" on Esc.
func (r *repl) pick(p *picker) string {
	if p.narrow(); r.tty.Mode == term.Dumb {
		r.tell("%s: type to filter, Up and Down to move, Enter to choose.", p.title)
		for _, it := range p.items[:min(len(p.items), 2*pickerRows)] {
			r.say("  " + it.row(0))
		}
	}
	for {
		key, ok := r.nextKey(func() term.Block { return r.pickerView(p) }, nil)
		switch before := p.filter.Text(); {
		case !ok, key.Cancels():
			return ""
		case listSteps(key) != 0:
			p.selected = max(0, min(len(p.matches)-1, p.selected+listSteps(key)))
		case key.Name != "enter":
			if p.filter.Handle(key); p.filter.Text() != before {
				p.selected = 0
				p.narrow()
			}
		case len(p.matches) > 0 && !p.matches[p.selected].disabled:
			return p.matches[p.selected].id
		}
	}
}

// listSteps says how far a key moves in a list.
func listSteps(key term.Key) int {
	return map[string]int{"up": -1, "ctrl+p": -1, "down": 1, "ctrl+n": 1, "pgup": -pickerRows, "pgdn": pickerRows}[key.Name]
}

// narrow keeps the items whose label holds every word of the filter. One that equals it,
// or has it as its number, comes first.
func (p *picker) narrow() {
	query := strings.ToLower(strings.TrimSpace(p.filter.Text()))
	words := strings.Fields(query)
	p.matches = nil
	for _, it := range p.items {
		label := strings.ToLower(it.label)
		if query != "" && (label == query || strings.HasPrefix(label, query+". ")) {
			p.matches = slices.Insert(p.matches, 0, it)
		} else if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(label, word) }) {
			p.matches = append(p.matches, it)
		}
	}
}

func (r *repl) pickerView(p *picker) term.Block {
	width, height := r.room()
	block := p.filter.View(term.Bold.Paint(p.title+": "), width, 1)
	rows := max(1, min(pickerRows, height-2))
	first := max(0, min(p.selected-rows/2, len(p.matches)-rows))
	labelWidth := 0
	for _, it := range p.matches {
		labelWidth = max(labelWidth, min(width*3/5, term.Width(it.label)))
	}
	for i, it := range p.matches[first:min(len(p.matches), first+rows)] {
		row := "  " + it.row(labelWidth)
		if first+i == p.selected {
			row = term.Cyan.Paint("› ") + term.Bold.Paint(it.row(labelWidth))
			block.Plain += " (" + oneLine(it.label) + ")"
		}
		block.Rows = append(block.Rows, row)
	}
	position := r.t("no match")
	if len(p.matches) > 0 {
		position = r.t("%d of %d", p.selected+1, len(p.matches))
	}
	block.Rows = append(block.Rows, fitFields(width, dim(0, position),
		dim(3, r.t("type to filter")), dim(4, r.t("↑↓ move")), dim(1, r.t("Enter chooses")), dim(2, r.t("Esc leaves"))))
	return block
}

func (it item) row(labelWidth int) string {
	label := oneLine(it.label)
	if it.detail == "" {
		return label
	}
	if label = pad(label, labelWidth); it.disabled {
		label = term.Dim.Paint(label)
	}
	return label + "  " + term.Dim.Paint(oneLine(it.detail))
}
