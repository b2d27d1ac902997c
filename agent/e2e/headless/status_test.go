package headless

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func TestCheckSendsTheModelBackToWork(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
		if last := r.Last(); last.Role == "user" && strings.Contains(last.Content, "no such 42") {
			return harness.CallWith("write_file", "path", "made", "content", "")
		}
		return llmtest.Text("All is well.")
	})
	args := []string{"-p", "x", "--check", "echo >>runs; test -e made || { echo no such $((6*7)); exit 1; }"}
	for _, c := range []struct {
		flags, code string
		runs        int
	}{{"", "check_failed", 4}, {"--strict", "check_failed", 4}, {"--max-turns 1", "check_failed", 1}, {"--allow write(made)", "", 2}, {"", "", 1}} {
		w.Write("runs", "")
		r := w.Stream(append(args, strings.Fields(c.flags)...)...)
		if got := r.Result().ErrorCode; got != c.code || (r.Code == 0) != (c.code == "") || len(w.Read("runs")) != c.runs {
			t.Errorf("%s: status %d, code %q and %d checks; want %q and %d\n%s", c.flags, r.Code, got, len(w.Read("runs")), c.code, c.runs, r.Stderr)
		}
	}
}

func TestStrictFailsOnWhatIsIncomplete(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		reply          llmtest.Reply
		prompt, config string
	}{
		"cut":           {llmtest.Reply{Text: "a", Finish: "length"}, "x", "{}"},
		"filtered":      {llmtest.Reply{Text: "a", Finish: "content_filter"}, "x", "{}"},
		"degenerate":    {llmtest.Text(strings.Repeat("I will now fix the test. ", 400)), "x", "{}"},
		"unknown skill": {llmtest.Text("a"), "/revew now", "{}"},
		"no server":     {llmtest.Text("a"), "x", `{"mcpServers": {"notes": {"command": "false"}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.NewWorld(t, harness.Always(c.reply))
			w.Config(c.config)
			if r := w.Stream("-p", c.prompt).Succeeded(); r.Stderr == "" {
				t.Error("without --strict, nothing was said")
			}
			w.Stream("-p", c.prompt, "--strict").FailedWith("incomplete")
		})
	}
	t.Run("silent stdin", func(t *testing.T) {
		w := harness.NewWorld(t, harness.Always(llmtest.Text("a")))
		cmd := w.Command("-p", "x", "--strict", "--output-format", "stream-json")
		cmd.StdinPipe()
		w.Start(cmd)().FailedWith("incomplete")
	})
}

func TestWhatCanChangeIsInTheTurnAndNotInTheSystemMessage(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Always(llmtest.Text("a")))
	w.Sh("git init -q -b trunk; git commit -q --allow-empty -m first; touch draft.txt private.pem")
	cmd := w.Command("-p", "x", "--allow", "bash(make:*)", "--deny", "read(*.pem)")
	w.Start(cmd)().Succeeded()
	first := w.LastRequest()
	host, _ := os.Hostname()
	harness.Contains(t, first.Last().Note, "trunk", "draft.txt", "bash(make:*)", "read(*.pem)", "Nobody can be asked", host, fmt.Sprint(cmd.Process.Pid))
	harness.Lacks(t, string(first.Body), "private.pem")
	if len(first.Body) >= 6500 {
		t.Errorf("the first request has %d bytes", len(first.Body))
	}
	w.Sh("git checkout -qb other")
	for flags, want := range map[string]string{"--auto-approve": "approve-all", "--permission-mode=plan": "Plan mode"} {
		w.Run("--continue", "-p", "y", flags).Succeeded()
		if harness.Contains(t, w.LastRequest().Last().Note, "other", want); w.LastRequest().System() != first.System() {
			t.Errorf("with %s the system message changed", flags)
		}
	}
}
