package session

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"crucible/agent/internal/event"
	"crucible/agent/internal/history"
	"crucible/agent/internal/hooks"
	"crucible/agent/internal/search"
	"crucible/store"
)

// BeginTurn marks a point that a rewind can return to. EndTurn must follow unless it fails.
func (s *Session) BeginTurn(ctx context.Context, prompt string) error {
	if err := s.Session.BeginTurn(prompt); err != nil {
		return event.StorageError(err)
	}
	if on := s.owner.config.Get().Checkpoints; on == nil || *on {
		s.watch.Store(s.Watch(ctx, s.owner.scope()))
		s.lingers.Store(false)
	}
	s.saveState("busy")
	s.owner.hooks.Start(s.ID, hooks.UserPromptSubmit)
	return nil
}

// An Ending is how a turn ended.
type Ending struct {
	Answer      string
	Failed      bool
	MayOnlyRead bool                                 // the recap then stays out of the project
	Git         func(context.Context) store.GitState // for the recap
}

// EndTurn runs however a turn ends. One that failed leaves the earlier next action standing.
func (s *Session) EndTurn(end Ending) error {
	s.History.EndTurn()
	if err := s.watch.Swap(nil).End(); err != nil {
		s.owner.out.Noticef("what the last commands changed is not recorded yet: %v. The next turn or rewind does that", err)
	}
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
	recap.Git = end.Git(s.life)
	dir := s.config.Get().RecapDir
	if rest, ok := strings.CutPrefix(dir, "~/"); ok {
		dir = filepath.Join(s.roots().UserHome, rest)
	}
	if err := s.config.Project.AddRecap(recap, dir, end.MayOnlyRead); err != nil {
		s.out.Noticef("recap: %v", err)
	}
}

func (s *Sessions) scope() store.Scope {
	return store.Scope{Roots: s.roots, Ignore: search.Ignores, Notice: func(text string) { s.out.Noticef("%s", text) }}
}

// BeforeCommand comes before each command that can write. done is called if that ends within its call.
func (s *Session) BeforeCommand(context.Context) (done func(), err error) {
	if done, err = s.watch.Load().BeforeCommand(); err != nil {
		return nil, fmt.Errorf(`%w. With "checkpoints": false in config.json, commands run without that`, err)
	} else if s.lingers.Load() {
		done = func() {}
	}
	return done, nil
}

// AddVerdict records a decision. After a command with a lone &, which may leave a process behind,
// all that changes until the turn ends counts as the turn's work.
func (s *Session) AddVerdict(id string, decision store.Decision) error {
	others := strings.NewReplacer("&&", "", ">&", "", "<&", "", "&>", "", "|&", "")
	if decision.Tool == "bash" && decision.Verdict == "allow" && strings.Contains(others.Replace(decision.Target), "&") {
		s.lingers.Store(true)
	}
	return s.Session.AddVerdict(id, decision)
}

// Pause brackets a question to the user. What changes until resume is called is a person's work.
func (s *Session) Pause() (resume func()) { return s.watch.Load().Pause() }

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
