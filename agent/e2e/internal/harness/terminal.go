//go:build linux

package harness

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"crucible/agent/term/termtest"
)

// Patience is how long a terminal test waits for something to show.
const Patience = 30 * time.Second

// RoleVariable tells a test binary which role StandIn started it in.
const RoleVariable = "E2E_ROLE"

// A Terminal is a program on a real pty, with an emulator that shows what its user would see.
type Terminal struct {
	*termtest.Emulator
	t       testing.TB
	Cmd     *exec.Cmd
	Master  *os.File
	Started time.Time
	output  chan struct{} // has a value when there is new output
	Exited  chan struct{}
	mark    int // where the text since the last entered line starts
}

// REPL starts crucible on an 80x24 terminal, and waits for the prompt.
func (w *World) REPL(args ...string) *Terminal {
	term := StartOnTerminal(w.T, w.Command(args...), 80, 24)
	term.AwaitPrompt()
	return term
}

// StandIn returns a command that runs this test binary in a role. The init function that knows
// the role takes over, so a test can run crucible's code beside its own in one process.
func (w *World) StandIn(role string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		w.T.Fatal(err)
	}
	cmd := exec.Command(self, args...)
	cmd.Dir, cmd.Env = w.Project, append([]string{RoleVariable + "=" + role}, w.Env...)
	return cmd
}

// StartOnTerminal starts cmd as the leader of a session on a new pty. TERM is xterm
// unless the environment of cmd says otherwise.
func StartOnTerminal(t testing.TB, cmd *exec.Cmd, width, height int) *Terminal {
	t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	term := &Terminal{Emulator: termtest.New(width, height), t: t, Cmd: cmd, Master: master}
	term.output, term.Exited = make(chan struct{}, 1), make(chan struct{})
	var number int
	term.ioctl(func(fd int) error { return unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0) })
	term.ioctl(func(fd int) (err error) { number, err = unix.IoctlGetInt(fd, unix.TIOCGPTN); return err })
	term.Resize(width, height)
	slave, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer slave.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = slave, slave, slave
	cmd.Env = append([]string{"TERM=xterm-256color"}, cmd.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	term.Started = time.Now()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(term.Exited)
		io.Copy(term, master)
		cmd.Wait()
	}()
	t.Cleanup(func() {
		term.HangUp()
		select {
		case <-term.Exited:
		case <-time.After(Patience):
			cmd.Process.Kill()
			t.Error("the program outlived its terminal")
		}
	})
	return term
}

func (term *Terminal) Write(p []byte) (int, error) {
	term.Emulator.Write(p)
	select {
	case term.output <- struct{}{}:
	default:
	}
	return len(p), nil
}

// ioctl avoids File.Fd, after which Close would no longer interrupt a Read.
func (term *Terminal) ioctl(call func(fd int) error) {
	term.t.Helper()
	conn, err := term.Master.SyscallConn()
	if err == nil {
		conn.Control(func(fd uintptr) { err = call(int(fd)) })
	}
	if err != nil {
		term.t.Fatal(err)
	}
}

func (term *Terminal) Resize(width, height int) {
	term.Emulator.Resize(width, height)
	term.ioctl(func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: uint16(width), Row: uint16(height)})
	})
}

// IsRaw reports whether the terminal is out of its ordinary line mode.
func (term *Terminal) IsRaw() (raw bool) {
	term.ioctl(func(fd int) error {
		state, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		raw = err == nil && state.Lflag&(unix.ICANON|unix.ECHO) != unix.ICANON|unix.ECHO
		return err
	})
	return raw
}

// HangUp takes the terminal away, as a dropped connection does.
func (term *Terminal) HangUp() { term.Master.Close() }

// Send types keys.
func (term *Terminal) Send(keys string) {
	term.t.Helper()
	if _, err := term.Master.WriteString(keys); err != nil {
		term.t.Fatal(err)
	}
}

// Enter types a line and Enter. From then on, Recent and Await see only what follows.
func (term *Terminal) Enter(line string) {
	term.t.Helper()
	above, _ := term.AroundCursor()
	term.mark = len(above)
	term.Send(line + "\r")
}

// Run enters a line, waits for the prompt to come back, and returns what was printed meanwhile.
func (term *Terminal) Run(line string) string {
	term.t.Helper()
	term.Enter(line)
	return term.AwaitPrompt()
}

// Recent returns the text since the last entered line, the prompt and the footer included.
func (term *Terminal) Recent() string {
	text := term.Text()
	return text[min(term.mark, len(text)):]
}

// Await waits until Recent holds every one of the texts.
func (term *Terminal) Await(texts ...string) {
	term.t.Helper()
	for _, text := range texts {
		term.Until(fmt.Sprintf("%q", text), func() bool { return strings.Contains(term.Recent(), text) })
	}
}

// AwaitPrompt waits until the REPL has printed something since the last entered line, and is idle.
// It returns what was printed.
func (term *Terminal) AwaitPrompt() (printed string) {
	term.t.Helper()
	term.Until("the idle prompt", func() bool {
		above, below := term.AroundCursor()
		printed = above[min(term.mark, len(above)):]
		idle := strings.Contains(below, "● your turn") || strings.Contains(below, "● waiting")
		return strings.Contains(printed, "\n\n") && strings.HasPrefix(below, "> ") && idle
	})
	return printed
}

// Answer waits until a question takes keys, presses one, and waits until that has an effect.
func (term *Terminal) Answer(key string) {
	term.t.Helper()
	var before string
	term.Until("a question that takes keys", func() bool {
		var below string
		before, below = term.AroundCursor()
		line, _, _ := strings.Cut(below, "\n")
		return strings.HasPrefix(line, "? ") && strings.HasSuffix(line, "] ")
	})
	term.Send(key)
	term.Until("the answer to be taken", func() bool {
		above, below := term.AroundCursor()
		line, _, _ := strings.Cut(below, "\n")
		return above != before || !strings.HasSuffix(line, "] ")
	})
}

// Until waits for a condition, and shows the terminal if it never holds.
func (term *Terminal) Until(what string, happened func() bool) {
	term.t.Helper()
	for deadline := time.Now().Add(Patience); !happened(); {
		select {
		case <-term.output:
		case <-time.After(5 * time.Millisecond):
		}
		if time.Now().After(deadline) {
			text := term.Text()
			term.t.Fatalf("waited in vain for %s; the terminal ends with:\n%s", what, text[max(0, len(text)-3000):])
		}
	}
}

// Wait returns the program's exit status.
func (term *Terminal) Wait() int {
	term.t.Helper()
	term.Until("the exit", term.HasExited)
	return term.Cmd.ProcessState.ExitCode()
}

func (term *Terminal) HasExited() bool {
	select {
	case <-term.Exited:
		return true
	default:
		return false
	}
}

const (
	KeyEsc      = "\x1b"
	KeyUp       = "\x1b[A"
	KeyShiftTab = "\x1b[Z"
)
