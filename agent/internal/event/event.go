// Package event defines what front ends see: the events of a run, the questions that it asks, and
// the errors that it ends with.
//
// A front end shows events and relays answers, and decides nothing. A Sink hands it the events one
// at a time, with every key masked. No text here has been made safe for a terminal.
package event

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"crucible/llm"
	"crucible/perm"
	"crucible/store"
)

// A Kind says what happened, and so which fields of an Event are set.
type Kind int

// The kinds of event.
const (
	Notice      Kind = iota // Text
	TurnStarted             // Model; Text announces AUTO's choice
	TextDelta               // Text, as it streams
	TextDone                // Text: the whole message, before its calls
	ToolStarted             // ID to Path
	ToolEnded               // ID to OutputFile; Text is the result
	Progress                // Text: a line on a sub-agent or a compaction; ID of the spawning call; Ended
	Refused                 // Text: a refusal that nobody was asked about, and the way to allow it
	ToolOutput              // ID; Text: the last lines that a running command has printed
	TaskEnded               // Text: a background task and its status
)

// An Event is one thing for a front end to show.
type Event struct {
	Kind        Kind
	Text, Model string

	ID       string // never repeats in a session
	Tool     string
	ToolKind perm.Kind
	Input    json.RawMessage
	Target   string // the command, URL, pattern or short path
	Path     string // absolute, for file tools

	Failed, Refused bool
	Change          *Change // what a successful write did
	Ended           bool    // the last line on a sub-agent

	Shown    string        // the result without its advice to the model, if that differs from Text
	Duration time.Duration // how long the call ran, not counting a question
	Status   string        // how a command ended
	Lines    int           // how many lines a command printed
	// OutputFile returns a file with a command's raw output, or "", and whether that has all of it.
	OutputFile func() (path string, whole bool)
}

// A Change is a write to one file, as text for a person to read.
type Change struct {
	Path     string
	Old, New string // for an append, Old is empty and New is the added text
	Creates  bool
	Appends  bool
}

// Masked returns a copy with mask applied to both texts. A nil Change stays nil.
func (c *Change) Masked(mask func(string) string) *Change {
	if c == nil {
		return nil
	}
	masked := *c
	masked.Old, masked.New = mask(c.Old), mask(c.New)
	return &masked
}

// A Sink delivers events to a front end. It is safe for concurrent use.
type Sink struct {
	mask func(string) string

	// mu is held while the front end shows an event, so call Show with no other lock held.
	mu   sync.Mutex
	show func(Event)
}

// NewSink returns a sink that drops every event if show is nil.
func NewSink(show func(Event), mask func(string) string) *Sink {
	return &Sink{show: show, mask: mask}
}

// Show masks an event and delivers it.
func (s *Sink) Show(e Event) {
	if s.show == nil {
		return
	}
	e.Text, e.Shown, e.Change = s.mask(e.Text), s.mask(e.Shown), e.Change.Masked(s.mask)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.show(e)
}

// Notice shows a line of text.
func (s *Sink) Notice(text string) { s.Show(Event{Kind: Notice, Text: text}) }

// Noticef is Notice with a format.
func (s *Sink) Noticef(format string, args ...any) { s.Notice(fmt.Sprintf(format, args...)) }

// Warn shows each warning as a notice.
func (s *Sink) Warn(warnings []string) {
	for _, warning := range warnings {
		s.Notice(warning)
	}
}

// Report shows a failure as a notice, unless it is nil.
func (s *Sink) Report(failure error) {
	if failure != nil {
		s.Notice(failure.Error())
	}
}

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

// The error codes of a headless run.
const (
	CodeAuth           = "auth"
	CodeUnknownSession = "unknown_session"
	CodeUsage          = "usage"
	CodeConfig         = "config"
	CodeSessionLocked  = "session_locked"
	CodeStorage        = "storage"
	CodeProvider       = "provider"
	CodeIdleTimeout    = "idle_timeout"
	CodeContext        = "context"
	CodeBudget         = "budget"
	CodeTimeout        = "timeout"
	CodeInterrupted    = "interrupted"
	CodeIncomplete     = "incomplete"
	CodeCheckFailed    = "check_failed"
)

// An Error is a failure with a code that a script can act on.
type Error struct {
	Code string
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Code returns the code of any error from an agent.
func Code(err error) string {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded.Code
	}
	if remote, ok := errors.AsType[*llm.Error](err); ok {
		codes := map[llm.ErrorKind]string{llm.Auth: CodeAuth, llm.Overflow: CodeContext, llm.Idle: CodeIdleTimeout, llm.Budget: CodeBudget}
		return cmp.Or(codes[remote.Kind], CodeProvider)
	}
	return CodeProvider
}

// Fail returns an Error with a formatted message.
func Fail(code, format string, args ...any) error {
	return &Error{code, fmt.Errorf(format, args...)}
}

// Stopped returns why ctx has ended, or nil while it has not.
func Stopped(ctx context.Context) error {
	cause := context.Cause(ctx)
	if _, coded := errors.AsType[*Error](cause); coded || cause == nil {
		return cause
	}
	if cause == context.Canceled {
		return Fail(CodeInterrupted, "the turn was cancelled")
	}
	return &Error{CodeInterrupted, cause}
}

// Interrupted is Stopped, worded as the result of a call.
func Interrupted(ctx context.Context) error {
	if err := Stopped(ctx); err != nil {
		return fmt.Errorf("interrupted: %w", err)
	}
	return nil
}

// StorageError gives a code to a failure of the session store.
func StorageError(err error) error {
	_, explained := errors.AsType[*Error](err)
	switch {
	case err == nil || explained:
		return err
	case errors.Is(err, store.ErrUnknownSession):
		return &Error{CodeUnknownSession, err}
	case errors.Is(err, store.ErrSessionLocked):
		return &Error{CodeSessionLocked, err}
	case errors.Is(err, store.ErrNewerFormat):
		return &Error{CodeStorage, err}
	}
	return Fail(CodeStorage, "cannot save the session: %w. Make room, point CRUCIBLE_HOME at a writable folder, or run with --no-session", err)
}
