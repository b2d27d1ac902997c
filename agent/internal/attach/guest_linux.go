package attach

import (
	"bufio"
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A guest is a client as the host sees it.
type guest struct {
	keys   *os.File
	queue  chan message
	served chan struct{} // closed once it has been sent its last message
	gone   atomic.Bool
	behind atomic.Bool // it has missed output, and gets none until the REPL redraws
}

func newGuest(keys, output *os.File) *guest {
	g := &guest{keys: keys, queue: make(chan message, 4), served: make(chan struct{})}
	debug.SetCrashOutput(output, debug.CrashOptions{}) // after a crash, nothing passes the terminal's output on
	go func() {
		defer close(g.served)
		defer keys.Close()
		defer output.Close()
		for m := range g.queue {
			if m.send(output); m.kind >= ended {
				return
			}
		}
	}()
	return g
}

// send waits for a slow terminal, but leaves a stalled one behind.
func (g *guest) send(m message) {
	if g.behind.Load() || g.gone.Load() {
		return
	}
	select {
	case g.queue <- m:
	case <-g.served:
	case <-time.After(patience):
		g.behind.Store(true)
	}
}

func (g *guest) dismiss(last message) {
	g.gone.Store(true)
	go func() { g.queue <- last }()
}

// listen acts on a client's messages until it has gone or been replaced.
func (h *host) listen(g *guest) {
	defer unix.Kill(os.Getpid(), unix.SIGWINCH)
	defer g.gone.Store(true)
	for m := receive(g.keys); m.kind < hangUp && !g.gone.Load(); m = receive(g.keys) {
		switch m.kind {
		case data:
			h.master.WriteString(m.text)
		case resize:
			setSize(masterFD, m)
		case greet:
			h.admit(g, m.text)
		case suspend:
			unix.Kill(os.Getpid(), unix.SIGTSTP)
		case stop:
			h.stop(errors.New(m.text))
		}
	}
}

// admit gives a client the terminal, in the place of the last one.
func (h *host) admit(g *guest, variables string) {
	for entry := range strings.SplitSeq(variables, "\n") {
		if name, value, _ := strings.Cut(entry, "="); value != "" {
			os.Setenv(name, value)
		} else if name != "CRUCIBLE_LINK" { // the way to the model stays, until crucible ssh brings another
			os.Unsetenv(name)
		}
	}
	g.behind.Store(true)
	h.guest.Swap(g).dismiss(message{lost, "another terminal has attached to this session"})
	unix.Kill(os.Getpid(), unix.SIGWINCH)
}

// openDoor lets in each client that knocks. Without a door the REPL still serves its first terminal.
func (h *host) openDoor(session string) {
	os.MkdirAll(folder(), 0o700)
	os.Remove(doorPath(session))
	unix.Mkfifo(doorPath(session), 0o600)
	h.door = openOwn(doorPath(session), os.O_RDWR)
	go func(names *bufio.Scanner) {
		for names.Scan() {
			dir := filepath.Join(folder(), filepath.Base(names.Text()))
			if keys, output := openOwn(dir+"/keys", os.O_RDONLY), openOwn(dir+"/output", os.O_WRONLY); keys != nil && output != nil {
				os.RemoveAll(dir)
				go h.listen(newGuest(keys, output))
			}
		}
	}(bufio.NewScanner(h.door))
}

func (h *host) withdraw(session string) {
	if h.door.Close() == nil {
		removeNote(session)
	}
}

// openOwn returns nil unless path is a named pipe of this user.
func openOwn(path string, access int) *os.File {
	file, _ := os.OpenFile(path, access|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	info, err := file.Stat()
	if err != nil || info.Mode().Type() != os.ModeNamedPipe || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return nil
	}
	return file
}
