// Package session opens, closes and rewinds the sessions of one project.
//
// One session is current at a time. It owns its file, its history and the work that is pending on
// them: it is closed only after the post-write hooks and the recap that still add to its record.
// What a session file holds, and how, is package store's matter.
package session

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"crucible/agent/internal/config"
	"crucible/agent/internal/event"
	"crucible/agent/internal/history"
	"crucible/agent/internal/hooks"
	"crucible/agent/internal/search"
	"crucible/llm"
	"crucible/perm"
	"crucible/store"
)

const (
	maxListed  = 500
	noSessions = "no stored session is opened under --no-session"
)

// Sessions is safe for concurrent use, but Open and Rewind must not overlap a turn.
type Sessions struct {
	life    context.Context
	config  *config.Config
	roots   func() perm.Roots
	hooks   *hooks.Hooks
	out     *event.Sink
	closing sync.WaitGroup // the earlier sessions whose hooks are still running
	pending sync.WaitGroup // recaps, and the deletion of old sessions
	expiry  sync.Once
	current atomic.Pointer[Session]
}

// New starts with a session that is not saved.
func New(life context.Context, settings *config.Config, roots func() perm.Roots, hooks *hooks.Hooks, out *event.Sink) *Sessions {
	s := &Sessions{life: life, config: settings, roots: roots, hooks: hooks, out: out}
	s.current.Store(s.newSession(store.Unsaved(), store.Conversation{}))
	return s
}

// Current returns the session that turns go to.
func (s *Sessions) Current() *Session { return s.current.Load() }

// List returns the project's sessions that can be resumed, the latest first.
func (s *Sessions) List() ([]store.SessionInfo, error) {
	if s.config.Options.NoSession {
		return nil, event.Fail(event.CodeUsage, noSessions)
	}
	sessions, err := s.config.Project.Sessions(maxListed)
	return sessions, event.StorageError(err)
}

// Latest returns the id of the project's latest session, or "".
func (s *Sessions) Latest() (string, error) {
	sessions, err := s.config.Project.Sessions(1)
	if len(sessions) == 0 {
		return "", event.StorageError(err)
	}
	return sessions[0].ID, nil
}

// Open moves to a stored session, or to a new one if id is empty. If that fails, the present one goes on.
func (s *Sessions) Open(id string) error {
	opened, err := s.load(id, s.config.Options.Fork && !s.Current().Saved()) // only the run's first session is forked
	if err != nil {
		return err
	}
	state := opened.State()
	opened.next.Store(new(cmp.Or(state.Next, history.LastNext(opened.History.All())))) // a fork has no state yet
	if state.Status == "busy" {                                                        // left by a process that was killed
		opened.saveState("idle")
	}
	if previous := s.current.Swap(opened); s.hooks.Writing() {
		s.closing.Go(func() { s.release(previous) })
	} else {
		s.release(previous)
	}
	s.hooks.Start(opened.ID, hooks.SessionStart)
	if days := s.config.Get().KeepSessionsDays; days > 0 && opened.Saved() && !s.config.Options.Inspect {
		s.expiry.Do(func() { s.pending.Go(func() { s.expire(days) }) })
	}
	return nil
}

// load opens a session, and tells both the user and the model of a write that a kill cut short.
func (s *Sessions) load(id string, fork bool) (*Session, error) {
	file, past, err := store.Unsaved(), store.Conversation{}, error(nil)
	switch noSession := s.config.Options.NoSession; {
	case noSession && id != "":
		err = event.Fail(event.CodeUsage, noSessions)
	case noSession:
	case id == "":
		file, err = s.config.Project.NewSession()
	case fork:
		file, past, err = s.config.Project.Fork(id)
	default:
		s.closing.Wait() // it may be the one that is being closed
		file, past, err = s.config.Project.OpenSession(id)
	}
	if past.Damaged > 0 {
		s.out.Noticef("session %s: skipped %d damaged record(s); the rest has loaded", id, past.Damaged)
	}
	if err != nil {
		return nil, event.StorageError(err)
	}
	session := s.newSession(file, past)
	if s.config.Options.Inspect { // it writes nothing, so it mends nothing
		return session, nil
	}
	report, err := session.Recover(s.scope())
	if report != "" {
		s.out.Noticef("%s", report)
		session.Tell(report)
	}
	if err != nil {
		s.out.Noticef("%v", event.StorageError(err))
	}
	return session, nil
}

