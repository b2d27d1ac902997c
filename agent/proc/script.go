package proc

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxScript is below what Linux lets one environment variable hold.
	maxScript = 120 << 10
	// floodSize is how much is read at once from a script that prints a lot.
	floodSize = 256 << 10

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
	mark := rand.Text()
	p, err := s.start(script, awaitRelease, append(env, jobVariable+"="+mark), func(p *Process) { p.cmd.Stdin = input })
	if err != nil {
		return nil, err
	}
	preferAsVictim(p.cmd.Process.Pid)
	job := fmt.Sprintf("%d:%s", p.cmd.Process.Pid, mark)
	setRunning(job, true)
	go s.collect(p, func() { setRunning(job, false) })
	return p, nil
}

// OnTerminal runs script on the user's own terminal, where it can ask for a password, and returns
// when it has ended. What it prints is shown and kept. What the user types goes to the script alone.
func (s Shell) OnTerminal(ctx context.Context, script string) (*Process, error) {
	defer lendTerminal()()
	p, err := s.start(script, "", terminalEnviron(), func(p *Process) {
		p.cmd.Stdin, p.cmd.SysProcAttr, p.echo = os.Stdin, nil, os.Stdout
	})
	if err == nil {
		defer context.AfterFunc(ctx, func() { p.cmd.Process.Kill() })()
		s.collect(p, func() {})
	}
	return p, err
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
	p := &Process{Script: script, done: make(chan struct{}), whole: whole, unread: whole}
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

	reader, writer, err := blockingPipe()
	defer writer.Close()
	if err == nil {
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
	p.pipe = reader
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

// collect reads until the shell has ended and the pipe is closed, or has been open for pipeGrace more.
// It calls atExit when the shell has ended.
func (s Shell) collect(p *Process, atExit func()) {
	defer close(p.done)
	var exit sync.WaitGroup
	var graceOver atomic.Bool
	exit.Go(func() {
		p.ok = p.cmd.Wait() == nil
		time.AfterFunc(pipeGrace, func() { graceOver.Store(true) })
		atExit()
	})
	buffer, open := make([]byte, 4<<10), true
	for last := false; open && !last; {
		if last = graceOver.Load(); canRead(p.pipe, waitStep) {
			n, err := p.pipe.Read(buffer)
			if p.write(buffer[:n]); n == len(buffer) && n < floodSize {
				buffer, last = make([]byte, floodSize), false
				enlarge(p.pipe.Fd(), floodSize)
			} else if len(buffer) == floodSize && n < floodSize/2 { // to be woken for each write costs more than the reading
				unix.Select(0, nil, nil, nil, new(unix.NsecToTimeval(50_000)))
			}
			open = err == nil
		}
	}
	if exit.Wait(); open {
		s.discardRest(p.pipe)
	}
	if p.status = ending(p.cmd.ProcessState); p.report != nil && canRead(p.report, 0) {
		n, _ := p.report.Read(buffer[:256])
		p.status += hiddenFailure(string(buffer[:n]))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rest = p.unread.text()
	for _, file := range []*os.File{p.pipe, p.report, p.whole.spill, p.unread.spill} {
		file.Close()
	}
	p.unread = nil
}

// blockingPipe is os.Pipe without Go's poller, which each write of a flood would wake.
func blockingPipe() (reader, writer *os.File, err error) {
	if reader, writer, err = os.Pipe(); err != nil {
		return nil, nil, err
	}
	defer reader.Close()
	fd, err := unix.FcntlInt(reader.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	return os.NewFile(uintptr(fd), "output"), writer, err
}

// canRead reports whether a pipe gets data, or loses its last writer, within limit.
func canRead(pipe *os.File, limit time.Duration) bool {
	n, err := unix.Poll([]unix.PollFd{{Fd: int32(pipe.Fd()), Events: unix.POLLIN}}, int(limit.Milliseconds()))
	return n > 0 || err == unix.EINTR && canRead(pipe, 0)
}

// discardRest hands the pipe to a cat that ends with the last writer. A service that the script
// left running would otherwise die of SIGPIPE at its next log line. The cat is confined as the
// script was, which may have put one of its own on the PATH.
func (s Shell) discardRest(pipe *os.File) {
	cat := Command(context.Background(), "/", nil, s.wrap("cat")...)
	cat.Stdin, cat.SysProcAttr = pipe, &syscall.SysProcAttr{Setsid: true} // it outlives crucible
	if s.launch(cat) == nil {
		go cat.Wait()
	}
}

// The shell reports the statuses of its last pipeline by a line that is added to the script, since
// eval forgets them and a trap would clash with the script's own. The report goes out through
// descriptor 97, where the script is unlikely to put a file of its own.
const (
	reportSetup = `exec 97>&3 3>&-; _report() { builtin echo "${@:2}" >&97 || :; return "$1"; }; `
	reportLine  = "\n{ _report $? ${PIPESTATUS[@]} && :; } 2>&-"
)

// canReport reports whether script may have a pipeline, and means the same with reportLine added.
// It does not if it ends in the middle of a command or of a here-document.
func canReport(script string) bool {
	ends := func(suffix string) bool { return strings.HasSuffix(strings.TrimSpace(script), suffix) }
	if !strings.Contains(script, "|") || slices.ContainsFunc([]string{`\`, "|", "&&", "|&"}, ends) {
		return false
	}
	for rest := strings.ReplaceAll(script, "<<<", "") + "\n"; ; {
		_, after, found := strings.Cut(rest, "<<")
		if !found {
			return true
		}
		opening, _, _ := strings.Cut(after, "\n")
		word := regexp.MustCompile(`^-?[ \t]*(?:(\w+)|'(\w+)'|"(\w+)")(?:$|[ \t|;&>)])`).FindStringSubmatch(opening)
		if word == nil || strings.Contains(opening, "<<") {
			return false
		}
		if _, rest, found = strings.Cut(after, "\n"+word[1]+word[2]+word[3]+"\n"); !found {
			return false
		}
	}
}

// hiddenFailure describes the commands of a pipeline that failed before its last one. A command
// that SIGPIPE ended, as in "yes | head", has not failed.
func hiddenFailure(report string) (text string) {
	statuses := strings.Fields(report)
	for i, status := range statuses[:max(len(statuses)-1, 0)] {
		if code, _ := strconv.Atoi(status); code != 0 && code != 128+int(syscall.SIGPIPE) {
			text += fmt.Sprintf("; command %d of %d in the last pipeline failed with status %d", i+1, len(statuses), code)
		}
	}
	return text
}
