//go:build interop && linux

package servers

import (
	"strings"
	"testing"
	"time"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// eachCut runs a test with a link that is closed, and with one that falls silent. The second server has only BusyBox.
func eachCut(t *testing.T, replies []llmtest.Reply, test func(w *harness.World, s *harness.SSHServer, term *harness.Terminal, cut func())) {
	for _, how := range []string{"closed", "silent"} {
		t.Run(how, func(t *testing.T) {
			w, s := serve(t, harness.SSHOptions{BusyBox: how == "silent", Config: "AcceptEnv CRUCIBLE_*"}, llmtest.Sequence(replies...))
			w.Config(`{"idleTimeoutSec": 3}`)
			term := terminal(w)
			term.AwaitPrompt()
			term.Enter("do the work")
			test(w, s, term, func() {
				if keyIsNotOn(t, s); how == "silent" {
					s.BlackHole()
					return
				}
				if s.Close(); term.Wait() != 255 || term.IsRaw() {
					t.Errorf("the terminal was not given back:\n%s", term.Text())
				}
				harness.Contains(t, strings.ReplaceAll(term.Text(), "\n", ""), "server -- attach")
			})
			keyIsNotOn(t, s)
		})
	}
}

func attach(w *harness.World) *harness.Terminal {
	return harness.StartOnTerminal(w.T, w.Command("ssh", "server", "--", "attach"), 100, 30)
}

func TestInteropACutDuringACommand(t *testing.T) {
	replies := []llmtest.Reply{harness.Shell(held), llmtest.Text("the work is done")}
	eachCut(t, replies, func(w *harness.World, s *harness.SSHServer, term *harness.Terminal, cut func()) {
		term.Answer("y\r")
		w.PidIn(s.Path("project/started"))
		cut()
		w.Write(s.Path("project/go"), "")
		harness.Eventually(w.T, "the command to finish", func() bool { return w.Exists(s.Path("project/result")) })
		time.Sleep(10 * time.Second) // longer than the retries, and than idleTimeoutSec and the test of the link
		term = attach(w)
		term.Await("do the work", "the link is down", "the work is done")
		harness.Lacks(w.T, w.LastRequest().Last().Content, "interrupted")
	})
}

func TestInteropACutDuringAStreamedReply(t *testing.T) {
	replies := []llmtest.Reply{{Text: "first half\n\n", Hang: true}, llmtest.Text("first half\n\nsecond half")}
	eachCut(t, replies, func(w *harness.World, s *harness.SSHServer, term *harness.Terminal, cut func()) {
		term.Await("first half")
		cut()
		term = attach(w)
		if term.Await("second half"); strings.Count(term.Text(), "first half") != 1 {
			w.T.Errorf("the reply should show once:\n%s", term.Text())
		}
	})
}

func TestInteropACutDuringAQuestion(t *testing.T) {
	replies := []llmtest.Reply{harness.Shell("echo yes > approved"), llmtest.Text("the work is done")}
	eachCut(t, replies, func(w *harness.World, s *harness.SSHServer, term *harness.Terminal, cut func()) {
		term.Await("Allow this command?")
		cut()
		term = attach(w)
		if term.Await("Allow this command?"); w.Exists(s.Path("project/approved")) {
			w.T.Error("the command ran without an answer")
		}
		term.Answer("y\r")
		term.Await("the work is done")
		harness.Contains(w.T, w.Read(s.Path("project/approved")), "yes")
		term.AwaitPrompt()
		if term.Send("\x04"); term.Wait() != 0 {
			w.T.Errorf("it did not end well:\n%s", term.Text())
		}
	})
}
