package sessions

import (
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func TestRewindAsksOnATerminal(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(llmtest.Call("edit_file", `{"path":"a","old_string":"old","new_string":"new"}`), llmtest.Text("ok")))
	w.Write("a", "old")
	w.Run("-p", "go", "--auto-approve").Succeeded()
	w.Write("a", "theirs")
	for _, c := range []struct {
		key, want string
		code      int
	}{{"n", "theirs", 1}, {"y", "old", 0}} {
		term := harness.StartOnTerminal(t, w.Command("rewind"), 80, 24)
		term.Await("[y/N]")
		if term.Send(c.key + "\r"); term.Wait() != c.code || w.Read("a") != c.want {
			t.Errorf("after %s the file holds %q", c.key, w.Read("a"))
		}
	}
}

func TestWhatChangesDuringAQuestionIsSpared(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsInOrder(`bash {"command":"touch first"}`, `bash {"command":"mkdir second"}`))
	term := w.REPL("--allow", "bash(touch:*)")
	term.Enter("go")
	term.Await("Allow this command?")
	w.Write("theirs", "a person's")
	term.Answer("y\r")
	term.AwaitPrompt()
	term.Send("\x04")
	term.Wait()
	if w.Run("rewind").Succeeded(); w.Exists("first") || w.Exists("second") || !w.Exists("theirs") {
		t.Error("the rewind did not take back just the commands")
	}
}
