//go:build interop && linux

package e2e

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

// A pane is an interactive bash in a tmux server that belongs to one test.
type pane struct {
	t      testing.TB
	socket string
	env    []string
}

// tmux starts crucible from the shell of a new 80x24 pane.
func (w *world) tmux(args ...string) *pane {
	w.t.Helper()
	dir, err := os.MkdirTemp("", "tmux-") // the test's own folder is too long a name for a socket
	if err != nil {
		w.t.Fatal(err)
	}
	p := &pane{t: w.t, socket: filepath.Join(dir, "socket"), env: append([]string{"LANG=C.UTF-8", "SHELL=/bin/sh"}, w.Env...)}
	w.t.Cleanup(func() { os.RemoveAll(dir) })
	w.write(dir+"/conf", "set -g status off\nset -g history-limit 10000\n")
	p.do("-f", dir+"/conf", "new-session", "-d", "-x", "80", "-y", "24", "-c", w.Project, "env", "PS1=shell$ ", "bash", "--norc")
	w.t.Cleanup(func() {
		children, _ := exec.Command("pgrep", "-P", p.show("#{pane_pid}")).Output()
		p.do("kill-server")
		for _, pid := range parsePids(string(children)) { // crucible still has its session to close
			eventually(w.t, "crucible to end with its terminal", func() bool { return !isAlive(pid) })
		}
	})
	p.await("shell$")
	p.enter(binary + " " + strings.Join(args, " "))
	return p
}

func (p *pane) do(args ...string) string {
	p.t.Helper()
	cmd := exec.Command("tmux", append([]string{"-u", "-S", p.socket}, args...)...)
	cmd.Env = p.env
	output, err := cmd.CombinedOutput()
	if err != nil {
		p.t.Fatalf("tmux %q: %v\n%s", args, err, output)
	}
	return string(output)
}

// show expands one of tmux's formats.
func (p *pane) show(format string) string {
	return strings.TrimSpace(p.do("display-message", "-p", format))
}

// press sends keys by tmux's names for them.
func (p *pane) press(keys ...string) { p.do(append([]string{"send-keys"}, keys...)...) }

func (p *pane) write(text string) { p.press("-l", "--", text) }

func (p *pane) enter(line string) {
	p.write(line)
	p.press("Enter")
}

// text returns the scrollback and the screen, with wrapped lines joined.
func (p *pane) text() string {
	return strings.TrimRight(p.do("capture-pane", "-p", "-J", "-S", "-"), " \n") + "\n"
}

// await waits until the pane holds the texts, in this order.
func (p *pane) await(texts ...string) {
	p.t.Helper()
	p.until(fmt.Sprintf("%q", texts), func() bool {
		rest, found := p.text(), true
		for i := 0; found && i < len(texts); i++ {
			_, rest, found = strings.Cut(rest, texts[i])
		}
		return found
	})
}

// awaitIdle waits for the texts, and for the idle footer after them.
func (p *pane) awaitIdle(texts ...string) {
	p.t.Helper()
	p.await(append(texts, "● your turn")...)
}

func (p *pane) until(what string, happened func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(ptyPatience); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			text := p.text()
			p.t.Fatalf("waited in vain for %s; the pane ends with:\n%s", what, text[max(0, len(text)-3000):])
		}
	}
}

func (p *pane) awaitColumn(column int) {
	p.t.Helper()
	p.until(fmt.Sprint("the cursor in column ", column), func() bool { return p.show("#{cursor_x}") == strconv.Itoa(column) })
}

// resize returns once tmux has passed the new size on to the program, which it may put off.
func (p *pane) resize(width, height int) {
	p.t.Helper()
	p.do("resize-window", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height))
	tty, err := os.OpenFile(p.show("#{pane_tty}"), os.O_RDONLY|syscall.O_NOCTTY, 0)
	if err != nil {
		p.t.Fatal(err)
	}
	defer tty.Close()
	p.until("the new size", func() bool {
		gotWidth, gotHeight, _ := xterm.GetSize(int(tty.Fd()))
		return gotWidth == width && gotHeight == height
	})
}

// awaitPids waits for a command to write a line of process ids into a file.
func (w *world) awaitPids(name string) []int {
	w.t.Helper()
	eventually(w.t, "the command to start", func() bool { return w.exists(name) && strings.HasSuffix(w.read(name), "\n") })
	return parsePids(w.read(name))
}

func parsePids(text string) (pids []int) {
	for field := range strings.FieldsSeq(text) {
		if pid, err := strconv.Atoi(field); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}