// release waits for the post-write hooks, since a rewind needs to know what they left in their files.
func (s *Sessions) release(session *Session) {
	s.hooks.AwaitWrites(s.life, "/")
	if s.config.Options.KeepEmpty {
		session.Close()
	} else {
		session.Discard()
	}
}

// Close waits for the pending work, and lets go of the current session.
func (s *Sessions) Close() {
	s.closing.Wait()
	s.pending.Wait()
	s.release(s.Current())
}

// Audit lists every call of a session of this project.
func (s *Sessions) Audit(id string) ([]store.AuditEntry, error) {
	entries, damaged, err := s.config.Project.Audit(id)
	if damaged > 0 {
		s.out.Noticef("session %s: skipped %d damaged record(s), so calls may be missing", id, damaged)
	}
	return entries, err
}

// A Session is one conversation and its record. It is the guard's journal.
type Session struct {
	*store.Session
	History *history.History
	owner   *Sessions
	next    atomic.Pointer[string]

	mu    sync.Mutex // guards notes
	notes []string
}

func (s *Sessions) newSession(file *store.Session, past store.Conversation) *Session {
	session := &Session{Session: file, History: new(history.History), owner: s}
	session.History.Restore(past)
	return session
}

// Next returns the next action that the model last named.
func (s *Session) Next() string { return *cmp.Or(s.next.Load(), new("")) }

func (s *Session) saveState(status string) {
	if err := s.SetState(store.State{Status: status, Next: s.Next()}); err != nil {
		s.owner.out.Noticef("cannot save the session's state: %v", err)
	}
}

// Tell keeps a text for the model, which gets it with its next message.
func (s *Session) Tell(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notes = append(s.notes, text)
}

// Notes returns what Tell has kept, and forgets it.
func (s *Session) Notes() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	notes := s.notes
	s.notes = nil
	return notes
}

// Conversation returns all that the user saw of the session, from before any compaction too.
func (s *Session) Conversation() ([]llm.Message, error) {
	messages, err := s.History.All(), error(nil)
	if s.Saved() {
		messages, err = s.Transcript()
	}
	return history.AsSeen(messages), err
}

// RememberLine adds a typed line to those that the next REPL can recall.
func (s *Sessions) RememberLine(line string) {
	if s.config.Options.NoSession || strings.TrimSpace(line) == "" {
		return
	}
	if err := s.config.Home.Remember(s.config.Mask(line)); err != nil {
		s.out.Noticef("cannot save the line in the history: %v", err)
	}
}

// BeginTurn marks a point that a rewind can return to. EndTurn must follow unless it fails.
func (s *Session) BeginTurn(ctx context.Context, prompt string) error {
	if err := s.Session.BeginTurn(prompt); err != nil {
		return event.StorageError(err)
	}
	if on := s.owner.config.Get().Checkpoints; on == nil || *on {
		s.Watch(ctx, s.owner.scope())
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
func (s *Session) EndTurn(end Ending) {
	if err := s.EndWatch(); err != nil {
		s.owner.out.Noticef("what the last commands changed is not recorded yet: %v. The next turn or rewind does that", err)
	}
	recap := store.Recap{Time: time.Now(), Session: s.ID, Next: history.NextAction(end.Answer)}
	if !end.Failed {
		s.next.Store(new(recap.Next))
	}
	s.saveState("idle")
	s.owner.hooks.Start(s.ID, hooks.PostTurn)
	if s.Saved() {
		s.owner.pending.Go(func() { s.owner.addRecap(recap, end) })
	}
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

// Changes lists what a turn of the current session changed. Zero is the last turn.
func (s *Sessions) Changes(turn int) ([]store.Change, error) {
	s.hooks.AwaitWrites(s.life, "/")
	return s.Current().Changes(turn)
}

// expire deletes, in every project, the sessions that are older than the user wants to keep.
func (s *Sessions) expire(days int) {
	for _, project := range s.config.Home.AllProjects() {
		if _, _, err := project.Prune(s.life, time.Now().AddDate(0, 0, -min(days, 100_000))); err != nil && s.life.Err() == nil {
			s.out.Noticef("keepSessionsDays: %v", err)
		}
	}
}
