package store

import (
	"context"
	"slices"
	"sync"
	"syscall"
	"time"
)

// pulse is how long a span stays open after its last command. That is too short for a person to act
// in, and spares a quick run of commands a scan each. It is also how often an open span touches the
// session file, whose time then tells when crucible was killed.
const pulse = 100 * time.Millisecond

// A Watch takes checkpoints around the commands of one turn. A nil Watch takes none.
type Watch struct {
	session *Session
	ctx     context.Context
	stop    func()

	// These are guarded by kept.mu.
	running   int
	lastEnded time.Time
	roots     []string
	timer     *time.Timer
}

// Watch starts to watch the turn that has just begun. When ctx ends, a checkpoint gets one more second.
func (s *Session) Watch(ctx context.Context, scope Scope) *Watch {
	if s.file == nil {
		return nil
	}
	own, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	release := context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, func() { cancel(context.Cause(ctx)) }) })
	w := &Watch{session: s, ctx: own, stop: func() { release(); cancel(nil) }}
	s.kept.mu.Lock()
	defer s.kept.mu.Unlock()
	s.kept.scope, s.kept.watch = scope, w
	return w
}

// BeforeCommand makes what changes from now on count as the turn's work, until done is called or the
// turn ends. Call Sync before the command starts.
func (w *Watch) BeforeCommand() (done func(), err error) {
	if w == nil {
		return func() {}, nil
	}
	k := w.session.kept
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := w.open(); err != nil {
		return nil, err
	}
	w.running++
	return sync.OnceFunc(func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		w.running, w.lastEnded = w.running-1, time.Now()
	}), nil
}

// Pause leaves what changes until resume is called to a person.
func (w *Watch) Pause() (resume func()) {
	if w == nil {
		return func() {}
	}
	k := w.session.kept
	k.mu.Lock()
	defer k.mu.Unlock()
	w.close() // after a failure, the next checkpoint closes the span as of now
	return func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if w.running > 0 && k.watch == w {
			w.open()
		}
	}
}

// End records what the turn's last commands changed. If it fails, that is tried again before the
// next turn or a rewind.
func (w *Watch) End() error {
	if w == nil {
		return nil
	}
	defer w.stop()
	k := w.session.kept
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.watch != w {
		return nil
	}
	k.watch = nil
	return w.close()
}

func (w *Watch) open() error {
	s := w.session
	if err := s.settle(w.ctx, ""); err != nil {
		return err
	}
	roots, _ := s.folders()
	if s.kept.open && slices.Equal(roots, w.roots) {
		return nil
	}
	if err := s.checkpoint(w.ctx, record{Open: true}, ""); err != nil {
		return err
	}
	if w.roots = roots; w.timer == nil {
		w.timer = time.AfterFunc(pulse, w.tick)
	}
	w.timer.Reset(pulse)
	return nil
}

func (w *Watch) close() error {
	k, now := w.session.kept, time.Now()
	if !k.open {
		return nil
	}
	err := w.session.checkpoint(w.ctx, record{Running: w.running > 0}, "")
	if err != nil && k.until.IsZero() {
		k.until = now
	}
	return err
}

func (w *Watch) tick() {
	k := w.session.kept
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case k.watch != w || !k.open || !k.until.IsZero():
	case w.running > 0:
		now := syscall.NsecToTimeval(time.Now().UnixNano())
		syscall.Utimes(w.session.file.Name(), []syscall.Timeval{now, now})
		w.timer.Reset(pulse)
	case time.Since(w.lastEnded) < pulse:
		w.timer.Reset(pulse - time.Since(w.lastEnded))
	default:
		w.close()
	}
}

// aroundWrite records one side of a file tool's write. It first ends an open span, so that the
// changes of a file are recorded in order and once each. A command that is running gets a new span.
func (s *Session) aroundWrite(written string, note func(context.Context) error) error {
	k := s.kept
	k.mu.Lock()
	defer k.mu.Unlock()
	ctx, running := context.Background(), false
	if k.watch != nil {
		ctx, running = k.watch.ctx, k.watch.running > 0
	}
	if k.open {
		if err := s.checkpoint(ctx, record{Open: running}, written); err != nil && written == "" {
			return err
		}
	}
	return note(ctx)
}
