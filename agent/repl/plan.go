package repl

import (
	"fmt"
	"strings"

	"crucible/agent"
	"crucible/agent/term"
)

func (r *repl) plan(task string) {
	if r.agent.SetPlan(task != "off"); task == "off" {
		r.tell("Plan mode is off.")
		return
	}
	r.tell("Plan mode: the model reads, and writes only .crucible/plan.md. /go runs it.")
	if task != "" {
		r.send(task)
	}
}

const commentForModel = "\nOn line %d (%s): %s"

// A planReview is the plan with the user's comments on its lines.
type planReview struct {
	lines      []string
	comments   []string // by line
	at         int
	typed      term.Editor // an answer, or a comment
	commenting bool        // c has made what is typed a comment, whatever it says
}

// review is /go.
func (r *repl) review(note string) {
	plan, err := r.agent.PlanText()
	answer, comments := "a", []agent.Comment(nil)
	switch {
	case r.failed(err):
		return
	case strings.TrimSpace(plan) != "":
		answer, comments = r.askAboutPlan(plan)
	case r.agent.Status().Turns == 0:
		r.remark("There is no plan yet. Start with /plan.")
		return
	}
	for _, c := range comments {
		r.detail("line %d: %s", c.Line, c.Text)
		note += fmt.Sprintf(commentForModel, c.Line, c.Quote, c.Text)
	}
	switch answer {
	case "a":
		r.agent.SetPlan(false)
		r.remark("Plan approved.")
		r.turn(agent.Prompt{Text: agent.ApprovePlan(strings.TrimSpace(plan), strings.TrimSpace(note))})
	case "s":
		r.agent.SetPlan(true)
		r.remark("Sent back for revision.")
		r.turn(agent.Prompt{Text: agent.RevisePlan(comments)})
	default:
		r.remark("Left the review; nothing was run.")
	}
}

// askAboutPlan returns a or s, or "" if the user left. These are lines, as at a question. Any other line is a comment.
func (r *repl) askAboutPlan(plan string) (answer string, comments []agent.Comment) {
	lines := strings.Split(strings.TrimRight(strings.ReplaceAll(plan, "\r\n", "\n"), "\n"), "\n")
	v := &planReview{lines: lines, comments: make([]string, len(lines))}
	if r.tty.Mode == term.Dumb {
		r.sayEach("", "", plan)
		r.tell("Keys: j and k move, c comments, Esc leaves. With Enter, a approves and s sends the comments back.")
	}
	for {
		key, ok := r.nextKey(func() term.Block { return r.reviewView(v) }, nil)
		line, untouched := strings.TrimSpace(v.typed.Text()), v.typed.Text() == "" && !v.commenting
		switch steps := listSteps(key) + map[string]int{"j": 1, "k": -1}[key.Text]; {
		case !ok, key.Cancels() && untouched:
			return "", v.written()
		case untouched && steps != 0:
			v.at = max(0, min(len(lines)-1, v.at+steps))
		case untouched && key.Text == "c":
			v.commenting = true
			v.typed.SetText(v.comments[v.at])
		case key.Cancels():
			v.typed, v.commenting = term.Editor{}, false
		case v.typed.Handle(key), key.Name != "enter", untouched:
		case v.commenting:
			v.comments[v.at], v.typed, v.commenting = line, term.Editor{}, false
		case line == "s" && v.written() == nil:
			v.typed.SetText("")
			r.remark("There is no comment to send yet: c writes one.")
		case line == "a", line == "s":
			return line, v.written()
		default:
			v.comments[v.at], v.typed = strings.TrimSpace(v.comments[v.at]+" "+line), term.Editor{}
		}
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

// reviewView shows the rows around the current line, between what is typed and the keys.
func (r *repl) reviewView(v *planReview) term.Block {
	width, height := r.room()
	title := r.t("Plan review, line %d of %d", v.at+1, len(v.lines)) + ": "
	keys := []field{dim(4, r.t("j/k move")), dim(1, r.t("c comment")), dim(0, r.t("a Enter approve")), dim(2, r.t("s Enter send back")),
		dim(3, r.t("Esc leave"))}
	if v.commenting {
		title, keys = r.t("Comment on line %d: ", v.at+1), []field{dim(0, r.t("Enter keeps it")), dim(1, r.t("Esc drops it"))}
	}
	block := v.typed.View(term.Bold.Paint(title), width, 3)
	if !v.commenting {
		block.Plain = fmt.Sprintf("%d: %s %s", v.at+1, oneLine(v.lines[v.at]), oneLine(v.typed.Text()))
	}
	room, selected := max(1, height-len(block.Rows)-1), 0
	var rows []string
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
