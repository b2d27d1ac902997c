package repl

import (
	"strings"

	"crucible/agent"
	"crucible/agent/internal/text"
	"crucible/agent/term"
	"crucible/perm"
)

const (
	thinking text.Phrase = "thinking" // the action while the model has shown nothing

	longestCallLine = 200 // cells; a question shows the whole target
	outcomeLines    = 4
)

func (r *repl) show(event agent.Event) {
	switch event.Kind {
	case agent.TurnStarted:
		r.sayEach("", term.Dim, r.language.Message(event.Text))
	case agent.TextDelta:
		r.began, r.action = true, r.t("writing")
		r.showReply(r.reply.write, event.Text)
	case agent.TextDone:
		r.endReply()
	case agent.ToolStarted:
		r.began, r.action = true, oneLine(callText(event))
		r.showCall(event)
	case agent.ToolEnded:
		r.action = r.t(thinking)
		r.showOutcome(event)
	case agent.Progress:
		if r.action = oneLine(r.language.Message(event.Text)); event.Ended {
			r.sayEach("  ", term.Dim, r.action)
		}
	case agent.Notice, agent.Refused:
		r.notice(event.Text)
	}
}

func (r *repl) showReply(style func(string) string, piece string) {
	if r.tty.Mode != term.Dumb {
		r.reply.width, _ = r.room()
	}
	first := !r.reply.started
	styled := style(piece)
	if first && (styled != "" || r.reply.started) {
		r.gap()
	}
	r.write(styled)
	if r.screen.Preview(r.reply.preview()); r.reply.preview() != "" {
		r.spacing = midLine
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
		r.detail("%s", r.lines(numberedLines(text)))
	default:
		r.firstLine(text)
	}
}

// firstLine sums a result up in one row.
func (r *repl) firstLine(text string) {
	first, _, _ := strings.Cut(text, "\n")
	more := ""
	if extra := strings.Count(text, "\n"); extra > 0 {
		more = " (+" + r.lines(extra) + ")"
	}
	width, _ := r.room()
	r.detail("%s%s", term.Clip(oneLine(first), max(20, min(longestCallLine, width-2-len(more)))), more)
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
	r.leftOut(len(lines)-outcomeLines, "/output")
}

// showTail prints the end of a command's result, whose last line says how it ended.
func (r *repl) showTail(text string, failed bool) {
	lines, ending := strings.Split(text, "\n"), term.Dim
	if failed {
		ending = term.Red
	}
	r.leftOut(len(lines)-outcomeLines, "/output")
	r.resultLines(term.Dim, lines[max(0, len(lines)-outcomeLines):len(lines)-1]...)
	r.resultLines(ending, lines[len(lines)-1])
}

func (r *repl) resultLines(style term.Style, lines ...string) {
	for _, line := range lines {
		r.sayEach("  ", style, term.Clip(expandTabs(term.Clean(line)), longestCallLine))
	}
}

// leftOut counts the lines that were not printed, and names the command that prints them.
func (r *repl) leftOut(n int, command string) {
	if n > 0 {
		r.detail("… %s (%s)", r.language.Count(n, "%d more line|%d more lines"), command)
	}
}

func expandTabs(text string) string { return strings.ReplaceAll(text, "\t", "    ") }
