package attach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	xterm "golang.org/x/term"

	"crucible/agent/proc"
	"crucible/agent/term"
)

// loginVariables describe the terminal and the login, and so follow the client.
const loginVariables = "TERM COLORTERM NO_COLOR DISPLAY XAUTHORITY SSH_CONNECTION SSH_CLIENT SSH_AUTH_SOCK CRUCIBLE_LINK"

const hostLost = "the session's process has ended or does not answer; crucible attach tries again"

var errNoHost = errors.New("no host can be started")

// A link is one side's end of the connection between a client and the host.
type link struct {
	in, out *os.File
	pid     int // of the host
}

// signal goes to the host's group. A note that was written in another container may name a stranger.
func (l link) signal(sig syscall.Signal) {
	if session, _ := unix.Getsid(l.pid); session == l.pid && l.pid > 1 {
		unix.Kill(-l.pid, sig)
	}
}

// connect starts a host if the session has none. Otherwise it makes two named pipes, and knocks with
// the name of their folder. The host removes them.
func connect(session string, cooked *xterm.State) (link, error) {
	door, err := findDoor(session)
	if err != nil {
		return startHost(cmp.Or(session, "-"), cooked)
	}
	defer door.Close()
	l := link{pid: readNote(session).PID}
	if own, _ := unix.Getsid(0); own == l.pid {
		return l, errors.New("this command runs inside that session")
	}
	dir, err := os.MkdirTemp(folder(), "client-")
	if err != nil {
		return l, err
	}
	// A pipe that is opened both ways waits for nobody. If it could not be made, opening it fails.
	open := func(name string, access int) *os.File {
		unix.Mkfifo(filepath.Join(dir, name), 0o600)
		file, failure := os.OpenFile(filepath.Join(dir, name), access, 0)
		err = cmp.Or(err, failure)
		return file
	}
	standIn := open("output", os.O_RDWR)
	time.AfterFunc(patience, func() { // from then on, the output ends if no host writes it
		os.RemoveAll(dir)
		standIn.Close()
	})
	l.in, l.out = open("output", os.O_RDONLY|unix.O_NONBLOCK), open("keys", os.O_RDWR)
	windowSize().send(l.out)
	hello := message{kind: greet}
	for name := range strings.FieldsSeq(loginVariables) {
		hello.text += name + "=" + os.Getenv(name) + "\n"
	}
	hello.send(l.out)
	fmt.Fprintln(door, filepath.Base(dir))
	l.signal(unix.SIGCONT) // another client may have suspended it
	return l, err
}

// A console is the user's real terminal.
type console struct {
	cooked *xterm.State
	taken  bool         // a host has written to it
	input  chan message // for the host
}

// visit relays between the terminal and the host of a session, which it starts if there is none.
func visit(ctx context.Context, session string) error {
	cooked, err := xterm.GetState(unix.Stdin)
	if err != nil {
		return errNoHost
	}
	defer xterm.Restore(unix.Stdin, cooked)
	c := &console{cooked: cooked, input: make(chan message)}
	for {
		l, err := connect(session, cooked)
		if err != nil {
			return err
		}
		last := c.relay(ctx, l)
		if c.taken && (last.kind == detached || last.kind == lost) {
			term.Abandon(os.Stdout)
		}
		switch {
		case last.kind == redirect:
			session = last.text
		case last.kind == lost && !c.taken && ctx.Err() != nil: // Ctrl+C reaches a host until it has its own terminal
			return context.Cause(ctx)
		case last.kind == detached, last.text == "":
			fmt.Print(last.text)
			return nil
		default:
			return errors.New(last.text)
		}
	}
}

// relay shows the host's output, and returns its last message.
func (c *console) relay(ctx context.Context, l link) message {
	done := make(chan struct{})
	defer close(done)
	go c.forward(ctx, l, done)
	for {
		switch m := receive(l.in); m.kind {
		case data:
			if !c.taken { // only now is the REPL ready for what was typed ahead
				c.take()
			}
			os.Stdout.WriteString(m.text)
		case suspend:
			l.signal(unix.SIGSTOP)
			xterm.Restore(unix.Stdin, c.cooked)
			term.StopJob()
			xterm.MakeRaw(unix.Stdin)
			l.signal(unix.SIGCONT)
		default:
			return m
		}
	}
}

// take puts the terminal in raw mode, and starts to read it.
func (c *console) take() {
	c.taken = true
	typedAhead, _ := unix.IoctlGetInt(unix.Stdin, unix.TIOCINQ)
	xterm.MakeRaw(unix.Stdin)
	go func() {
		for keys := make([]byte, 32<<10); ; typedAhead = 0 {
			n, err := os.Stdin.Read(keys)
			if err != nil {
				c.input <- message{kind: hangUp}
				return
			}
			typed := string(keys[:n])
			if typedAhead > 0 { // before raw mode, the terminal turned each Enter into Ctrl+J
				typed = strings.ReplaceAll(typed, "\n", "\r")
			}
			c.input <- message{data, typed}
		}
	}()
}

// forward tells the host of keys and signals. It goes on while the terminal takes no output.
func (c *console) forward(ctx context.Context, l link, done <-chan struct{}) {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, unix.SIGWINCH, unix.SIGTSTP, unix.SIGCONT)
	defer signal.Stop(signals)
	for stopped := ctx.Done(); ; {
		var m message
		select {
		case <-done:
			return
		case m = <-c.input:
		case <-stopped:
			m, stopped = message{stop, context.Cause(ctx).Error()}, nil
			if context.Cause(ctx) == proc.ErrHangUp {
				m.kind = hangUp
			}
		case sig := <-signals:
			if m = windowSize(); sig == unix.SIGTSTP {
				m.kind = suspend
			} else if sig == unix.SIGCONT { // a shell undoes raw mode while something else has stopped this process
				xterm.MakeRaw(unix.Stdin)
				l.signal(unix.SIGCONT)
			}
		}
		if m.send(l.out); m.kind == hangUp { // a host that stops with its terminal has ended by then
			time.AfterFunc(2*time.Second, func() { l.in.Close() })
		}
	}
}
