package repl

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"crucible/agent"
	"crucible/agent/internal/text"
	"crucible/agent/term"
	"crucible/perm"
)

const (
	thinking text.Phrase = "thinking" // the action while the model has shown nothing

	longestCallLine = 200 // cells; a question shows the whole target
	outcomeLines    = 5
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
		if r.showCall(event); isCommand(event) {
			r.watch(event.ID)
		}
	case agent.ToolOutput:
		if event.ID == r.live.id {
			r.live.lines = slices.Collect(plainRows(event.Text))
		}
	case agent.ToolEnded:
		if r.action = r.t(thinking); event.ID == r.live.id {
			r.watch("")
		}
		r.showOutcome(event)
	case agent.TaskEnded:
		r.announceTask(event)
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

func isCommand(call agent.Event) bool { return call.ToolKind == perm.Bash || call.Tool == "await_task" }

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
	command := "/output " + strconv.Itoa(r.results.add(call))
	text := strings.Trim(cmp.Or(call.Shown, call.Text), "\n")
	switch {
	case call.Status != "":
		r.showTail(call, command)
	case call.Failed:
		lines := strings.Split(r.language.Message(text), "\n")
		r.resultLines(term.Red, lines[:min(len(lines), outcomeLines)]...)
		r.leftOut(len(lines)-outcomeLines, command)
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
	} else {
		first = r.language.Message(first)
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

// showTail prints the last lines of a command's output, and how it ended.
func (r *repl) showTail(call agent.Event, command string) {
	if lines := slices.Collect(plainRows(call.Shown)); r.onTerminal != call.ID {
		lines = lines[max(0, len(lines)-outcomeLines):]
		r.leftOut(call.Lines-len(lines), command)
		r.resultLines(term.Dim, lines...)
	}
	ending, style := r.language.Message(call.Status), term.Dim
	if call.Duration >= longCommand {
		ending += " · " + clock(call.Duration)
	}
	if call.Failed {
		style = term.Red
	}
	r.sayEach("  ", style, "["+ending+"]")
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
