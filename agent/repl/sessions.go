package repl

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"crucible/agent"
	"crucible/agent/internal/text"
	"crucible/agent/term"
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
	if status.Next != "" {
		r.label("Next:", status.Next)
	}
}

func (r *repl) clear(string) {
	r.flow.stopChaining()
	r.report(r.agent.Clear(), "Conversation cleared.")
}

func (r *repl) compact(string) { r.attempt("compacting", r.agent.Compact) }

func (r *repl) rewind(args string) {
	prompts, err := r.agent.Turns()
	if r.failed(err) {
		return
	}
	turn, ok := r.chooseTurn(prompts, args)
	if !ok {
		return
	}
	key := r.ask(r.ctx, &question{
		text: r.t("What goes back to before turn %d?", turn), note: r.t("Enter ends the answer. Esc leaves."),
		options: []option{{key: "b", label: "both files and conversation"}, {key: "f", label: "files only"}, {key: "c", label: "conversation only"}},
	}).key
	options := agent.RewindOptions{Turn: turn, Files: key == "b" || key == "f", Conversation: key == "b" || key == "c"}
	if !options.Files && !options.Conversation {
		r.remark("Nothing was changed.")
		return
	}
	report, err := r.agent.Rewind(options)
	if changed, ok := errors.AsType[*agent.ChangedError](err); ok {
		r.warn("Someone else has changed these files since:")
		for _, path := range changed.Paths {
			r.say("  " + term.Visible(path))
		}
		if options.Force = r.confirm(r.ctx, r.t("Restore them anyway?"), "restore, and lose those changes", "change nothing").key == "y"; !options.Force {
			r.remark("Nothing was changed.")
			return
		}
		report, err = r.agent.Rewind(options)
	}
	r.sayEach("", "", r.language.Message(report))
	r.failed(err)
	r.flow.stopChaining()
}

func (r *repl) chooseTurn(prompts []string, typed string) (turn int, ok bool) {
	if len(prompts) == 0 {
		r.remark("There is no turn to rewind yet.")
		return 0, false
	}
	if typed != "" {
		if turn, _ = strconv.Atoi(typed); turn < 1 || turn > len(prompts) {
			r.warn("Give a turn from 1 to %d, or none for the list.", len(prompts))
			return 0, false
		}
		return turn, true
	}
	list := &picker{title: r.t("Rewind to before")}
	for i, prompt := range slices.Backward(prompts) {
		list.items = append(list.items, item{label: fmt.Sprintf("%d. %s", i+1, r.shorten(prompt))})
	}
	i, ok := r.pick(list)
	return len(prompts) - i, ok
}
