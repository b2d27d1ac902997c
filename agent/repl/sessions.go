package repl

import (
	"strings"
	"time"

	"crucible/agent"
	"crucible/agent/internal/text"
	"crucible/agent/term"
	"crucible/llm"
)

// firstSession returns the session that the command line asks for; "" is a new one.
func (r *repl) firstSession(start Start) string {
	if start.Session != "" || !start.Continue && !start.Pick || r.ctx.Err() != nil {
		return start.Session
	}
	r.gap()
	choose := r.latestSession
	if start.Pick {
		choose = r.pickSession
	}
	id := choose()
	if id == "" {
		r.remark("Starting a new session.")
	}
	return id
}

const noEarlierSession text.Phrase = "There is no earlier session in this folder."

// latestSession returns the latest session here, or "".
func (r *repl) latestSession() string {
	id, err := r.agent.Latest()
	if !r.failed(err) && id == "" {
		r.remark(noEarlierSession)
	}
	return id
}

// pickSession returns the session that the user picks from the list, or "".
func (r *repl) pickSession() string {
	sessions, err := r.agent.Sessions()
	if r.failed(err) {
		return ""
	}
	if len(sessions) == 0 {
		r.remark(noEarlierSession)
		return ""
	}
	list := &picker{title: r.t("Session")}
	for _, session := range sessions {
		list.items = append(list.items, item{label: r.shorten(session.Prompt), detail: r.age(time.Since(session.Updated))})
	}
	if i, ok := r.pick(list); ok {
		return sessions[i].ID
	}
	return ""
}

// shorten cuts a prompt down to a picker's label.
func (r *repl) shorten(prompt string) string {
	width, _ := r.room()
	return term.Clip(oneLine(term.Clip(prompt, echoedCells)), max(10, min(100, width-15)))
}

func (r *repl) age(d time.Duration) string {
	switch {
	case d < time.Minute:
		return r.t("just now")
	case d < time.Hour:
		return r.t("%d min ago", int(d.Minutes()))
	case d < 48*time.Hour:
		return r.t("%d h ago", int(d.Hours()))
	}
	return r.t("%d days ago", int(d.Hours()/24))
}

func (r *repl) resume(id string) {
	if id == "" {
		if id = r.pickSession(); id == "" {
			return
		}
	}
	if !r.failed(r.agent.Resume(id)) {
		r.flow.stopChaining()
		r.announceResumed()
	}
}

func (r *repl) announceResumed() {
	status := r.agent.Status()
	r.gap()
	r.tell("Resumed session %s: %s.", status.SessionID, r.language.Count(status.Turns, "%d turn|%d turns"))
	r.results = results{}
	if reply := r.showLastTurn(r.agent.LastTurn()); status.Next != "" && !strings.Contains(reply, status.Next) {
		r.label("Next:", status.Next)
	}
}

// showLastTurn prints a turn's prompt, the start of its last reply and what was interrupted. It returns what it has printed of the reply.
func (r *repl) showLastTurn(messages []llm.Message) (reply string) {
	if len(messages) == 0 {
		return ""
	}
	r.echo(messages[0].Content)
	describe, calls := r.agent.Describer(), map[string]llm.Call{}
	var interrupted []agent.Event
	for _, message := range messages {
		switch {
		case message.Role == llm.Assistant && message.Text() != "":
			reply = message.Text()
		case message.Role == llm.ToolResult && strings.HasPrefix(message.Content, agent.FailurePrefix) && strings.Contains(message.Content, "interrupted: "):
			interrupted = append(interrupted, describe(calls[message.CallID]))
		}
		for _, call := range message.Calls {
			calls[call.ID] = call
		}
	}
	lines := strings.SplitAfter(term.Clip(strings.TrimSpace(reply), echoedLines*longestCallLine), "\n")
	reply = strings.Join(lines[:min(len(lines), 2*echoedLines)], "")
	r.showReply(r.reply.write, reply)
	if r.endReply(); len(lines) > 2*echoedLines {
		r.detail("… %s in all", r.lines(len(lines)))
	}
	for _, call := range interrupted {
		r.showCall(call)
		r.resultLines(term.Red, r.t("interrupted; it may have taken effect in part"))
	}
	if last := messages[len(messages)-1]; last.Role != llm.Assistant {
		r.gap()
		r.warn("That turn was interrupted before the model had finished.")
	}
	return reply
}

func (r *repl) clear(string) {
	r.flow.stopChaining()
	r.results = results{}
	r.report(r.agent.Clear(), "Conversation cleared.")
}

func (r *repl) compact(string) { r.attempt("compacting", r.agent.Compact) }
