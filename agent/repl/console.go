package repl

import (
	"context"
	"slices"
	"syscall"
	"time"

	"crucible/agent/term"
)

// These join the pieces of a reply, or a command's output, into few writes. Keys are echoed at once.
const (
	replyInterval  = 50 * time.Millisecond
	outputInterval = 100 * time.Millisecond
)

// post has the terminal's goroutine run f, in order. It never blocks, so that
// goroutine may call it too.
func (r *repl) post(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.posted = append(r.posted, f)
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// runPosted takes one function at a time, since a question among them runs a loop of its own.
func (r *repl) runPosted() {
	for r.mu.Lock(); len(r.posted) > 0; r.mu.Lock() {
		f := r.posted[0]
		r.posted = r.posted[1:]
		r.mu.Unlock()
		f()
	}
	r.mu.Unlock()
}

// nextKey keeps view on the screen until a key comes. It reports false instead
// when done is closed or the REPL stops. Keys that mean the same everywhere are handled here.
func (r *repl) nextKey(view func() term.Block, done <-chan struct{}) (term.Key, bool) {
	for r.ctx.Err() == nil && r.waitForKeys(view, done) {
		key := r.keys[0]
		switch r.keys = r.keys[1:]; {
		case key.Name == "ctrl+z":
			r.suspend()
		case key.Name == "ctrl+l":
			r.screen.Clear()
		case key.Name == "shift+tab" && r.cancelWork != nil:
			r.cycleMode()
		default:
			return key, true
		}
	}
	return term.Key{}, false
}

func (r *repl) waitForKeys(view func() term.Block, done <-chan struct{}) bool {
	var frameDue <-chan time.Time
	for first := true; len(r.keys) == 0; first = false {
		if first || frameDue == nil && !r.screen.Squeezed(r.tty.Size()) {
			r.draw(view)
		}
		select {
		case <-r.ctx.Done():
			return false
		case <-done:
			return false
		case keys, alive := <-r.tty.Keys:
			if r.keys, r.lastKey = keys, time.Now(); !alive {
				r.stop(errHangUp)
				return false
			}
		case <-r.wake:
			if r.runPosted(); frameDue == nil && r.live.id != "" {
				frameDue = time.After(outputInterval)
			} else if frameDue == nil {
				frameDue = time.After(replyInterval)
			}
		case <-frameDue:
			frameDue = nil
		case <-r.seconds:
			r.post(r.countTokens)
		case sig := <-r.tty.Signals:
			switch frameDue = nil; sig {
			case syscall.SIGTSTP:
				r.suspend()
			case syscall.SIGCONT:
				r.tty.Continue()
			case syscall.SIGWINCH:
				r.screen.Repaint()
			}
		}
	}
	return true
}

func (r *repl) draw(view func() term.Block) {
	r.screen.Resize(r.tty.Size())
	block := view()
	if r.owed > 0 && !slices.Contains(block.Rows[:min(block.Row, len(block.Rows))], "") { // a blank row sets the prompt apart
		block.Rows, block.Row = append([]string{""}, block.Rows...), block.Row+1
	}
	if r.tty.SetTitle(r.title); r.screen.Draw(block) != nil {
		r.stop(errHangUp)
	}
}

func (r *repl) ring() {
	if r.bell {
		r.screen.Ring()
	}
}

// room returns the size that a view may have.
func (r *repl) room() (width, height int) {
	width, height = r.screen.Room()
	return width, height - 1
}

// lend gives the terminal to another program for as long as run takes.
func (r *repl) lend(run func() error) error {
	result := make(chan error, 1)
	r.screen.Release()
	if r.tty.Lend(r.ctx, func() { result <- run() }) != nil {
		r.stop(errHangUp)
		return context.Cause(r.ctx)
	}
	return <-result
}

func (r *repl) suspend() {
	if r.screen.Release(); r.tty.Suspend() != nil {
		r.stop(errHangUp)
	}
}
