package repl

import (
	"fmt"
	"strings"

	"crucible/agent"
	"crucible/agent/diff"
	"crucible/agent/term"
	"crucible/agent/tool"
	"crucible/perm"
)

const (
	thinking = "thinking" // the action while the model has shown nothing

	longestCallLine = 200 // cells; a question shows the whole target
	outcomeLines    = 4
	diffLines       = 40
)

func (r *repl) show(event agent.Event) {
	switch event.Kind {
	case agent.TurnStarted:
		r.remark(event.Text)
	case agent.TextDelta:
		r.began, r.action = true, "writing"
		r.showReply(r.reply.write, event.Text)
	case agent.TextDone:
		r.endReply()
	case agent.ToolStarted:
		r.began, r.action = true, oneLine(callText(event))
		r.showCall(event)
	case agent.ToolEnded:
		r.action = thinking
		r.showOutcome(event)
	case agent.Progress:
		if r.action = oneLine(event.Text); event.Ended {
			r.sayEach("  ", term.Dim, r.action)
		}
	case agent.Notice, agent.Refused:
		r.warn(event.Text)
	}
}

func (r *repl) showReply(style func(string) string, piece string) {
	first := !r.reply.started
	if text := style(piece); text != "" {
		if first {
			r.gap()
		}
		r.write(text)
	}
}

func (r *repl) endReply() {
	r.showReply(func(string) string { return r.reply.end() }, "")
	if r.spacing == midLine {
		r.gap()
	}
}

// callText names a call in plain text.
func callText(call agent.Event) string {
	if call.ToolKind == perm.Bash {
		return "$ " + call.Target
	}
	if call.ToolKind == perm.MCP || call.ToolKind == perm.Spawn || call.Tool == "ask_user" {
		return call.Tool
	}
	return strings.TrimSpace(call.Tool + " " + call.Target)
}

// callLine reports whether the line shows the call's whole target.
func callLine(call agent.Event) (line string, whole bool) {
	name, target, _ := strings.Cut(callText(call), " ")
	first, _, more := strings.Cut(target, "\n")
	shown := term.Clip(term.Visible(first), longestCallLine)
	whole = shown == term.Visible(call.Target)
	if more {
		shown += " …"
	}
	return strings.TrimSpace(term.Magenta.Paint("▸ ") + term.Bold.Paint(term.Visible(name)) + " " + shown), whole
}

func (r *repl) showCall(call agent.Event) {
	r.endReply()
	line, _ := callLine(call)
	r.say(line)
	r.lastCall = call.ID
}

func (r *repl) showOutcome(call agent.Event) {
	if r.lastCall != call.ID { // calls that run side by side end in any order
		r.showCall(call)
	}
	text := strings.TrimSpace(call.Text)
	switch {
	case call.Refused:
		r.showFailure(text)
	case call.ToolKind == perm.Bash, call.Tool == "await_task":
		r.showTail(text, call.Failed)
	case call.Failed:
		r.showFailure(text)
	case call.Change != nil:
		r.showChange(call)
	case call.Tool == "ask_user", call.ToolKind == perm.Spawn: // the answer, or each task's end, is on the screen
	case call.Tool == "read_file" && numberedLines(text) > 0:
		r.remark("  " + count(numberedLines(text), "line"))
	default:
		r.firstLine(text)
	}
}

// firstLine sums a result up in one row.
func (r *repl) firstLine(text string) {
	first, _, _ := strings.Cut(text, "\n")
	more := ""
	if extra := strings.Count(text, "\n"); extra > 0 {
		more = " (+" + count(extra, "line") + ")"
	}
	width, _ := r.room()
	r.remark("  " + term.Clip(oneLine(first), max(20, min(longestCallLine, width-2-len(more)))) + more)
}

// numberedLines counts the lines of a file in what read_file returned, which may also hold notes.
func numberedLines(text string) (n int) {
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimLeft(line, "0123456789"), "\t") {
			n++
		}
	}
	return n
}

func (r *repl) showFailure(text string) {
	lines := strings.Split(text, "\n")
	r.resultLines(term.Red, lines[:min(len(lines), outcomeLines)]...)
	r.leftOut(len(lines)-outcomeLines, "more line")
}

// showTail prints the end of a command's result, whose last line says how it ended.
func (r *repl) showTail(text string, failed bool) {
	lines, ending := strings.Split(text, "\n"), term.Dim
	if failed {
		ending = term.Red
	}
	r.leftOut(len(lines)-outcomeLines, "more line")
	r.resultLines(term.Dim, lines[max(0, len(lines)-outcomeLines):len(lines)-1]...)
	r.resultLines(ending, lines[len(lines)-1])
}

func (r *repl) resultLines(style term.Style, lines ...string) {
	for _, line := range lines {
		r.sayEach("  ", style, term.Clip(expandTabs(term.Clean(line)), longestCallLine))
	}
}

func (r *repl) leftOut(n int, noun string) {
	if n > 0 {
		r.remark("  … " + count(n, noun))
	}
}

func (r *repl) showChange(call agent.Event) {
	lines := diff.Unified(call.Change.Old, call.Change.New, 2)
	if r.previewed != call.ID {
		for _, line := range lines[:min(len(lines), diffLines)] {
			r.say(diffRow(line, longestCallLine))
		}
		r.leftOut(len(lines)-diffLines, "more line")
	}
	r.remark("  " + changeSummary(*call.Change, lines))
}

func changeSummary(change tool.Change, lines []diff.Line) string {
	added, removed := 0, 0
	for _, line := range lines {
		switch line.Op {
		case '+':
			added++
		case '-':
			removed++
		}
	}
	switch {
	case change.Creates:
		return "created, " + count(added, "line")
	case change.Appends:
		return "appended " + count(added, "line")
	}
	return fmt.Sprintf("changed, +%d -%d", added, removed)
}

func diffRow(line diff.Line, width int) string {
	if line.Op == '@' {
		return term.Dim.Paint("     …")
	}
	text := strings.TrimRight(string(line.Op)+" "+term.Clip(term.Visible(expandTabs(line.Text)), width), " ")
	switch line.Op {
	case '+':
		text = term.Green.Paint(text)
	case '-':
		text = term.Red.Paint(text)
	}
	return strings.TrimRight(term.Dim.Paint(fmt.Sprintf("%6d", line.Number))+" "+text, " ")
}

func expandTabs(text string) string { return strings.ReplaceAll(text, "\t", "    ") }
