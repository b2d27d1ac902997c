package repl

import (
	"fmt"
	"strings"

	"crucible/agent"
	"crucible/agent/term"
)

func (r *repl) plan(task string) {
	if task == "off" {
		r.agent.SetPlan(false)
		r.tell("Plan mode is off.")
		return
	}
	r.agent.SetPlan(true)
	r.tell("Plan mode: the model reads, and writes only .crucible/plan.md. /go runs it.")
	if task != "" {
		r.send(task)
	}
}

const commentForModel = "\nOn line %d (%s): %s"

// A planReview is the plan with the user's comments on its lines.
type planReview struct {
	lines    []string
	comments []string // by line
	at       int
	editor   *term.Editor // set while a comment is being written
}

// review is /go.
func (r *repl) review(note string) {
	plan, err := r.agent.PlanText()
	switch {
	case r.failed(err):
		return
	case strings.TrimSpace(plan) == "" && r.agent.Status().Turns == 0:
		r.remark("There is no plan yet. Start with /plan.")
		return
	case strings.TrimSpace(plan) == "":
		r.runPlan("", note, nil)
		return
	}
	lines := strings.Split(strings.TrimRight(strings.ReplaceAll(plan, "\r\n", "\n"), "\n"), "\n")
	v := &planReview{lines: lines, comments: make([]string, len(lines))}
	if r.tty.Mode == term.Dumb {
		r.sayEach("", "", plan)
		r.tell("Keys: j and k move, c comments, a approves, s sends the comments back, Esc leaves.")
	}
	for {
		key, ok := r.nextKey(func() term.Block { return r.reviewView(v) }, nil)
		switch {
		case ok && v.editor != nil:
			v.editComment(key)
		case !ok, key.Cancels():
			r.remark("Left the review; nothing was run.")
			return
		case key.Name == "paste":
		case key.Text == "a":
			r.runPlan(plan, note, v.written())
			return
		case key.Text == "s" && len(v.written()) == 0:
			r.remark("There is no comment to send yet: c writes one.")
		case key.Text == "s":
			r.revisePlan(v.written())
			return
		case key.Text == "c":
			v.editor = new(term.Editor)
			v.editor.SetText(v.comments[v.at])
		default:
			v.at = max(0, min(len(lines)-1, v.at+listSteps(key)+map[string]int{"j": 1, "k": -1}[key.Text]))
		}
	}
}

// runPlan sends the approval. Comments that were written but not sent back go with it.
func (r *repl) runPlan(plan, note string, comments []agent.Comment) {
	for _, c := range comments {
		note += fmt.Sprintf(commentForModel, c.Line, c.Quote, c.Text)
	}
	r.agent.SetPlan(false)
	r.remark("Plan approved.")
	r.turn(agent.Prompt{Text: agent.ApprovePlan(plan, strings.TrimSpace(note))})
}

func (r *repl) revisePlan(comments []agent.Comment) {
	for _, c := range comments {
		r.detail("line %d: %s", c.Line, c.Text)
	}
	r.agent.SetPlan(true)
	r.remark("Sent back for revision.")
	r.turn(agent.Prompt{Text: agent.RevisePlan(comments)})
}

func (v *planReview) editComment(key term.Key) {
	switch {
	case key.Cancels():
		v.editor = nil
	case !v.editor.Handle(key) && key.Name == "enter":
		v.comments[v.at], v.editor = strings.TrimSpace(v.editor.Text()), nil
	}
}

func (v *planReview) written() (comments []agent.Comment) {
	for i, text := range v.comments {
		if text != "" {
			comments = append(comments, agent.Comment{Line: i + 1, Quote: v.lines[i], Text: text})
		}
	}
	return comments
}

// reviewView shows the rows around the current line, between a title and the keys.
func (r *repl) reviewView(v *planReview) term.Block {
	width, height := r.room()
	title := term.Bold.Paint(r.t("Plan review, line %d of %d", v.at+1, len(v.lines)))
	block := term.Block{Rows: []string{title}, Col: term.Width(title), Plain: fmt.Sprintf("%d: %s", v.at+1, oneLine(v.lines[v.at]))}
	keys := []field{dim(4, r.t("j/k move")), dim(1, r.t("c comment")), dim(0, r.t("a approve")), dim(2, r.t("s send back")), dim(3, r.t("Esc leave"))}
	if v.editor != nil {
		block = v.editor.View(term.Bold.Paint(r.t("Comment on line %d: ", v.at+1)), width, 3)
		keys = []field{dim(0, r.t("Enter keeps it")), dim(1, r.t("Esc drops it"))}
	}
	room := max(1, height-len(block.Rows)-1)
	var rows []string
	selected := 0
	for i := max(0, v.at-room); i < min(len(v.lines), v.at+room); i++ {
		if i == v.at {
			selected = len(rows)
		}
		rows = append(rows, v.rowsOf(i, width)...)
	}
	first := max(0, min(selected-room/3, len(rows)-room))
	block.Rows = append(append(block.Rows, rows[first:min(len(rows), first+room)]...), fitFields(width, keys...))
	return block
}

func (v *planReview) rowsOf(i, width int) (rows []string) {
	const blank = "      "
	margin, style := term.Dim.Paint(fmt.Sprintf("  %3d ", i+1)), term.Style("")
	if i == v.at {
		margin, style = term.Cyan.Paint(fmt.Sprintf("› %3d ", i+1)), term.Bold
	}
	width = max(1, width-len(blank))
	add := func(style term.Style, text string) {
		for _, row := range term.WrapAll(fold(text, width, ""), width) {
			rows, margin = append(rows, margin+style.Paint(row)), blank
		}
	}
	add(style, term.Visible(expandTabs(v.lines[i])))
	if comment := v.comments[i]; comment != "" {
		add(term.Magenta, "└ "+oneLine(comment))
	}
	return rows
}
