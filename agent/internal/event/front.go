package event

import (
	"context"

	"crucible/perm"
)

// A Front is how an agent reaches a person or a program. Any of its functions may be nil, and those
// that take a context must return when it ends.
type Front struct {
	// Show gets every event, in order and one at a time, from any goroutine.
	Show func(Event)
	// Ask settles a question. If it and Decide are nil, there is nobody to ask.
	Ask func(context.Context, Question) Answer
	// AskUser puts the model's own question. If it is nil, the model is not offered ask_user.
	AskUser func(ctx context.Context, question string) (string, error)
	// Decide is Ask for a front end that also takes a reason or an edited command. It wins over Ask.
	Decide func(context.Context, Question) Reply
	// Terminal gives up the user's terminal while run runs a command on it.
	Terminal func(run func())
	// Undo asks whether to undo what a command did to git's hooks or config, or to .crucible/.
	Undo func(ctx context.Context, description, diff string) bool
}

// CanAsk reports whether anybody answers questions.
func (f Front) CanAsk() bool { return f.Ask != nil || f.Decide != nil }

// Put puts a question to a front end that CanAsk. The end of ctx counts as Cancel.
func Put(ctx context.Context, f Front, question Question) (reply Reply) {
	if f.Decide != nil {
		reply = f.Decide(ctx, question)
	} else {
		reply.Answer = f.Ask(ctx, question)
	}
	if ctx.Err() != nil {
		return Reply{Answer: Cancel}
	}
	return reply
}

// A Question asks whether a call may run.
type Question struct {
	Call    Event  // its ToolStarted
	Target  string // the whole command, the full URL or the real path
	Reason  string
	Change  *Change
	Choices perm.Choices

	OffersTerminal bool // OnTerminal is a valid answer
	NeedsTerminal  bool // the command installs a write that the system refused, and runs only on the terminal
}

// An Answer settles a Question. The agent saves whatever rule it implies.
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
	OnTerminal        // t: runs the command once, on the user's own terminal
	LookMode          // l: turns look on, saves that, and judges the call again
)

// A Reply is an Answer, or one of two things that the user can type in its place.
type Reply struct {
	Answer  Answer
	Reason  string // why the call is refused, for the model
	Command string // an edited command, which is judged in place of the model's
}
