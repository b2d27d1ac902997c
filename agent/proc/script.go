package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxScript is below what Linux lets one environment variable hold.
	maxScript = 120 << 10
	// termGrace is the time between the request to stop and the kill.
	termGrace = 700 * time.Millisecond

	// launcher waits until its input is closed, which leaves time to set oom_score_adj. The script
	// comes in the environment, so that "pgrep -f" does not find the shell that runs it.
	// In a root without /dev, the closed pipe stays as the empty input.
	launcher = `read -r _; [ -e /dev/null ] && exec </dev/null; _script=$CRUCIBLE_SCRIPT; unset CRUCIBLE_SCRIPT; eval " $_script"`
)

// A Shell says where and how scripts run.
type Shell struct {
	Dir        string
	Env        []string                     // added to the environment
	Wrap       func(argv []string) []string // confines the shell; nil runs it free
	Scratch    *Scratch                     // takes long output; nil drops it
	StderrOnly bool
}

// A Process is a running or finished script.
type Process struct {
	Script string
	cmd    *exec.Cmd
	done   chan struct{}

	mu     sync.Mutex
	output *output
}

// Start runs script with an empty input, and with nothing that would wait for a person.
func (s Shell) Start(script string) (*Process, error) {
	if len(script) > maxScript {
		return nil, fmt.Errorf("the command is longer than %d KB; write it to a file and run that", maxScript>>10)
	}
	if _, err := os.Stat(s.Dir); err != nil {
		return nil, fmt.Errorf("nothing was run: the project folder no longer exists or cannot be entered (%w)", err)
	}
	argv := []string{ShellPath(), "-c", launcher}
	if s.Wrap != nil {
		argv = s.Wrap(argv)
	}
	env := append(os.Environ(), "CRUCIBLE_SCRIPT="+script, "PWD="+s.Dir, "CDPATH=", "TERM=dumb",
		"PAGER=cat", "GIT_PAGER=cat", "MANPAGER=cat", "SYSTEMD_PAGER=cat",
		"EDITOR=false", "VISUAL=false", "GIT_EDITOR=true", "GIT_TERMINAL_PROMPT=0", "SSH_ASKPASS_REQUIRE=never")
	cmd := Command(context.Background(), s.Dir, append(env, s.Env...), argv...)

	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	cmd.Stderr = writer
	if !s.StderrOnly {
		cmd.Stdout = writer
	}
	release, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		reader.Close()
		return nil, fmt.Errorf("cannot start the shell: %w", err)
	}
	preferAsVictim(cmd.Process.Pid)
	release.Close()

	p := &Process{Script: script, cmd: cmd, done: make(chan struct{}), output: &output{scratch: s.Scratch}}
	go p.collect(reader, s.Wrap)
	return p, nil
}

// collect reads until the shell has ended and the pipe is closed, or has been for pipeGrace.
func (p *Process) collect(pipe *os.File, wrap func([]string) []string) {
	defer close(p.done)
	defer pipe.Close()
	exited := make(chan struct{})
	go func() {
		p.cmd.Wait()
		pipe.SetReadDeadline(time.Now().Add(pipeGrace))
		close(exited)
	}()
	buffer := make([]byte, 1<<10)
	var err error
	for err == nil {
		var n int
		n, err = pipe.Read(buffer)
		p.write(buffer[:n])
		if n == len(buffer) && n < 64<<10 {
			buffer = make([]byte, 8*n)
		}
	}
	<-exited
	if errors.Is(err, os.ErrDeadlineExceeded) {
		p.drain(pipe)
		discardRest(pipe, wrap)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.output.close()
}

// drain takes what is in the pipe now: on a busy machine the deadline can pass before it was read.
func (p *Process) drain(pipe *os.File) {
	conn, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	conn.Control(func(fd uintptr) {
		buffer := make([]byte, 64<<10)
		if n, _ := syscall.Read(int(fd), buffer); n > 0 {
			p.write(buffer[:n])
		}
	})
}

// discardRest hands the pipe to a cat that ends with the last writer. A service that the script
// left running would otherwise die of SIGPIPE at its next log line. The cat is confined as the
// script was, which may have put one of its own on the PATH.
func discardRest(pipe *os.File, wrap func([]string) []string) {
	argv := []string{"cat"}
	if wrap != nil {
		argv = wrap(argv)
	}
	cat := exec.Command(argv[0], argv[1:]...)
	cat.Dir, cat.Stdin, cat.SysProcAttr = "/", pipe, &syscall.SysProcAttr{Setsid: true}
	if cat.Start() == nil {
		go cat.Wait()
	}
}

func (p *Process) write(data []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.output.write(data)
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
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	taken := p.output
	if !taken.closed {
		taken.close()
		p.output = &output{scratch: taken.scratch}
	}
	return taken.text()
}

// Exit describes how the script ended, and reports whether it succeeded.
func (p *Process) Exit() (status string, ok bool) {
	if p.Running() || p.cmd.ProcessState == nil {
		return "still running", false
	}
	wait := p.cmd.ProcessState.Sys().(syscall.WaitStatus)
	code := wait.ExitStatus()
	switch {
	case wait.Signaled():
		return "ended by " + describe(wait.Signal()), false
	case code > 128 && code < 128+32: // how a shell reports its child's signal
		return fmt.Sprintf("exit status %d: %s", code, describe(syscall.Signal(code-128))), false
	}
	return fmt.Sprintf("exit status %d", code), code == 0
}

func describe(sig syscall.Signal) string {
	text := fmt.Sprintf("signal %d, %s", sig, unix.SignalName(sig))
	if sig == syscall.SIGKILL {
		text += " (killed, perhaps for lack of memory)"
	}
	return text
}
