package session

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	"crucible/agent/internal/event"
	"crucible/agent/internal/history"
	"crucible/agent/internal/hooks"
	"crucible/store"
)

// BeginTurn marks a point that a rewind can return to. EndTurn must follow unless it fails.
func (s *Session) BeginTurn(_ context.Context, prompt string) error {
	if err := s.Session.BeginTurn(prompt); err != nil {
		return event.StorageError(err)
	}
	s.saveState("busy")
	s.owner.hooks.Start(s.ID, hooks.UserPromptSubmit)
	return nil
}

// An Ending is how a turn ended.
type Ending struct {
	Answer      string
	Failed      bool
	MayOnlyRead bool                         // the recap then stays out of the project
	Wrap        func(argv []string) []string // confines the git that the recap runs
}

// EndTurn runs however a turn ends. One that failed leaves the earlier next action standing.
func (s *Session) EndTurn(end Ending) error {
	s.History.EndTurn()
	recap := store.Recap{Time: time.Now(), Session: s.ID, Next: history.NextAction(end.Answer)}
	if !end.Failed {
		s.setNext(recap.Next)
	}
	s.saveState("idle")
	s.owner.hooks.Start(s.ID, hooks.PostTurn)
	if s.Saved() {
		s.owner.recaps.Go(func() { s.owner.addRecap(recap, end) })
	}
	return nil
}

func (s *Sessions) addRecap(recap store.Recap, end Ending) {
	if !s.config.Options.Inspect {
		recap.Git = s.config.Project.ReadGit(s.life, end.Wrap)
	}
	dir := s.config.Get().RecapDir
	if rest, ok := strings.CutPrefix(dir, "~/"); ok {
		dir = filepath.Join(s.roots().UserHome, rest)
	}
	if err := s.config.Project.AddRecap(recap, dir, end.MayOnlyRead); err != nil {
		s.out.Noticef("recap: %v", err)
	}
}

// BeforeWrite saves what a rewind needs to undo the writing, or appending, of content to a file.
func (s *Session) BeforeWrite(path, content string, appending bool) error {
	return s.Snapshot(path, appending)
}

// BeforeCommand comes before each command that can write. done is called if that ends within its call.
func (s *Session) BeforeCommand(context.Context) (done func(), err error) { return func() {}, nil }

// Pause brackets a question to the user. What changes until resume is called is a person's work.
func (s *Session) Pause() (resume func()) { return func() {} }
