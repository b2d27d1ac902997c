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
func (s *Session) BeginTurn(ctx context.Context, prompt string) error {
	if err := s.Session.BeginTurn(prompt); err != nil {
		return event.StorageError(err)
	}
	if on := s.owner.config.Get().Checkpoints; on == nil || *on {
		watch := s.Watch(ctx, s.owner.scope())
		s.mu.Lock()
		s.watch, s.lingers = watch, false
		s.mu.Unlock()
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
	if err := s.currentWatch().End(); err != nil {
		s.owner.out.Noticef("what the last commands changed is not recorded yet: %v. The next turn or rewind does that", err)
	}
	s.mu.Lock()
	s.watch = nil
	s.mu.Unlock()
	recap := store.Recap{Time: time.Now(), Session: s.ID, Next: history.NextAction(end.Answer)}
	if !end.Failed {
		s.setNext(recap.Next)
	}
	s.saveState("idle")
	s.owner.hooks.Start(s.ID, hooks.PostTurn)
	if s.Saved() {
		s.owner.pending.Go(func() { s.owner.addRecap(recap, end) })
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
