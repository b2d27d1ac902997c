package term

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

const (
	markPastes   = "\x1b[?2004h"
	unmarkPastes = "\x1b[?2004l"
	saveTitle    = "\x1b[22;2t"
	restoreTitle = "\x1b]2;\a\x1b[23;2t" // a terminal that cannot save a title goes back to its default
)

// A TTY is the real terminal, in raw mode until Close. Only one goroutine may call its methods.
type TTY struct {
	Mode Mode
	// Keys delivers the keys of each read. It is closed when the terminal goes away.
	Keys chan []Key
	// Signals delivers SIGWINCH, SIGTSTP and SIGCONT. Answer the last two with Suspend and Continue.
	Signals chan os.Signal
	// DropsUnread makes Lend throw away what was typed for the borrower and not read, such as a password.
	DropsUnread bool

	in, out  *os.File
	cooked   *term.State
	stopKeys func() // nil while the terminal is not ours
	hungUp   sync.Once
	title    string // empty while the window has its own
}

// Open takes over the terminal. TERM and NO_COLOR decide its Mode.
//
// A crash on another goroutine runs no deferred Close. So from here on a crash ends the
// process by SIGABRT: a shell restores the terminal after a job that a signal has ended.
func Open(in, out *os.File) (*TTY, error) {
	debug.SetTraceback("crash")
	t := &TTY{in: in, out: out, Keys: make(chan []Key), Signals: make(chan os.Signal, 8)}
	if os.Getenv("TERM") == "dumb" {
		t.Mode = Dumb
	} else if os.Getenv("NO_COLOR") != "" {
		t.Mode = NoColour
	}
	var err error
	if t.cooked, err = term.GetState(int(in.Fd())); err == nil {
		err = t.take()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot set up the terminal: %w", err)
	}
	return t, nil
}

// Close puts the terminal back as it was found. It may be called twice.
func (t *TTY) Close() {
	if t.stopKeys == nil {
		return
	}
	t.stopKeys()
	t.stopKeys = nil
	if t.title != "" {
		t.title = ""
		t.send(restoreTitle)
	}
	t.send(unmarkPastes)
	term.Restore(int(t.in.Fd()), t.cooked) // fails only when the terminal is gone
}

// SetTitle names the window until the terminal is closed, lent or suspended.
func (t *TTY) SetTitle(title string) {
	if title == t.title || t.stopKeys == nil {
		return
	}
	if t.title == "" {
		t.send(saveTitle)
	}
	t.title = title
	t.send("\x1b]2;" + Visible(title) + "\a")
}

// Size returns the width and height, or 80 by 24 where the terminal reports none.
func (t *TTY) Size() (width, height int) {
	width, height, err := term.GetSize(int(t.out.Fd()))
	if err != nil || width == 0 || height == 0 {
		return 80, 24
	}
	return width, height
}

// Lend restores the terminal while run uses it, and then takes it back. If ctx ends
// first, it leaves the terminal to run and returns the context's error.
func (t *TTY) Lend(ctx context.Context, run func()) error {
	t.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		run()
	}()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-done:
			return t.take()
		case sig := <-t.Signals:
			if sig == syscall.SIGTSTP { // Ctrl+Z stopped the borrower; the shell waits for us too
				stopJob()
			}
		}
	}
}

// Suspend restores the terminal and stops the process, as Ctrl+Z does in a shell.
// It returns after fg.
func (t *TTY) Suspend() error {
	t.Close()
	stopJob()
	return t.take()
}

// Continue sets raw mode again, which a shell undoes while something else has stopped the process.
func (t *TTY) Continue() {
	if t.stopKeys != nil {
		term.MakeRaw(int(t.in.Fd()))
		t.send(markPastes)
	}
}

// stopJob stops the process group until it is continued. It uses SIGSTOP because a
// Go program cannot give SIGTSTP back to the kernel once it has caught it.
func stopJob() {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	if session, err := unix.Getsid(0); err == nil && session == syscall.Getpgrp() {
		return // no shell with job control started us, so nobody could type fg
	}
	if syscall.Kill(0, syscall.SIGSTOP) == nil {
		<-continued
	}
}

func (t *TTY) send(codes string) {
	if t.Mode != Dumb {
		t.out.WriteString(codes) // a lost terminal shows in Keys
	}
}

func (t *TTY) take() error {
	signal.Notify(t.Signals, syscall.SIGWINCH, syscall.SIGTSTP, syscall.SIGCONT)
	fd := int(t.in.Fd())
	typedAhead, _ := waitForInput(time.Microsecond, fd, fd)
	if _, err := term.MakeRaw(fd); err != nil {
		return err
	}
	for unread := t.DropsUnread; unread; {
		if unread, _ = waitForInput(time.Microsecond, fd, fd); unread {
			n, _ := unix.Read(fd, make([]byte, 4096))
			unread, typedAhead = n > 0, false
		}
	}
	wake, waker, err := os.Pipe()
	if err != nil {
		term.Restore(fd, t.cooked)
		return err
	}
	t.send(markPastes)
	var reader sync.WaitGroup
	stop := make(chan struct{})
	reader.Go(func() { t.readKeys(wake, stop, typedAhead) })
	t.stopKeys = func() {
		close(stop)
		waker.Close()
		reader.Wait()
	}
	return nil
}

// readKeys runs until stop and the other end of wake are closed, or the terminal goes away. It only
// reads what is already there, so that once stopped it steals no key from another program.
func (t *TTY) readKeys(wake *os.File, stop <-chan struct{}, typedAhead bool) {
	defer wake.Close()
	var keys decoder
	fd, buffer := int(t.in.Fd()), make([]byte, 32<<10)
	for {
		ready, woken := waitForInput(keys.patience(), fd, int(wake.Fd()))
		if woken {
			return
		}
		var batch []Key
		if ready {
			n, err := unix.Read(fd, buffer)
			if err == unix.EINTR || err == unix.EAGAIN {
				continue
			} else if n <= 0 {
				t.hungUp.Do(func() { close(t.Keys) })
				return
			}
			chunk := buffer[:n]
			if typedAhead { // before raw mode, the terminal turned each Enter into Ctrl+J
				chunk, typedAhead = bytes.ReplaceAll(chunk, []byte("\n"), []byte("\r")), false
			}
			batch = keys.feed(chunk)
		} else {
			batch = keys.flush()
		}
		select {
		case t.Keys <- batch:
		case <-stop:
			return
		}
	}
}

// waitForInput says which of two descriptors can be read. A zero limit waits for
// ever. It uses select because poll does not work on a macOS terminal.
func waitForInput(limit time.Duration, first, second int) (bool, bool) {
	for {
		var set unix.FdSet
		set.Set(first)
		set.Set(second)
		var timeout *unix.Timeval
		if limit > 0 {
			timeout = new(unix.NsecToTimeval(limit.Nanoseconds()))
		}
		if _, err := unix.Select(max(first, second)+1, &set, nil, nil, timeout); err != unix.EINTR {
			return set.IsSet(first), set.IsSet(second) && err == nil
		}
	}
}
