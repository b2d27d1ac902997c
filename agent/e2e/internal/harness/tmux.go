//go:build interop && linux

package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	xterm "golang.org/x/term"
)

// A Pane is an interactive bash in a tmux server that belongs to one test.
type Pane struct {
	t      testing.TB
	socket string
	env    []string
}

// Tmux starts crucible from the shell of a new 80x24 pane.
func (w *World) Tmux(args ...string) *Pane {
	w.T.Helper()
	dir, err := os.MkdirTemp("", "tmux-") // the test's own folder is too long a name for a socket
	if err != nil {
		w.T.Fatal(err)
	}
	p := &Pane{t: w.T, socket: filepath.Join(dir, "socket"), env: append([]string{"LANG=C.UTF-8", "SHELL=/bin/sh"}, w.Env...)}
	w.T.Cleanup(func() { os.RemoveAll(dir) })
	w.Write(dir+"/conf", "set -g status off\nset -g history-limit 10000\n")
	p.Do("-f", dir+"/conf", "new-session", "-d", "-x", "80", "-y", "24", "-c", w.Project, "env", "PS1=shell$ ", "bash", "--norc")
	w.T.Cleanup(func() {
		children, _ := exec.Command("pgrep", "-P", p.Show("#{pane_pid}")).Output()
		p.Do("kill-server")
		for _, pid := range ParsePids(string(children)) { // crucible still has its session to close
			Eventually(w.T, "crucible to end with its terminal", func() bool { return !IsAlive(pid) })
		}
	})
	p.Await("shell$")
	p.Enter(w.Binary + " " + strings.Join(args, " "))
	return p
}

// Do runs a tmux command, and returns its output.
func (p *Pane) Do(args ...string) string {
	p.t.Helper()
	cmd := exec.Command("tmux", append([]string{"-u", "-S", p.socket}, args...)...)
	cmd.Env = p.env
	output, err := cmd.CombinedOutput()
	if err != nil {
		p.t.Fatalf("tmux %q: %v\n%s", args, err, output)
	}
	return string(output)
}

// Show expands one of tmux's formats.
func (p *Pane) Show(format string) string {
	return strings.TrimSpace(p.Do("display-message", "-p", format))
}

// Press sends keys by tmux's names for them.
func (p *Pane) Press(keys ...string) { p.Do(append([]string{"send-keys"}, keys...)...) }

func (p *Pane) Write(text string) { p.Press("-l", "--", text) }

func (p *Pane) Enter(line string) {
	p.Write(line)
	p.Press("Enter")
}

// Text returns the scrollback and the screen, with wrapped lines joined.
func (p *Pane) Text() string {
	return strings.TrimRight(p.Do("capture-pane", "-p", "-J", "-S", "-"), " \n") + "\n"
}

// Await waits until the pane holds the texts, in this order.
func (p *Pane) Await(texts ...string) {
	p.t.Helper()
	p.Until(fmt.Sprintf("%q", texts), func() bool {
		rest, found := p.Text(), true
		for i := 0; found && i < len(texts); i++ {
			_, rest, found = strings.Cut(rest, texts[i])
		}
		return found
	})
}

// AwaitIdle waits for the texts, and for the idle footer after them.
func (p *Pane) AwaitIdle(texts ...string) {
	p.t.Helper()
	p.Await(append(texts, "● your turn")...)
}

func (p *Pane) Until(what string, happened func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(Patience); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			text := p.Text()
			p.t.Fatalf("waited in vain for %s; the pane ends with:\n%s", what, text[max(0, len(text)-3000):])
		}
	}
}

func (p *Pane) AwaitColumn(column int) {
	p.t.Helper()
	p.Until(fmt.Sprint("the cursor in column ", column), func() bool { return p.Show("#{cursor_x}") == strconv.Itoa(column) })
}

// Resize returns once tmux has passed the new size on to the program, which it may put off.
func (p *Pane) Resize(width, height int) {
	p.t.Helper()
	p.Do("resize-window", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height))
	tty, err := os.OpenFile(p.Show("#{pane_tty}"), os.O_RDONLY|syscall.O_NOCTTY, 0)
	if err != nil {
		p.t.Fatal(err)
	}
	defer tty.Close()
	p.Until("the new size", func() bool {
		gotWidth, gotHeight, _ := xterm.GetSize(int(tty.Fd()))
		return gotWidth == width && gotHeight == height
	})
}

// AwaitPids waits for a command to write a line of process ids into a file.
func (w *World) AwaitPids(name string) []int {
	w.T.Helper()
	Eventually(w.T, "the command to start", func() bool { return w.Exists(name) && strings.HasSuffix(w.Read(name), "\n") })
	return ParsePids(w.Read(name))
}

func ParsePids(text string) (pids []int) {
	for field := range strings.FieldsSeq(text) {
		if pid, err := strconv.Atoi(field); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}
