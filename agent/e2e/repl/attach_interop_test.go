//go:build interop && linux

package repl

import (
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// Each case cuts an OpenSSH login between two network namespaces, and attaches from a new one.
func TestInteropAttachAfterACut(t *testing.T) {
	t.Parallel()
	cuts := map[string]func(*harness.SSHServer){"closed": (*harness.SSHServer).Close, "black-holed": (*harness.SSHServer).BlackHole}
	for how, cut := range cuts {
		for _, during := range []string{"a command", "a reply", "a question"} {
			t.Run(how+" during "+during, func(t *testing.T) {
				t.Parallel()
				cutAndAttach(t, cut, during, how == "closed")
			})
		}
	}
}

func cutAndAttach(t *testing.T, cut func(*harness.SSHServer), during string, busyBox bool) {
	const command = "touch started; until [ -e gate ]; do sleep 0.05; done; echo out''put"
	rest := make(chan struct{})
	first, second := harness.Shell(command), harness.Shell("touch later")
	if first.Text = "here it comes "; during == "a reply" {
		first.Wait = rest
	} else if during == "a command" { // this is more than a dead connection can buffer
		second.Text = strings.Repeat(strings.Repeat("word ", 15)+"\n\n", 40_000)
	}
	w := harness.NewWorld(t, llmtest.Sequence(first, second, llmtest.Text("all done")))
	s := w.SSHServer(harness.SSHOptions{Endpoint: true, BusyBox: busyBox})
	w.Write(s.Path(".config/crucible/config.json"), `{"contextWindow": 5000000}`)
	term := s.Login()
	term.Run("crucible --allow 'bash(touch later)'")
	term.Enter("go")
	switch term.Await("here it comes"); during {
	case "a command":
		term.Answer("y\r")
		harness.Eventually(t, "the command", func() bool { return w.Exists(s.Path("project/started")) })
	case "a question":
		term.Await("Allow this command?")
	}

	cut(s)
	close(rest)
	w.Write(s.Path("project/gate"), "")
	if during == "a command" {
		harness.Eventually(t, "the turn to go on", func() bool { return w.Exists(s.Path("project/later")) })
	} else {
		harness.Eventually(t, "the question", func() bool { return strings.Contains(s.Sh("bin/crucible attach").Stdout, " question ") })
	}

	term = s.Login()
	if term.Enter("cd /; crucible attach"); during != "a command" {
		if term.Await("> go", "here it comes", "Allow this command?"); w.Exists(s.Path("project/started")) {
			t.Fatal("the command ran without an answer")
		}
		term.Answer("y\r")
	}
	term.Until("the end of the turn", func() bool {
		above, below := term.AroundCursor()
		return strings.Contains(above, "all done") && strings.Contains(below, "● your turn")
	})
	harness.Contains(t, harness.Conversation(w.LastRequest()), "output")
	term.Send("\x04")
	term.Await("crucible --continue\nshell$ ")
	harness.Contains(t, s.Sh("bin/crucible attach").Stderr, "no session to attach to")
}
