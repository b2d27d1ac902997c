// Package attach lets the REPL outlive its terminal.
//
// The REPL runs in a second process, the host, on a pseudo-terminal of its own. The process that the
// user started is a client: it only passes keys and output between the real terminal and the host.
// A later client finds the host by its note in crucible's home, and takes the place of the last one.
package attach

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	xterm "golang.org/x/term"

	"crucible/agent"
	"crucible/agent/repl"
)

// patience is how long a terminal may take no output, and how long a host may take to answer.
const patience = 5 * time.Second

// A message passes between a client and the host as its kind, the length of its text in two bytes, and the text.
type message struct {
	kind byte
	text string
}

const (
	data    = iota // keys or output
	resize         // the terminal's size
	greet          // the variables of a client that has knocked
	suspend        // Ctrl+Z
	stop           // the client got a signal, which the text names
	hangUp         // the terminal has gone

	// Each of these is the last that a client gets.
	ended    // the REPL has ended, with this error if any
	detached // it goes on without this terminal, and this is its farewell
	lost     // it is out of this terminal's reach, for this reason
	redirect // attach to this session instead
)

func (m message) send(to io.Writer) {
	size := min(len(m.text), math.MaxUint16)
	to.Write(append([]byte{m.kind, byte(size >> 8), byte(size)}, m.text[:size]...)) // a broken link shows in receive
}

// receive returns a lost message once the link has ended. Whatever is no message is the report of a crash.
func receive(from io.Reader) message {
	head := make([]byte, 3)
	if n, err := io.ReadFull(from, head); err != nil || head[0] > redirect {
		crash, _ := io.ReadAll(io.LimitReader(from, math.MaxUint16))
		return message{lost, strings.TrimSpace(hostLost + "\n" + string(head[:n]) + string(crash))}
	}
	text := make([]byte, binary.BigEndian.Uint16(head[1:]))
	n, _ := io.ReadFull(from, text)
	return message{head[0], string(text[:n])}
}

// Run runs the REPL so that its terminal can be replaced. If session is set it takes that one up,
// whether it still runs or has ended. Where no host can be started, the REPL runs in this process.
func Run(ctx context.Context, options agent.Options, start repl.Start, session string) error {
	hosted := os.Getenv(HostVariable)
	if os.Unsetenv(HostVariable); hosted != "" {
		session = hosted
	} else if options.Policies != nil && isAlive(session) {
		return errors.New("that session is still running, and --policy cannot be added to it; attach without the flag")
	} else if err := visit(ctx, session); !errors.Is(err, errNoHost) {
		return err
	}
	if note := readNote(session); note.Session != "" {
		options.Dir, options.Fork, start = note.Project, false, repl.Start{Session: note.Session, Yolo: start.Yolo}
	}
	if hosted == "" {
		return repl.Run(ctx, options, start)
	}
	return serve(ctx, options, start)
}

// startHost starts this program again, with the same arguments, on a new terminal that is set up like the user's.
func startHost(session string, cooked *xterm.State) (link, error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	master, _ := unix.Open("/dev/ptmx", flags|unix.O_NONBLOCK, 0) // a failure here makes the next steps fail
	defer unix.Close(master)
	unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0)
	number, noTerminal := unix.IoctlGetUint32(master, unix.TIOCGPTN)
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if noTerminal != nil || err != nil {
		return link{}, errNoHost
	}
	defer unix.Close(pair[1])
	slave, _ := unix.Open(fmt.Sprint("/dev/pts/", number), flags, 0)
	defer unix.Close(slave)
	xterm.Restore(slave, cooked)
	setSize(slave, windowSize())
	self, _ := os.Executable()
	pid, err := syscall.ForkExec(self, os.Args, &syscall.ProcAttr{
		Env: append(os.Environ(), HostVariable+"="+session),
		// Without a stderr, for which Go opens /dev/null: a crash would block on the terminal, which only the host reads.
		Files: []uintptr{uintptr(slave), uintptr(slave), math.MaxUint, uintptr(master), uintptr(pair[1])},
		// SIGCONT wakes a host whose client is killed while both are suspended.
		Sys: &syscall.SysProcAttr{Setsid: true, Setctty: true, Pdeathsig: syscall.SIGCONT},
	})
	if err != nil {
		return link{}, errNoHost
	}
	ours := os.NewFile(uintptr(pair[0]), "host")
	return link{ours, ours, pid}, nil
}

func windowSize() message {
	size, _ := unix.IoctlGetWinsize(unix.Stdout, unix.TIOCGWINSZ)
	return message{resize, fmt.Sprint(size.Row, size.Col)}
}

func setSize(terminal int, m message) {
	var size unix.Winsize
	fmt.Sscan(m.text, &size.Row, &size.Col)
	unix.IoctlSetWinsize(terminal, unix.TIOCSWINSZ, &size)
}
