package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"crucible/llm"
	"crucible/store/internal/chunks"
)

// The ways in which a session fails to open, besides ErrNewerFormat.
var (
	ErrUnknownSession = errors.New("no such session in this project")
	ErrSessionLocked  = errors.New("another crucible has it open")
)

// A Session is one conversation's file, which this process alone holds until Close. Each record
// is written as it happens. A Session from Unsaved takes every record and keeps none.
type Session struct {
	ID      string
	project Project
	backup  string // the latest copy of the state
	kept    *kept  // nil if unsaved

	mu     sync.Mutex
	file   *os.File // nil if unsaved
	torn   bool     // the file does not end with a whole line
	synced bool     // its name is on disk
	older  bool     // its format is an earlier one, until the next record
	turns  int
	used   bool // it is worth keeping
}

// Unsaved returns a session that needs no home.
func Unsaved() *Session {
	return &Session{ID: time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:8])}
}

// NewSession creates a session file.
func (p Project) NewSession() (*Session, error) {
	if p.dir == "" {
		return nil, errNoHome
	}
	if err := os.MkdirAll(p.dir, 0o700); err != nil {
		return nil, err
	}
	s := Unsaved()
	s.project, s.kept = p, p.newKept()
	if err := s.lock(os.O_CREATE | os.O_EXCL); err != nil {
		return nil, err
	}
	if err := s.write(s.header()); err != nil {
		s.Discard()
		return nil, err
	}
	return s, nil
}

// A Conversation is the history that a model is sent.
type Conversation struct {
	Messages   []llm.Message
	Measured   int // the tokens of the last prompt, as the endpoint counted them; 0 if unknown
	Unmeasured int // how many of the last messages came after that prompt
	Damaged    int // the records that were skipped
}

// OpenSession returns a session with its conversation.
func (p Project) OpenSession(id string) (*Session, Conversation, error) {
	s := &Session{ID: id, project: p, kept: p.newKept(), used: true}
	if err := s.lock(0); err != nil {
		return nil, Conversation{}, err
	}
	s.torn = endsInsideLine(s.file)
	past, err := s.load(s.takeOver)
	if err != nil {
		s.Close()
		return nil, past, fmt.Errorf("session %s: %w", id, err)
	}
	return s, past, nil
}

// load reads the conversation as the file now has it. first, if set, sees the timeline too.
func (s *Session) load(first func(timeline) error) (Conversation, error) {
	t, err := s.timeline()
	if err == nil && first != nil {
		err = first(t)
	}
	if err != nil {
		return Conversation{}, err
	}
	s.mu.Lock()
	s.turns, s.older = len(t.turns), t.version < formatVersion
	s.mu.Unlock()
	return t.conversation()
}

func endsInsideLine(file *os.File) bool {
	last := []byte{'\n'}
	if info, err := file.Stat(); err == nil {
		file.ReadAt(last, info.Size()-1)
	}
	return last[0] != '\n'
}

// openSessionFile takes an id only if it is a plain name, so that it cannot lead out of the folder.
func (p Project) openSessionFile(id string, flag int) (*os.File, error) {
	unknown := fmt.Errorf("session %q: %w; `crucible sessions list` lists them", id, ErrUnknownSession)
	if id == "" || len(id) > 128 || strings.ContainsFunc(id, func(r rune) bool { return !isNameRune(r) }) {
		return nil, unknown
	}
	file, err := openRegular(p.path(id+".jsonl"), flag, 0o600)
	if isAbsent(err) {
		return nil, unknown
	}
	return file, err
}

// lock opens the file and holds it. The kernel lets go when the process ends, however it ends.
func (s *Session) lock(flag int) error {
	file, err := s.project.openSessionFile(s.ID, flag|os.O_RDWR|os.O_APPEND)
	if err != nil {
		return err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == syscall.EWOULDBLOCK {
		file.Close()
		return fmt.Errorf("session %s is in use: %w; end that one, or start a new session", s.ID, ErrSessionLocked)
	}
	if isMissing(file.Name()) { // deleted between the two steps
		file.Close()
		return fmt.Errorf("session %q: %w", s.ID, ErrUnknownSession)
	}
	s.file = file
	return nil
}

func (s *Session) header() record {
	return record{Type: "session", Version: formatVersion, Project: s.project.Root}
}

// Saved reports whether the session has a file.
func (s *Session) Saved() bool { return s.file != nil }

func (s *Session) write(r record) error {
	if s.file == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.older { // so that an earlier release does not rewind what it cannot read
		if err := s.append(s.header()); err != nil {
			return err
		}
		s.older = false
	}
	return s.append(r)
}

// append is the one place that adds a line. The caller holds mu.
func (s *Session) append(r record) error {
	r.Time = time.Now().UTC().Truncate(time.Millisecond)
	line := marshal(r)
	if s.torn {
		line = append([]byte{'\n'}, line...)
	}
	if _, err := s.file.Write(line); err != nil {
		s.torn = endsInsideLine(s.file)
		return err
	}
	s.torn = false
	return nil
}

// Sync puts what was recorded on disk, so that it outlasts a crash of the machine too.
func (s *Session) Sync() error {
	if s.file == nil {
		return nil
	}
	s.mu.Lock()
	first := !s.synced
	s.synced = true
	s.mu.Unlock()
	if first {
		defer chunks.SyncFolder(s.project.dir)
	}
	return s.file.Sync()
}

// BeginTurn marks a point that a rewind can return to.
func (s *Session) BeginTurn(prompt string) error {
	if err := s.lockAndSettle(); err != nil {
		return err
	}
	if err := s.write(record{Type: "turn", Turn: s.Turns() + 1, Prompt: Abridge(prompt, 200)}); err != nil {
		return err
	}
	if used, _ := os.ReadFile(s.project.path("used")); s.file != nil && string(used) != s.ID { // for when the clock cannot tell
		os.WriteFile(s.project.path("used"), []byte(s.ID), 0o600)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.turns, s.used = s.turns+1, true
	return nil
}

// Turns returns the number of turns in the conversation.
func (s *Session) Turns() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.turns
}

func (s *Session) timeline() (timeline, error) {
	if s.file == nil {
		return timeline{}, errors.New("this session is not saved, because of --no-session")
	}
	return readTimeline(s.file)
}

// Close lets another process open the session.
func (s *Session) Close() {
	if s.file != nil {
		s.kept.mu.Lock()
		defer s.kept.mu.Unlock()
		s.kept.watch = nil
		syscall.Flock(int(s.file.Fd()), syscall.LOCK_UN) // a child that is just starting shares the descriptor
		s.file.Close()
	}
}

// Discard closes the session, and deletes it if it is new and never had a turn.
func (s *Session) Discard() {
	s.mu.Lock()
	unused := s.file != nil && !s.used
	s.mu.Unlock()
	if unused {
		os.Remove(s.file.Name())
		os.Remove(s.statePath())
	}
	s.Close()
}
