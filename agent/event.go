package agent

import (
	"context"
	"encoding/json"
	"fmt"

	"crucible/agent/tool"
	"crucible/perm"
)

// A Front is how an Agent reaches a person or a program. No text is made safe for a terminal.
type Front struct {
	// Show gets every event, in order and one at a time, from any goroutine.
	Show func(Event)
	// Ask is nil when there is nobody to ask. It must return when the context ends.
	Ask func(context.Context, Question) Answer
	// AskUser puts the model's own question. If it is nil, the model is not offered ask_user.
	AskUser func(ctx context.Context, question string) (string, error)
}

// An EventKind says what happened, and so which fields of an Event are set.
type EventKind int

// The kinds of event.
const (
	Notice      EventKind = iota // Text
	TurnStarted                  // Model; Text announces AUTO's choice
	TextDelta                    // Text, as it streams
	TextDone                     // Text: the whole message, before its calls
	ToolStarted                  // ID to Path
	ToolEnded                    // ID to Change; Text is the result
	Progress                     // Text: a line on a sub-agent or a compaction; ID of the spawning call; Ended
	Refused                      // Text: a refusal that nobody was asked about, and the way to allow it
)

// An Event is one thing for a front end to show.
type Event struct {
	Kind        EventKind
	Text, Model string

	ID       string // never repeats in a session
	Tool     string
	ToolKind perm.Kind
	Input    json.RawMessage
	Target   string // the command, URL, pattern or short path
	Path     string // absolute, for file tools

	Failed, Refused bool
	Change          *tool.Change // what a successful write did
	Ended           bool         // the last line on a sub-agent
}

// A Question asks whether a call may run.
type Question struct {
	Call    Event  // its ToolStarted
	Target  string // the whole command, the full URL or the real path
	Reason  string
	Change  *tool.Change
	Choices perm.Choices
}

// An Answer settles a Question. The Agent saves whatever rule it implies.
type Answer int

// The answers.
const (
	Refuse     Answer = iota
	Once              // y
	Always            // a
	AlwaysBase        // c
	Everything        // s
	Never             // d
	Cancel            // refuses, and ends the turn
)

func (a *Agent) show(event Event) {
	if a.front.Show == nil {
		return
	}
	event.Text, event.Change = a.mask(event.Text), a.maskChange(event.Change)
	a.showing.Lock()
	defer a.showing.Unlock()
	a.front.Show(event)
}

func (a *Agent) notice(text string) { a.show(Event{Kind: Notice, Text: text}) }

func (a *Agent) noticef(format string, args ...any) { a.notice(fmt.Sprintf(format, args...)) }

func (a *Agent) warn(warnings []string) {
	for _, warning := range warnings {
		a.notice(warning)
	}
}
