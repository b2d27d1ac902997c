//go:build linux

package repl

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"testing"

	"crucible/agent"
	"crucible/agent/e2e/internal/harness"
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
		"panic in a turn": func() {
			if strings.Contains(string(debug.Stack()), ".Turn(") { // other goroutines make requests too
				panic("the trap")
			}
		},
		"panic elsewhere": func() { go panic("the trap") },
	}[os.Getenv(harness.RoleVariable)]
	if trap != nil {
		repl.Run(trapContext{context.Background(), trap}, agent.Options{}, repl.Start{})
		os.Exit(0)
	}
}

// Crucible itself restores the terminal, even with no shell behind it.
func TestREPLPanicInATurnRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	term := harness.StartOnTerminal(t, harness.NewWorld(t, harness.Parrot).StandIn("panic in a turn"), 80, 24)
	term.AwaitPrompt()
	term.Enter("go")
	if term.Wait() == 0 || term.IsRaw() {
		t.Errorf("the terminal was not restored:\n%s", term.Text())
	}
	harness.Contains(t, term.Text(), "panic: the trap", "trapContext")
	harness.Contains(t, term.Raw(), "\x1b[?2004l")
	harness.Lacks(t, term.Text(), "●")
}

func TestREPLAnyCrashHasTheShellRestoreTheTerminal(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("needs bash")
	}
	crucible := harness.NewWorld(t, harness.Parrot).StandIn("panic elsewhere")
	shell := exec.Command("bash", "--norc", "--noediting")
	shell.Dir, shell.Env = crucible.Dir, append(crucible.Env, "PS1=shell$ ", "PROGRAM="+crucible.Path)
	term := harness.StartOnTerminal(t, shell, 80, 24)
	term.Await("shell$ ")
	term.Run(`ulimit -c 0; "$PROGRAM"`)
	term.Enter("go")
	if term.Await("panic: the trap", "shell$ "); term.IsRaw() {
		t.Errorf("the terminal was not restored:\n%s", term.Text())
	}
}
