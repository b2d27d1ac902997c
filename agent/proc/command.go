// Package proc starts every child process: the model's shell commands, hooks, MCP servers and git.
//
// A child has its own session and process group, so it cannot reach the terminal and can be ended
// with all that it started. Its output is kept within fixed limits.
package proc

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// pipeGrace is how long a finished child's descendants may hold its output open.
const pipeGrace = 200 * time.Millisecond

// Command returns a command that runs in dir with no terminal. The end of ctx kills its whole
// group. A nil env means this process's own.
func Command(ctx context.Context, dir string, env []string, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = dir
	cmd.Env = env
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
	if cmd.Process == nil {
		return
	}
	for _, group := range groupsOf(cmd.Process.Pid) {
		syscall.Kill(-group, sig)
	}
}

// minSecret keeps a stand-in key, such as "ollama" or "x", from matching ordinary text.
const minSecret = 8

// IsSecret reports whether key is long enough to be searched for and hidden.
func IsSecret(key string) bool { return len(key) >= minSecret }

// Withhold removes every variable that holds key from this process's environment, so that no
// child inherits it under any name.
func Withhold(key string) {
	os.Unsetenv("CRUCIBLE_API_KEY")
	if !IsSecret(key) {
		return
	}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); strings.Contains(value, key) {
			os.Unsetenv(name)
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
