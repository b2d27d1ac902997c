//go:build linux

package repl

import (
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm"
	"crucible/llm/llmtest"
)

// untilStop is a command that runs until the test writes the file "stop".
const untilStop = "until [ -e stop ]; do sleep 0.02; done"

func TestREPLShowsACommandLiveAndThenItsEnd(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsInOrder(
		`bash {"command": "seq -f line-%g 20000; `+untilStop+`; exit 3"}`, `read_file {"path": "long.txt", "limit": 2}`))
	w.Write("long.txt", "a\nb\nc\n")
	term := w.REPL("--auto-approve")
	term.Enter("go")
	term.Await("  line-19996\n  line-19997\n  line-19998\n  line-19999\n  line-20000\n  2s\n")
	w.Write("stop", "")
	printed := term.AwaitPrompt()
	harness.Contains(t, printed, "… 19995 more lines (/output 1)\n  line-19996\n", "  line-20000\n  [exit status 3 · ")
	harness.Lacks(t, printed, "line-19995", "offset")
	harness.Contains(t, term.Run("/output"), "read_file long.txt", "b\n")
	harness.Lacks(t, term.Recent(), "offset")
	harness.Contains(t, term.Run("/output 3"), "from 1 to 2")
	term.Enter("/output 1")
	if term.Await("\nline-20000\n"); strings.Count(term.Recent(), "\nline-") != 20000 {
		t.Errorf("/output printed %d lines", strings.Count(term.Recent(), "\nline-"))
	}
}

func TestREPLDiffCoversEditsAndCommands(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(
		harness.CallWith("edit_file", "path", "a.conf", "old_string", "80", "new_string", "443"),
		harness.Shell(`rm gone.txt; echo fresh > new.txt; printf '\0' > blob`), llmtest.Text("changed"), llmtest.Text("idle")))
	w.Write("a.conf", "port 80\n")
	w.Write("gone.txt", "old words\n")
	term := w.REPL("--auto-approve")
	term.Run("change things")
	term.Run("rest")
	harness.Contains(t, term.Run("/diff"), "Turn 2 changed no file")
	harness.Contains(t, term.Run("/diff 1"), "a.conf  changed", "- port 80", "+ port 443", "gone.txt  removed", "- old words",
		"new.txt  created", "+ fresh", "blob  created, not text")
	harness.Contains(t, term.Run("/diff x"), "from 1 to 2")
}

func TestREPLTasks(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsInOrder(
		`bash {"command": "echo listening; touch up; sleep 300", "background": true}`, `bash {"command": "`+untilStop+`; exit 4", "background": true}`))
	term := w.REPL("--auto-approve")
	harness.Lacks(t, term.Run("start"), "await_task")
	harness.Eventually(t, "the task", func() bool { return w.Exists("up") })
	harness.Contains(t, term.Run("/tasks"), "t1", "sleep 300", "t2", "running")
	harness.Contains(t, term.Run("/tasks show t1"), "\nlistening\n")
	harness.Contains(t, term.Run("/tasks show t9"), "Error: ")
	w.Write("stop", "")
	term.Await("t2", "exit status 4")
	term.Enter("/tasks end 1")
	term.Await("● your turn")
	if term.Send("\x04"); term.Wait() != 0 {
		t.Error("with no task left, leaving asks nothing")
	}
}

func TestREPLResumeShowsTheLastExchange(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(llmtest.Text("an old reply"),
		llmtest.Reply{Text: "I will **migrate** it.", Calls: harness.Shell("touch began; sleep 300").Calls}))
	term := w.REPL("--auto-approve")
	term.Run("an old prompt")
	term.Enter("move the database")
	harness.Eventually(t, "the command", func() bool { return w.Exists("began") })
	term.HangUp()
	term.Wait()
	term = w.REPL("-c")
	harness.Contains(t, term.Text(), "> move the database\n", "I will migrate it.\n", "$ touch began; sleep 300\n  interrupted")
	harness.Lacks(t, term.Text(), "an old")
}

func TestREPLTellsTheModelOnlyAfterTwoMarks(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	term := w.REPL()
	term.Run("!echo kept-$((1+1))")
	harness.Contains(t, term.Run("!!echo told-$((1+1)); exit 3"), "told-2\n", "exit status 3", "with your next prompt")
	term.Run("why")
	harness.Contains(t, string(w.LastRequest().Body), "told-2", "exit status 3")
	harness.Lacks(t, string(w.LastRequest().Body), "kept-")
}

func TestREPLEffortSilenceAndCacheShare(t *testing.T) {
	t.Parallel()
	goOn := make(chan struct{})
	w := harness.NewWorld(t, llmtest.Sequence(llmtest.Reply{Wait: goOn, Usage: llm.Usage{Input: 1000, CacheRead: 750, Output: 1}}, llmtest.Text("ok")))
	term := w.REPL()
	harness.Contains(t, term.Run("/effort"), "the model's default", "high")
	harness.Contains(t, term.Run("/effort huge"), "Error: ")
	harness.Contains(t, term.Run("/effort high"), "effort is high")
	term.Enter("think")
	term.Await("↳ waiting for the model · ")
	harness.Contains(t, string(w.LastRequest().Body), `"high"`)
	close(goOn)
	term.AwaitPrompt()
	harness.Contains(t, term.Run("/cost"), "750 (")
}

func TestREPLOpensThePickerWhenNoModelIsUsable(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, func(request llmtest.Request) llmtest.Reply {
		if request.Model == "gpt-5" {
			return llmtest.Fail(404, "The model `gpt-5` does not exist")
		}
		return harness.Parrot(request)
	})
	w.Server.SetCatalogue(llmtest.Catalogue{Models: []llmtest.Model{{ID: "big"}, {ID: "small"}}})
	term := w.REPL()
	term.Enter("hello")
	term.Await("Model: ")
	term.Send("small\r")
	term.Await("heard hello", "● your turn · small")
}
