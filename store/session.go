package store

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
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
	ID         string
	project    Project
	from       string // the session that it is a copy of
	backup     string // the latest copy of the state
	chunks     *chunks.Store
	watch      *watch
	named      sync.Once  // puts the file's name on disk
	unfinished *fileState // the snapshot of a write that a kill cut short

	file  *os.File // nil if unsaved
	turns atomic.Int32
	used  atomic.Bool // it is worth keeping

	mu    sync.Mutex // guards the end of the file, and the rest
	older bool       // its header is that of an earlier format or of another session, until the next record
}

// Unsaved returns a session that needs no home.
func Unsaved() *Session {
	return &Session{ID: time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:8]), watch: new(watch)}
}

func (p Project) NewSession() (*Session, error) {
	if err := makeFolderFor(p.path("session"), 0o600); err != nil {
		return nil, err
	}
	s, err := p.hold(Unsaved().ID, os.O_CREATE|os.O_EXCL)
	if err != nil {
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
	s, err := p.hold(id, 0)
	if err != nil {
		return nil, Conversation{}, err
	}
	s.used.Store(true)
	t, past, err := s.load()
	s.older = t.version < formatVersion
	if err = cmp.Or(err, s.takeOver(t)); err != nil {
		s.Close()
		return nil, past, fmt.Errorf("session %s: %w", id, err)
	}
	return s, past, nil
}

// Fork opens a copy of a session, even of one that another process holds.
func (p Project) Fork(id string) (s *Session, past Conversation, err error) {
	source, err := p.openSessionFile(id, os.O_RDONLY)
	if err != nil {
		return nil, past, err
	}
	defer source.Close()
	copied := Unsaved().ID
	if err = create(p.path(copied+".jsonl"), source); err == nil {
		s, past, err = p.OpenSession(copied)
	}
	if err != nil {
		os.Remove(p.path(copied + ".jsonl"))
		return nil, past, err
	}
	s.used.Store(false)
	// The copy must not mend what is still being written. A source that is gone may have had its contents freed.
	if s.unfinished != nil || !s.watch.opened.IsZero() || isMissing(source.Name()) {
		s.Discard()
		return nil, past, fmt.Errorf("session %s is in the middle of a write or a command: %w, or was killed; wait, or resume it first", id, ErrSessionLocked)
	}
	s.older, s.from = true, id
	return s, past, nil
}

// load reads the conversation as the file now has it.
func (s *Session) load() (t timeline, past Conversation, err error) {
	if t, err = s.timeline(); err == nil {
		s.turns.Store(int32(len(t.turns)))
		past, err = t.conversation()
	}
	return t, past, err
}

func endsInsideLine(file *os.File) bool {
	last := []byte{'\n'}
	size, _ := file.Seek(0, io.SeekEnd)
	file.ReadAt(last, size-1)
	return last[0] != '\n'
}

// openSessionFile takes an id only if it is a plain name, so that it cannot lead out of the folder.
func (p Project) openSessionFile(id string, flag int) (*os.File, error) {
	unknown := fmt.Errorf("session %q: %w; `crucible sessions list` lists them", id, ErrUnknownSession)
	if len(id) > 128 || !regexp.MustCompile(`^[\w-]+$`).MatchString(id) {
		return nil, unknown
	}
	file, err := openRegular(p.path(id+".jsonl"), flag, 0o600)
	if isAbsent(err) {
		return nil, unknown
	}
	return file, err
}

// hold opens a session's file and locks it. The kernel lets go when the process ends, however it ends.
func (p Project) hold(id string, flag int) (*Session, error) {
	file, err := p.openSessionFile(id, flag|os.O_RDWR|os.O_APPEND)
	switch {
	case err != nil:
		return nil, err
	case syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == syscall.EWOULDBLOCK:
		file.Close()
		return nil, fmt.Errorf("session %s is in use: %w; end that one, or start a new session", id, ErrSessionLocked)
	case isMissing(file.Name()): // deleted between the two steps
		file.Close()
		return nil, fmt.Errorf("session %q: %w", id, ErrUnknownSession)
	}
	return &Session{ID: id, project: p, file: file, chunks: p.contents(), watch: new(watch)}, nil
}

func (p Project) contents() *chunks.Store { return &chunks.Store{Dir: p.path("snapshots")} }

func (s *Session) header() record {
	return record{Type: "session", Version: formatVersion, Project: s.project.Root, From: s.from}
}

// Saved reports whether the session has a file.
func (s *Session) Saved() bool { return s.file != nil }

func (s *Session) write(r record) error {
	if s.file == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r.Time = time.Now().UTC().Truncate(time.Millisecond)
	line := marshal(r)
	if s.older { // so that an earlier release does not rewind what it cannot read
		line = append(marshal(s.header()), line...)
		s.used.Store(true) // a fork now differs from its original
	}
	if endsInsideLine(s.file) {
		line = append([]byte{'\n'}, line...)
	}
	_, err := s.file.Write(line)
	s.older = s.older && err != nil
	return err
}

// Sync puts what was recorded on disk, so that it outlasts a crash of the machine too.
func (s *Session) Sync() error {
	if s.file == nil {
		return nil
	}
	defer s.named.Do(func() { chunks.Sync(s.project.dir) })
	return s.file.Sync()
}

// BeginTurn marks a point that a rewind can return to.
func (s *Session) BeginTurn(prompt string) error {
	if err := s.settle(); err != nil {
		return err
	}
	if err := s.write(record{Type: "turn", Turn: s.Turns() + 1, Prompt: Abridge(prompt, 200)}); err != nil {
		return err
	}
	if used, _ := os.ReadFile(s.project.path("used")); s.file != nil && string(used) != s.ID { // for when the clock cannot tell
		os.WriteFile(s.project.path("used"), []byte(s.ID), 0o600)
	}
	s.turns.Add(1)
	s.used.Store(true)
	return nil
}

// Turns returns the number of turns in the conversation.
func (s *Session) Turns() int { return int(s.turns.Load()) }

func (s *Session) timeline() (timeline, error) {
	if s.file == nil {
		return timeline{}, errors.New("this session is not saved, because of --no-session")
	}
	return readTimeline(s.file)
}

// Close lets another process open the session.
func (s *Session) Close() {
	if s.file != nil {
		s.watch.Lock()
		defer s.watch.Unlock()
		s.watch.ctx, s.watch.running, s.watch.opened = nil, 0, time.Time{}
		syscall.Flock(int(s.file.Fd()), syscall.LOCK_UN) // a child that is just starting shares the descriptor
		s.file.Close()
	}
}

// Discard closes the session, and deletes it if it is new and never had a turn, or is a fork with no record of its own.
func (s *Session) Discard() {
	defer s.Close()
	if s.file != nil && !s.used.Load() {
		os.Remove(s.file.Name())
		os.Remove(s.statePath())
	}
}
