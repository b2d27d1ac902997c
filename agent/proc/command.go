// Package proc starts every child process: the model's shell commands, hooks, MCP servers and git.
//
// A child has its own session and process group, so it cannot reach the terminal and can be ended
// with all that it started. Its output is kept within fixed limits.
package proc

import (
	"context"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// pipeGrace is how long a finished child's descendants may hold its output open.
const pipeGrace = 200 * time.Millisecond

// Command returns a command that runs in dir with no terminal. The end of ctx kills its whole
// group. A nil env means Environ.
func Command(ctx context.Context, dir string, env []string, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = dir
	if cmd.Env = env; env == nil {
		cmd.Env = Environ()
	}
	cmd.SysProcAttr = detached()
	cmd.WaitDelay = pipeGrace
	cmd.Cancel = func() error {
		Signal(cmd, syscall.SIGKILL)
		return nil
	}
	return cmd
}

// Signal sends sig to a started command and to all that it started.
func Signal(cmd *exec.Cmd, sig syscall.Signal) {
	if cmd.Process != nil {
		for _, group := range groupsOf(cmd.Process.Pid) {
			syscall.Kill(-group, sig)
		}
	}
}

// ShellPath returns bash, or else sh.
func ShellPath() string {
	for _, name := range []string{"bash", "sh"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return "/bin/sh"
}

const (
	tailKept  = 8 << 10
	tailShown = 600
)

// A Tail keeps the end of a child's output, for a message that says why it failed.
type Tail []byte

func (t *Tail) Write(data []byte) (int, error) {
	*t = append(*t, data...)
	*t = slices.Delete(*t, 0, max(0, len(*t)-tailKept))
	return len(data), nil
}

// String returns one short line. It leaves out the frames of a stack trace, which would push the
// cause out of view.
func (t Tail) String() string {
	var words []string
	for line := range strings.Lines(string(t)) {
		if !strings.HasPrefix(strings.TrimSpace(line), "at ") {
			words = append(words, strings.Fields(line)...)
		}
	}
	text := strings.Join(words, " ")
	return strings.ToValidUTF8(text[max(0, len(text)-tailShown):], "")
}
