package repl

import (
	"context"
	"slices"
	"sync"
	"syscall"
	"time"

	"crucible/agent/term"
)

// These join the pieces of a reply, or a command's output, into few writes. Keys are echoed at once.
const (
	replyInterval  = 50 * time.Millisecond
	outputInterval = 100 * time.Millisecond
)

// A console is the terminal and the loop that serves it.
type console struct {
	transcript
	ctx         context.Context
	stop        context.CancelCauseFunc
	tty         *term.TTY
	keys        []term.Key // read, but not yet handed out
	lastKey     time.Time  // when keys last arrived
	seconds     <-chan time.Time
	everySecond func()
	live        running
	bell        bool
	title       string

	mu     sync.Mutex
	posted []func()
	wake   chan struct{}
}

// post has the terminal's goroutine run f, in order. It never blocks, so that
// goroutine may call it too.
func (c *console) post(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.posted = append(c.posted, f)
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// runPosted takes one function at a time, since a question among them runs a loop of its own.
func (c *console) runPosted() {
	for {
		c.mu.Lock()
		if len(c.posted) == 0 {
			c.mu.Unlock()
			return
		}
		f := c.posted[0]
		c.posted = c.posted[1:]
		c.mu.Unlock()
		f()
	}
}

// nextKey keeps view on the screen until a key comes. It reports false instead
// when done is closed or the REPL stops. Keys that mean the same everywhere are handled here.
func (c *console) nextKey(view func() term.Block, done <-chan struct{}) (term.Key, bool) {
	for c.ctx.Err() == nil {
		if len(c.keys) == 0 && !c.waitForKeys(view, done) {
			break
		}
		key := c.keys[0]
		switch c.keys = c.keys[1:]; key.Name {
		case "ctrl+z":
			c.suspend()
		case "ctrl+l":
			c.screen.Clear()
		default:
			return key, true
		}
	}
	return term.Key{}, false
}

func (c *console) waitForKeys(view func() term.Block, done <-chan struct{}) bool {
	var frameDue <-chan time.Time
	for first := true; len(c.keys) == 0; first = false {
		if first || frameDue == nil && !c.screen.Squeezed(c.tty.Size()) {
			c.draw(view)
		}
		select {
		case <-c.ctx.Done():
			return false
		case <-done:
			return false
		case keys, alive := <-c.tty.Keys:
			if !alive {
				c.stop(errHangUp)
				return false
			}
			c.keys, c.lastKey = keys, time.Now()
		case <-c.wake:
			if c.runPosted(); frameDue == nil && c.live.id != "" {
				frameDue = time.After(outputInterval)
			} else if frameDue == nil {
				frameDue = time.After(replyInterval)
			}
		case <-frameDue:
			frameDue = nil
		case <-c.seconds:
			c.post(c.everySecond)
		case sig := <-c.tty.Signals:
			switch frameDue = nil; sig {
			case syscall.SIGTSTP:
				c.suspend()
			case syscall.SIGCONT:
				c.tty.Continue()
			case syscall.SIGWINCH:
				c.screen.Repaint()
			}
		}
	}
	return true
}

func (c *console) draw(view func() term.Block) {
	c.screen.Resize(c.tty.Size())
	block := view()
	if c.spacing != afterBlank && !slices.Contains(block.Rows[:min(block.Row, len(block.Rows))], "") { // a blank row sets the prompt apart
		block.Rows, block.Row = append([]string{""}, block.Rows...), block.Row+1
	}
	if c.tty.SetTitle(c.title); c.screen.Draw(block) != nil {
		c.stop(errHangUp)
	}
}

func (c *console) ring() {
	if c.bell {
		c.screen.Ring()
	}
}

// room returns the size that a view may have.
func (c *console) room() (width, height int) {
	width, height = c.screen.Room()
	return width, height - 1
}

// lend gives the terminal to another program for as long as run takes.
func (c *console) lend(run func() error) error {
	result := make(chan error, 1)
	c.screen.Release()
	if c.tty.Lend(c.ctx, func() { result <- run() }) != nil {
		c.stop(errHangUp)
		return context.Cause(c.ctx)
	}
	return <-result
}

func (c *console) suspend() {
	if c.screen.Release(); c.tty.Suspend() != nil {
		c.stop(errHangUp)
	}
}
