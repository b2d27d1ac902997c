package tools

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func TestAwaitingAPatternAndHearingOfTheEnd(t *testing.T) {
	t.Parallel()
	const news = "t1 (sh task) has ended: exit status 4"
	first := []llmtest.Reply{
		harness.CallWith("bash", "command", "sh task", "background", true),
		harness.CallWith("await_task", "task_id", "t1", "until", `port \d+`),
	}
	w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
		switch made := len(filesResults(r)); {
		case made < len(first):
			return first[made]
		case strings.Count(harness.Conversation(r), news) == 0, strings.Contains(r.Last().Content, news):
			return harness.Shell("touch go; sleep 0.1; echo $$")
		}
		return llmtest.Text("done")
	})
	w.Write("task", "echo on port 80; until [ -e go ]; do sleep 0.02; done; exit 4")
	w.Run("-p", "go", "--auto-approve").Succeeded()
	harness.Contains(t, filesTold(w)[1], "on port 80", "has printed a match")
	if n := strings.Count(harness.Conversation(w.LastRequest()), news); n != 1 {
		t.Errorf("the model was told %d times", n)
	}
}

func TestASuspensionIsNoTimeout(t *testing.T) {
	t.Parallel()
	// The output is more than a pipe holds, so the command can end only after crucible goes on.
	w := filesWorld(t, harness.CallWith("bash", "command", "kill -STOP $PPID; echo $$ >pid; seq 50000", "timeout_sec", 1))
	cmd := w.Command("-p", "go", "--auto-approve")
	wait := w.Start(cmd)
	w.PidIn("pid")
	time.Sleep(1500 * time.Millisecond) // the suspension has to outlast the limit
	cmd.Process.Signal(syscall.SIGCONT)
	wait().Succeeded()
	harness.Contains(t, filesTold(w)[0], "50000\n[exit status 0]")
}

func TestAShortCycleIsStopped(t *testing.T) {
	t.Parallel()
	for _, cycle := range [][]string{{"seq 9000"}, {"echo a", "echo b"}, {"echo a", "echo a", "echo c"}} {
		w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply { return harness.Shell(cycle[len(filesResults(r))%len(cycle)]) })
		w.Run("-p", "go", "--auto-approve", "--no-session")
		harness.Contains(t, harness.Conversation(w.LastRequest()), "3 times in a row", "no more tool calls")
		if made := len(filesTold(w)); made != 5*len(cycle) {
			t.Errorf("%q: %d calls", cycle, made)
		}
	}
}
