package session

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"crucible/agent/internal/event"
	"crucible/agent/internal/search"
	"crucible/store"
)

func (s *Sessions) scope() store.Scope {
	return store.Scope{Roots: s.roots, Ignore: search.Ignores, Notice: func(text string) { s.out.Noticef("%s", text) }}
}

func (s *Session) currentWatch() *store.Watch {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.watch
}

// BeforeCommand comes before each command that can write. done is called if that ends within its call.
func (s *Session) BeforeCommand(context.Context) (done func(), err error) {
	s.mu.Lock()
	watch, lingers := s.watch, s.lingers
	s.mu.Unlock()
	if done, err = watch.BeforeCommand(); err != nil {
		return nil, fmt.Errorf(`%w. With "checkpoints": false in config.json, commands run without that`, err)
	} else if lingers {
		done = func() {}
	}
	return done, nil
}

// AddVerdict records a decision. After a command with a lone &, which may leave a process behind,
// all that changes until the turn ends counts as the turn's work.
func (s *Session) AddVerdict(id string, decision store.Decision) error {
	others := strings.NewReplacer("&&", "", ">&", "", "<&", "", "&>", "", "|&", "")
	if decision.Tool == "bash" && decision.Verdict == "allow" && strings.Contains(others.Replace(decision.Target), "&") {
		s.mu.Lock()
		s.lingers = true
		s.mu.Unlock()
	}
	return s.Session.AddVerdict(id, decision)
}

// Pause brackets a question to the user. What changes until resume is called is a person's work.
func (s *Session) Pause() (resume func()) { return s.currentWatch().Pause() }

// Changes lists what a turn of the current session changed. Zero is the last turn.
func (s *Sessions) Changes(turn int) ([]store.Change, error) {
	s.hooks.AwaitWrites(s.life, "/")
	return s.Current().Changes(turn)
}

// recover mends what a kill left, and tells both the user and the model.
func (s *Session) recover() {
	if s.owner.config.Options.Inspect { // it writes nothing
		return
	}
	reports, err := s.Recover(s.owner.scope())
	for _, report := range reports {
		s.owner.out.Noticef("%s", report)
		s.Tell(report)
	}
	if err != nil {
		s.owner.out.Noticef("%v", event.StorageError(err))
	}
}

// expire deletes, in every project, the sessions that are older than the user wants to keep.
func (s *Sessions) expire(days int) {
	for _, project := range s.config.Home.AllProjects() {
		deleted, _, err := project.DeleteOlder(time.Now().AddDate(0, 0, -min(days, 100_000)))
		if len(deleted) > 0 {
			err = errors.Join(err, project.Collect(s.life))
		}
		if err != nil && s.life.Err() == nil {
			s.out.Noticef("keepSessionsDays: %v", err)
		}
	}
}
