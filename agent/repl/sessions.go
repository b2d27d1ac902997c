package repl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"crucible/agent"
	"crucible/agent/internal/text"
	"crucible/agent/term"
	"crucible/llm"
	"crucible/store"
)

// earlierSession returns the latest session here, or the one that the user picks from the list, or "".
func (r *repl) earlierSession(pick bool) (id string) {
	var sessions []store.SessionInfo
	var err error
	if pick {
		sessions, err = r.agent.Sessions()
	} else {
		id, err = r.agent.Latest()
	}
	if !r.failed(err) && id == "" && len(sessions) == 0 {
		r.remark("There is no earlier session in this folder.")
	}
	if len(sessions) == 0 {
		return id
	}
	list := &picker{title: r.t("Session")}
	for _, session := range sessions {
		list.items = append(list.items, item{id: session.ID, label: r.shorten(session.Prompt), detail: r.age(time.Since(session.Updated))})
	}
	return r.pick(list)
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
		id = r.earlierSession(true)
	}
	if id != "" && !r.failed(r.agent.Resume(id)) {
		r.announceResumed()
	}
}

// unanswered is the result of a call whose question was open when the terminal went away.
const unanswered = agent.FailurePrefix + "permission denied: the user refused this call"

// announceResumed prints the last turn's prompt, its last reply and what was interrupted.
func (r *repl) announceResumed() {
	status, messages := r.agent.Status(), r.agent.LastTurn()
	r.results, r.calls, r.flow.held = nil, 0, true
	r.gap()
	if r.tell("Resumed session %s: %s.", status.SessionID, r.language.Count(status.Turns, "%d turn|%d turns")); len(messages) == 0 {
		return
	}
	reply := ""
	for _, message := range messages {
		if message.Role == llm.Assistant {
			reply = cmp.Or(message.Text(), reply)
		}
	}
	r.echo(messages[0].Content)
	r.showReply(term.Clip(strings.TrimSpace(reply), echoedLines*longestCallLine))
	r.endReply()
	calls := map[string]llm.Call{}
	for i, message := range messages {
		for _, call := range message.Calls {
			calls[call.ID] = call
		}
		cutShort := strings.HasPrefix(message.Content, agent.FailurePrefix) && strings.Contains(message.Content, "interrupted: ")
		if message.Role == llm.ToolResult && (cutShort || i == len(messages)-1 && message.Content == unanswered) {
			event := r.agent.Describer()(calls[message.CallID])
			event.ID, r.lastCall = message.CallID, ""
			r.showCall(event)
			r.resultLines(term.Red, r.t(map[bool]text.Phrase{true: "interrupted; it may have taken effect in part", false: "not run"}[cutShort]))
		}
	}
	if messages[len(messages)-1].Role != llm.Assistant {
		r.gap()
		r.warn("That turn was interrupted before the model had finished.")
	} else if !strings.Contains(reply, status.Next) {
		r.label("Next:", status.Next)
	}
}

func (r *repl) clear(string) {
	r.results, r.calls, r.flow.held = nil, 0, true
	r.report(r.agent.Clear(), "Conversation cleared.")
}

// rewind is /rewind.
func (r *repl) rewind(typed string) {
	prompts, err := r.agent.Turns()
	if r.failed(err) {
		return
	}
	if typed == "" && len(prompts) > 0 {
		list := &picker{title: r.t("Rewind to before")}
		for i, prompt := range slices.Backward(prompts) {
			list.items = append(list.items, item{id: fmt.Sprint(i + 1), label: fmt.Sprintf("%d. %s", i+1, r.shorten(prompt))})
		}
		if typed = r.pick(list); typed == "" {
			return
		}
	}
	turn, ok := r.number(typed, 1, len(prompts))
	if !ok {
		return
	}
	key := r.ask(r.ctx, &question{
		text:    r.t("What goes back to before turn %d?", turn),
		note:    r.t("Files that commands changed go back too. Enter ends the answer, and Esc leaves."),
		options: []option{{"b", "both files and conversation", nil}, {"f", "files only", nil}, {"c", "conversation only", nil}},
	}).key
	if key == "" || !r.rewindTo(agent.RewindOptions{Turn: turn, Files: key != "c", Conversation: key != "f"}) {
		r.remark("Nothing was changed.")
	}
}

// rewindTo reports false if the user would rather keep what someone else has changed.
func (r *repl) rewindTo(options agent.RewindOptions) bool {
	report, err := r.agent.Rewind(options)
	if changed, ok := errors.AsType[*agent.ChangedError](err); ok && !options.Force {
		r.warn("Someone else has changed these files since:")
		for _, path := range changed.Paths {
			r.say("  " + term.Visible(path))
		}
		options.Force = r.confirm(r.t("Restore them anyway?"), "restore, and lose those changes", "change nothing").key == "y"
		return options.Force && r.rewindTo(options)
	}
	r.sayEach("", "", r.language.Message(report))
	r.failed(err)
	r.flow.held = true
	return true
}
