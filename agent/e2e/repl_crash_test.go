//go:build linux

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"crucible/agent"
	"crucible/agent/repl"
)

// A trapContext springs its trap when a turn makes its request: net/http then asks it for a trace.
type trapContext struct {
	context.Context
	trap func()
}

func (c trapContext) Value(key any) any {
	if strings.HasPrefix(fmt.Sprintf("%T", key), "httptrace.") {
		c.trap()
	}
	return c.Context.Value(key)
}

func init() {
	trap := map[string]func(){
		"panic in a turn": func() { panic("the trap") },
		"panic elsewhere": func() { go panic("the trap") },
	}[os.Getenv(roleVariable)]
	if trap != nil {
		repl.Run(trapContext{context.Background(), trap}, agent.Options{}, repl.Start{})
		os.Exit(0)
	}
}

// Crucible itself restores the terminal, even with no shell behind it.
func TestREPLPanicInATurnRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	term := startOnTerminal(t, newWorld(t, replParrot).standIn("panic in a turn"), 80, 24)
	term.awaitPrompt()
	term.enter("go")
	if term.wait() == 0 || term.isRaw() {
		t.Errorf("the terminal was not restored:\n%s", term.Text())
	}
	contains(t, term.Text(), "panic: the trap", "trapContext")
	contains(t, term.Raw(), "\x1b[?2004l")
	lacks(t, term.Text(), "●")
}

func TestREPLAnyCrashHasTheShellRestoreTheTerminal(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("needs bash")
	}
	crucible := newWorld(t, replParrot).standIn("panic elsewhere")
	shell := exec.Command("bash", "--norc", "--noediting")
	shell.Dir, shell.Env = crucible.Dir, append(crucible.Env, "PS1=shell$ ", "PROGRAM="+crucible.Path)
	term := startOnTerminal(t, shell, 80, 24)
	term.await("shell$ ")
	term.run(`ulimit -c 0; "$PROGRAM"`)
	term.enter("go")
	if term.await("panic: the trap", "shell$ "); term.isRaw() {
		t.Errorf("the terminal was not restored:\n%s", term.Text())
	}
}
