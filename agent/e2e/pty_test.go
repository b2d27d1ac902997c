//go:build linux

package e2e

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

// ptyPatience is how long a terminal test waits for something to show.
const ptyPatience = 30 * time.Second

const roleVariable = "E2E_ROLE"

// A terminal is a program on a real pty, with an emulator that shows what its user would see.
type terminal struct {
	*termtest.Emulator
	t       testing.TB
	cmd     *exec.Cmd
	master  *os.File
	started time.Time
	output  chan struct{} // has a value when there is new output
	exited  chan struct{}
	mark    int // where the text since the last entered line starts
}

// repl starts crucible on an 80x24 terminal, and waits for the prompt.
func (w *world) repl(args ...string) *terminal {
	term := startOnTerminal(w.t, w.command(args...), 80, 24)
	term.awaitPrompt()
	return term
}

// standIn returns a command that runs this test binary in a role. The init function that knows
// the role takes over, so a test can run crucible's code beside its own in one process.
func (w *world) standIn(role string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		w.t.Fatal(err)
	}
	cmd := exec.Command(self, args...)
	cmd.Dir, cmd.Env = w.Project, append([]string{roleVariable + "=" + role}, w.Env...)
	return cmd
}

// startOnTerminal starts cmd as the leader of a session on a new pty. TERM is xterm
// unless the environment of cmd says otherwise.
func startOnTerminal(t testing.TB, cmd *exec.Cmd, width, height int) *terminal {
	t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	term := &terminal{Emulator: termtest.New(width, height), t: t, cmd: cmd, master: master}
	term.output, term.exited = make(chan struct{}, 1), make(chan struct{})
	var number int
	term.ioctl(func(fd int) error { return unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0) })
	term.ioctl(func(fd int) (err error) { number, err = unix.IoctlGetInt(fd, unix.TIOCGPTN); return err })
	term.resize(width, height)
	slave, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer slave.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = slave, slave, slave
	cmd.Env = append([]string{"TERM=xterm-256color"}, cmd.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	term.started = time.Now()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(term.exited)
		io.Copy(term, master)
		cmd.Wait()
	}()
	t.Cleanup(func() {
		term.hangUp()
		select {
		case <-term.exited:
		case <-time.After(ptyPatience):
			cmd.Process.Kill()
			t.Error("the program outlived its terminal")
		}
	})
	return term
}

func (term *terminal) Write(p []byte) (int, error) {
	term.Emulator.Write(p)
	select {
	case term.output <- struct{}{}:
	default:
	}
	return len(p), nil
}

// ioctl avoids File.Fd, after which Close would no longer interrupt a Read.
func (term *terminal) ioctl(call func(fd int) error) {
	term.t.Helper()
	conn, err := term.master.SyscallConn()
	if err == nil {
		conn.Control(func(fd uintptr) { err = call(int(fd)) })
	}
	if err != nil {
		term.t.Fatal(err)
	}
}

func (term *terminal) resize(width, height int) {
	term.Resize(width, height)
	term.ioctl(func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: uint16(width), Row: uint16(height)})
	})
}

// isRaw reports whether the terminal is out of its ordinary line mode.
func (term *terminal) isRaw() (raw bool) {
	term.ioctl(func(fd int) error {
		state, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		raw = err == nil && state.Lflag&(unix.ICANON|unix.ECHO) != unix.ICANON|unix.ECHO
		return err
	})
	return raw
}

// hangUp takes the terminal away, as a dropped connection does.
func (term *terminal) hangUp() { term.master.Close() }

// send types keys.
func (term *terminal) send(keys string) {
	term.t.Helper()
	if _, err := term.master.WriteString(keys); err != nil {
		term.t.Fatal(err)
	}
}

// enter types a line and Enter. From then on, recent and await see only what follows.
func (term *terminal) enter(line string) {
	term.t.Helper()
	above, _ := term.AroundCursor()
	term.mark = len(above)
	term.send(line + "\r")
}

// run enters a line, waits for the prompt to come back, and returns what was printed meanwhile.
func (term *terminal) run(line string) string {
	term.t.Helper()
	term.enter(line)
	return term.awaitPrompt()
}

// recent returns the text since the last entered line, the prompt and the footer included.
func (term *terminal) recent() string {
	text := term.Text()
	return text[min(term.mark, len(text)):]
}

// await waits until recent holds every one of the texts.
func (term *terminal) await(texts ...string) {
	term.t.Helper()
	for _, text := range texts {
		term.until(fmt.Sprintf("%q", text), func() bool { return strings.Contains(term.recent(), text) })
	}
}

// awaitPrompt waits until the REPL has printed something since the last entered line, and is idle.
// It returns what was printed.
func (term *terminal) awaitPrompt() (printed string) {
	term.t.Helper()
	term.until("the idle prompt", func() bool {
		above, below := term.AroundCursor()
		printed = above[min(term.mark, len(above)):]
		idle := strings.Contains(below, "● your turn") || strings.Contains(below, "● waiting")
		return strings.Contains(printed, "\n\n") && strings.HasPrefix(below, "> ") && idle
	})
	return printed
}

// answer waits until a question takes keys, presses one, and waits until that has an effect.
func (term *terminal) answer(key string) {
	term.t.Helper()
	var before string
	term.until("a question that takes keys", func() bool {
		var below string
		before, below = term.AroundCursor()
		line, _, _ := strings.Cut(below, "\n")
		return strings.HasPrefix(line, "? ") && strings.HasSuffix(line, "] ")
	})
	term.send(key)
	term.until("the answer to be taken", func() bool {
		above, below := term.AroundCursor()
		line, _, _ := strings.Cut(below, "\n")
		return above != before || !strings.HasSuffix(line, "] ")
	})
}

func (term *terminal) until(what string, happened func() bool) {
	term.t.Helper()
	for deadline := time.Now().Add(ptyPatience); !happened(); {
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

// wait returns the program's exit status.
func (term *terminal) wait() int {
	term.t.Helper()
	term.until("the exit", term.hasExited)
	return term.cmd.ProcessState.ExitCode()
}

func (term *terminal) hasExited() bool {
	select {
	case <-term.exited:
		return true
	default:
		return false
	}
}
