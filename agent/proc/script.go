package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

const (
	// maxScript is below what Linux lets one environment variable hold.
	maxScript = 120 << 10

	// awaitRelease waits until the input is closed, which leaves time to set oom_score_adj. In a
	// root without /dev, the closed pipe stays as the empty input.
	awaitRelease = `read -r _; [ -e /dev/null ] && exec </dev/null; `
	// runScript takes the script from the environment, so that "pgrep -f" does not find its shell.
	runScript = `_script=$CRUCIBLE_SCRIPT; unset CRUCIBLE_SCRIPT; eval " $_script"`
)

// A Shell says where and how scripts run.
type Shell struct {
	Dir        string
	Env        []string                     // added to the environment
	Wrap       func(argv []string) []string // confines the shell; nil runs it free
	Scratch    *Scratch                     // takes long output; nil drops it
	StderrOnly bool

	// Launch, if set, is called in place of cmd.Start, to confine the command. It may filter cmd.Env,
	// but must keep CRUCIBLE_SCRIPT and cmd.ExtraFiles. It is called once more, for a cat, if the
	// script leaves something running that holds its output.
	Launch func(cmd *exec.Cmd) error
}

// Start runs script with an empty input, and with nothing that would wait for a person.
func (s Shell) Start(script string) (*Process, error) {
	env := append(Environ(), "TERM=dumb", "PAGER=cat", "GIT_PAGER=cat", "MANPAGER=cat", "SYSTEMD_PAGER=cat",
		"EDITOR=false", "VISUAL=false", "GIT_EDITOR=true", "GIT_TERMINAL_PROMPT=0", "SSH_ASKPASS_REQUIRE=never")
	input, release, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	defer release.Close()
	p, err := s.start(script, awaitRelease, env, func(p *Process) { p.cmd.Stdin = input })
	if err != nil {
		return nil, err
	}
	preferAsVictim(p.cmd.Process.Pid)
	tieToThisProcess(p.cmd.Process.Pid, p.exited)
	return p, nil
}

// OnTerminal runs script on the user's own terminal, where it can ask for a password, and returns
// when it has ended. What it prints is shown and kept. What the user types goes to the script alone.
func (s Shell) OnTerminal(ctx context.Context, script string) (*Process, error) {
	defer lendTerminal()()
	p, err := s.start(script, "", terminalEnviron(), func(p *Process) {
		p.cmd.Stdin, p.cmd.SysProcAttr, p.echo = os.Stdin, nil, os.Stdout
	})
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { p.cmd.Process.Kill() })()
	<-p.done
	return p, nil
}

// start runs prelude and then script. connect sets the input of the process before it starts.
func (s Shell) start(script, prelude string, env []string, connect func(*Process)) (*Process, error) {
	if len(script) > maxScript {
		return nil, fmt.Errorf("the command is longer than %d KB; write it to a file and run that", maxScript>>10)
	}
	if _, err := os.Stat(s.Dir); err != nil {
		return nil, fmt.Errorf("nothing was run: the project folder no longer exists or cannot be entered (%w)", err)
	}
	whole := &output{scratch: s.Scratch}
	p := &Process{Script: script, exited: make(chan struct{}), done: make(chan struct{}), printed: &printed{whole: whole, unread: whole}}
	shell := ShellPath()
	var extra []*os.File
	if filepath.Base(shell) == "bash" && canReport(script) {
		if report, writer, err := os.Pipe(); err == nil {
			defer writer.Close()
			p.report, extra, prelude, script = report, []*os.File{writer}, prelude+reportSetup, script+reportLine
		}
	}
	env = slices.Concat(env, []string{"CRUCIBLE_SCRIPT=" + script, "PWD=" + s.Dir, "CDPATH="}, s.Env)
	p.cmd = Command(context.Background(), s.Dir, env, s.wrap(shell, "-c", prelude+runScript)...)
	p.cmd.ExtraFiles = extra
	connect(p)

	reader, writer, err := os.Pipe()
	if err == nil {
		defer writer.Close()
		if p.cmd.Stderr = writer; !s.StderrOnly {
			p.cmd.Stdout = writer
		}
		err = s.launch(p.cmd)
	}
	if err != nil {
		reader.Close()
		p.report.Close()
		return nil, fmt.Errorf("cannot start the shell: %w", err)
	}
	p.started = time.Now()
	go s.collect(p, reader)
	return p, nil
}

func (s Shell) wrap(argv ...string) []string {
	if s.Wrap != nil {
		return s.Wrap(argv)
	}
	return argv
}

func (s Shell) launch(cmd *exec.Cmd) error {
	if s.Launch != nil {
		return s.Launch(cmd)
	}
	return cmd.Start()
}

// collect reads until the shell has ended and the pipe is closed, or has been for pipeGrace.
func (s Shell) collect(p *Process, pipe *os.File) {
	defer close(p.done)
	defer pipe.Close()
	go func() {
		p.cmd.Wait()
		p.ended = time.Now()
		pipe.SetReadDeadline(p.ended.Add(pipeGrace))
		close(p.exited)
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
	<-p.exited
	if errors.Is(err, os.ErrDeadlineExceeded) {
		p.write(readNow(pipe, 64<<10)) // on a busy machine the deadline can pass before all was read
		s.discardRest(pipe)
	}
	p.hidden = hiddenFailure(string(readNow(p.report, 256)))
	p.report.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.whole.close()
	p.unread.close()
}

// readNow returns what is in a pipe, up to limit, and does not wait for more.
func readNow(pipe *os.File, limit int) (data []byte) {
	if conn, err := pipe.SyscallConn(); err == nil {
		conn.Control(func(fd uintptr) {
			data = make([]byte, limit)
			n, _ := syscall.Read(int(fd), data)
			data = data[:max(n, 0)]
		})
	}
	return data
}

// discardRest hands the pipe to a cat that ends with the last writer. A service that the script
// left running would otherwise die of SIGPIPE at its next log line. The cat is confined as the
// script was, which may have put one of its own on the PATH.
func (s Shell) discardRest(pipe *os.File) {
	argv := s.wrap("cat")
	cat := exec.Command(argv[0], argv[1:]...)
	cat.Dir, cat.Env, cat.Stdin, cat.SysProcAttr = "/", Environ(), pipe, &syscall.SysProcAttr{Setsid: true}
	if s.launch(cat) == nil {
		go cat.Wait()
	}
}
