package proc

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// termGrace is the time between the request to stop and the kill.
	termGrace = 700 * time.Millisecond
	// recentSize is how much of the latest output is kept for Progress.
	recentSize = 4 << 10
)

// A Process is a running or finished script.
type Process struct {
	Script  string
	cmd     *exec.Cmd
	echo    io.Writer // also gets the output, if set
	report  *os.File  // brings the statuses of the last pipeline, if set
	started time.Time

	exited chan struct{} // closed when the shell has ended, and ended is set
	ended  time.Time
	done   chan struct{} // closed when the output is in too, and hidden is set
	hidden string

	*printed
}

// printed is what a process has printed so far.
type printed struct {
	mu       sync.Mutex // guards the fields below
	whole    *output
	unread   *output // the same as whole until Output is called on the running script
	recent   []byte
	newlines int
	watchers []*watcher
}

// Progress is a look at a process.
type Progress struct {
	Last    []string // up to five lines of plain text
	Lines   int      // in the whole output
	Elapsed time.Duration
	Code    int // the exit status, 128 plus the number of a signal, or -1 while it runs
}

func (p *Process) write(data []byte) {
	if p.echo != nil {
		p.echo.Write(data)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.whole.write(data); p.unread != p.whole {
		p.unread.write(data)
	}
	p.recent = keepEnd(p.recent, data, recentSize)
	p.newlines += bytes.Count(data, []byte("\n"))
	for _, w := range p.watchers {
		w.Write(data)
	}
}

// Done is closed once the script has ended and its output is in.
func (p *Process) Done() <-chan struct{} { return p.done }

// Running reports whether Done is still open.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Kill ends the script and all that it started, and returns within about a second. What a script
// left behind when it finished is not touched.
func (p *Process) Kill() {
	if !p.Running() {
		return
	}
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		Signal(p.cmd, sig)
		select {
		case <-p.done:
		case <-time.After(termGrace):
		}
	}
}

// Output returns, as plain text, what was printed since it was last called on the running script.
// Above 12 KB it folds repeated lines, keeps the two ends, and names the file that has the rest.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	taken := p.unread
	if taken.closed {
		return taken.text()
	}
	p.unread = &output{scratch: taken.scratch}
	if taken != p.whole {
		taken.close()
	}
	return taken.text()
}

// Progress may be called at any time, and takes nothing away from Output.
func (p *Process) Progress() Progress {
	progress := Progress{Elapsed: time.Since(p.started), Code: -1}
	if !p.Running() && p.cmd.ProcessState != nil {
		progress.Elapsed, progress.Code = p.ended.Sub(p.started), p.cmd.ProcessState.ExitCode()
		if wait := p.cmd.ProcessState.Sys().(syscall.WaitStatus); wait.Signaled() {
			progress.Code = 128 + int(wait.Signal())
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.recent) > 0 {
		recent, ended := strings.CutSuffix(string(p.recent), "\n")
		lines := strings.Split(plain(recent), "\n")
		if progress.Last, progress.Lines = lines[max(len(lines)-5, 0):], p.newlines; !ended {
			progress.Lines++
		}
	}
	return progress
}

// File returns the path of a file with the output as it was printed, terminal codes included, and
// reports whether that is all of it: the file has the first 16 MB. The path is empty if the shell
// had no Scratch, or the Scratch has dropped the file to make room.
func (p *Process) File() (path string, whole bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	path = p.whole.file()
	return path, path != "" && p.whole.spilled == p.whole.total
}

// Exit describes how the script ended, and reports whether it succeeded. The description also
// names a failure that the last command of a pipeline has hidden.
func (p *Process) Exit() (status string, ok bool) {
	if p.Running() || p.cmd.ProcessState == nil {
		return "still running", false
	}
	wait := p.cmd.ProcessState.Sys().(syscall.WaitStatus)
	code := wait.ExitStatus()
	status = fmt.Sprintf("exit status %d", code)
	switch {
	case wait.Signaled():
		return "ended by " + describe(wait.Signal()), false
	case code > 128 && code < 128+32: // how a shell reports its child's signal
		status += ": " + describe(syscall.Signal(code-128))
	}
	if p.hidden != "" {
		status += "; " + p.hidden
	}
	return status, code == 0
}

func describe(sig syscall.Signal) string {
	text := fmt.Sprintf("signal %d, %s", sig, unix.SignalName(sig))
	if sig == syscall.SIGKILL {
		text += " (killed, perhaps for lack of memory)"
	}
	return text
}
