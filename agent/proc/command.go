// Package proc starts every child process: the model's shell commands, hooks, MCP servers and git.
//
// A child has its own session and process group, so it cannot reach the terminal and can be ended
// with all that it started. Its output is kept within fixed limits.
package proc

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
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

const keyVariable = "CRUCIBLE_API_KEY"

// hidden holds the keys that no child may inherit. Like the environment, it belongs to the process.
var hidden sync.Map

// standIn matches what people make up a key from, for a server that checks none.
var standIn = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(sk|api|key|token|auth|no|not|none|null|is|in|needed|required|necessary|used|unused|set|empty|` +
		`dummy|fake|placeholder|ignored|any|anything|your|here|goes|change|me|local|localhost|server|abc123|x|` +
		`lm|studio|ollama|llama|llamafile|cpp|vllm|litellm|llm|ai|openai|text|generation|webui)*$`)
})

// IsSecret reports whether key is to be searched for and hidden. A stand-in, such as "lm-studio"
// or "sk-no-key-required", is not, because it would match ordinary text.
func IsSecret(key string) bool {
	isWord := !strings.HasPrefix(key, "sk-") && strings.Trim(key, "abcdefghijklmnopqrstuvwxyz-_") == ""
	if len(key) < 8 || len(key) < 12 && isWord {
		return false
	}
	return !standIn().MatchString(strings.NewReplacer("-", "", "_", "", ".", "", " ", "").Replace(strings.ToLower(key)))
}

// Hide keeps every variable that holds key out of Environ from now on.
func Hide(key string) {
	if IsSecret(key) {
		hidden.Store(key, true)
	}
}

// Withhold is Hide, and also removes those variables from this process's own environment.
//
// Deprecated: Use Hide and Environ, which leave the key for the rest of the program to find.
func Withhold(key string) {
	Hide(key)
	for _, entry := range os.Environ() {
		if holdsKey(entry) {
			name, _, _ := strings.Cut(entry, "=")
			os.Unsetenv(name)
		}
	}
}

// Environ returns the environment for a child. It has no API key, and does not name the user's
// terminal, where a program such as gpg would read what the user types.
func Environ() []string { return slices.DeleteFunc(terminalEnviron(), namesTerminal) }

// terminalEnviron is for a child that the user has lent the terminal to.
func terminalEnviron() []string { return slices.DeleteFunc(os.Environ(), holdsKey) }

func holdsKey(entry string) bool {
	name, value, _ := strings.Cut(entry, "=")
	for key := range hidden.Range {
		if strings.Contains(value, key.(string)) {
			return true
		}
	}
	return name == keyVariable
}

func namesTerminal(entry string) bool {
	name, value, _ := strings.Cut(entry, "=")
	return slices.Contains([]string{"GPG_TTY", "SSH_TTY", "SUDO_TTY", "TTY"}, name) ||
		slices.Contains([]string{"/dev/pts/", "/dev/tty", "/dev/ttys", "/dev/console"}, strings.TrimRight(value, "0123456789"))
}
