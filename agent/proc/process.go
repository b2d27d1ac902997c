package proc

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	termGrace = 700 * time.Millisecond // between the request to stop and the kill
	waitStep  = 100 * time.Millisecond // the unit in which Wait counts time
)

// A Process is a running or finished script.
type Process struct {
	Script string
	cmd    *exec.Cmd
	echo   io.Writer // also gets the output, if set
	pipe   *os.File  // brings the output
	report *os.File  // brings the statuses of the last pipeline, if set

	done   chan struct{} // closed when the output is in, and the next two fields are set
	status string
	ok     bool

	mu       sync.Mutex // guards the fields below
	whole    *output
	unread   *output // the same as whole until Output is called on the running script, and nil once it has ended
	rest     string  // the text of unread at that end
	newlines int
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
	p.newlines += bytes.Count(data, []byte("\n"))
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

// Wait returns when the script or ctx has ended, or limit has passed. Time that crucible spends
// suspended does not count, since the script may have ended meanwhile, or be held up by its full
// pipe. Wait calls enough, which may be nil, ten times a second, and returns if that is true.
func (p *Process) Wait(ctx context.Context, limit time.Duration, enough func() bool) {
	for limit > 0 && (enough == nil || !enough()) {
		began := time.Now()
		select {
		case <-p.done:
			return
		case <-ctx.Done():
			return
		case <-time.After(min(limit, waitStep)):
		}
		if took := time.Since(began); took < 5*waitStep {
			limit -= took
		} else {
			limit = max(limit-waitStep, time.Second)
		}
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
	if p.unread == nil {
		return p.rest
	}
	taken := p.unread
	if p.unread = (&output{scratch: taken.scratch}); taken != p.whole {
		defer func() { taken.spill.Close() }()
	}
	return taken.text()
}

// Seek returns a function that reports whether a line of what Output has yet to return matches
// pattern, the unfinished last line included. Each call goes on where the one before has stopped.
func (p *Process) Seek(pattern *regexp.Regexp) func() bool {
	var offset int64
	return func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.unread == nil {
			return false
		}
		for lines := bufio.NewReader(p.unread.since(min(offset, p.unread.total))); ; {
			line, err := lines.ReadSlice('\n')
			if len(line) > 0 && pattern.MatchString(plain(bytes.TrimSuffix(line, []byte("\n")))) {
				return true
			}
			if err != nil && err != bufio.ErrBufferFull {
				offset = p.unread.total - int64(len(line))
				return false
			}
		}
	}
}

// Latest returns up to five of the last lines as plain text, and the number of all lines. It may be
// called at any time, and takes nothing away from Output.
func (p *Process) Latest() (text string, lines int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	recent, ended := bytes.CutSuffix(p.whole.tail[max(len(p.whole.tail)-4096, 0):], []byte("\n"))
	if lines = p.newlines; !ended && len(recent) > 0 {
		lines++
	}
	last := strings.Split(plain(recent), "\n")
	return strings.Join(last[max(len(last)-5, 0):], "\n"), lines
}

// File returns the path of a file with the output as it was printed, terminal codes included, and
// reports whether that is all of it: the file has the first 16 MB. The path is empty if the shell
// had no Scratch, or the Scratch has dropped the file to make room.
func (p *Process) File() (path string, whole bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if path, whole = p.whole.file(); p.unread == nil {
		p.whole.spill.Close() // that of a short output has only now been made
	}
	return path, whole
}

// Exit describes how the script ended, and reports whether it succeeded. The description also
// names a failure that the last command of a pipeline has hidden.
func (p *Process) Exit() (status string, ok bool) {
	if p.Running() {
		return "still running", false
	}
	return p.status, p.ok
}

// ending words the end of a shell, which reports a child's signal as 128 plus its number.
func ending(state *os.ProcessState) string {
	status, sig := fmt.Sprintf("exit status %d: ", state.ExitCode()), syscall.Signal(state.ExitCode()-128)
	if state != nil && state.Sys().(syscall.WaitStatus).Signaled() {
		status, sig = "ended by ", state.Sys().(syscall.WaitStatus).Signal()
	} else if sig <= 0 || sig >= 32 {
		return strings.TrimSuffix(status, ": ")
	}
	if status += fmt.Sprintf("signal %d, %s", sig, unix.SignalName(sig)); sig == syscall.SIGKILL {
		status += " (killed, perhaps for lack of memory)"
	}
	return status
}

// maxTasks bounds the tasks that are remembered, and so those that run at once.
const maxTasks = 64

// Tasks are the scripts that run in the background. The zero value is ready to use.
type Tasks struct {
	mu     sync.Mutex
	all    []Task // oldest first
	issued int
	detach chan struct{}
}

// A Task is a script in the background.
type Task struct {
	ID string
	*Process
}

// Add returns the id of a new task. To make room, the oldest finished one is forgotten.
func (t *Tasks) Add(p *Process) (string, error) {
	return t.Start(func() (*Process, error) { return p, nil })
}

// Start is Add for a script that has yet to start. It calls start only if there is room.
func (t *Tasks) Start(start func() (*Process, error)) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	finished := slices.IndexFunc(t.all, func(old Task) bool { return !old.Running() })
	if len(t.all) == maxTasks && finished < 0 {
		return "", fmt.Errorf("%d background tasks are running already; end one with await_task and kill", maxTasks)
	}
	p, err := start()
	if err != nil {
		return "", err
	}
	if len(t.all) == maxTasks {
		t.all = slices.Delete(t.all, finished, finished+1)
	}
	t.issued++
	id := fmt.Sprint("t", t.issued)
	t.all = append(t.all, Task{id, p})
	return id, nil
}

// All returns the running tasks and the finished ones that are remembered, oldest first.
func (t *Tasks) All() []Task {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.all)
}

// Find returns the task with this id.
func (t *Tasks) Find(id string) (*Process, error) {
	var known []string
	for _, task := range t.All() {
		if task.ID == id {
			return task.Process, nil
		}
		known = append(known, task.ID)
	}
	return nil, fmt.Errorf("there is no task %q (known: [%s]); tasks end when crucible exits", id, strings.Join(known, " "))
}

// Running describes each running task, as "t1: make".
func (t *Tasks) Running() (running []string) {
	for _, task := range t.All() {
		if task.Running() {
			running = append(running, task.ID+": "+task.Script)
		}
	}
	return running
}

// Foreground returns a channel on which a command that is being waited for hears Detach.
func (t *Tasks) Foreground() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.detach == nil {
		t.detach = make(chan struct{})
	}
	return t.detach
}

// Detach asks one command in the foreground to become a task, and reports whether there was one.
func (t *Tasks) Detach() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	select {
	case t.detach <- struct{}{}:
		return true
	default:
		return false
	}
}

// KillAll ends every running task.
func (t *Tasks) KillAll() {
	var group sync.WaitGroup
	for _, task := range t.All() {
		group.Go(task.Kill)
	}
	group.Wait()
}
