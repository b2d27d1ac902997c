// Package event defines what front ends see: the events of a run, the questions that it asks, and
// the errors that it ends with.
//
// A front end shows events and relays answers, and decides nothing. A Sink hands it the events one
// at a time, with every key masked. No text here has been made safe for a terminal.
package event

import (
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"crucible/perm"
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
