package turns

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm"
	"crucible/llm/llmtest"
)

func TestSevenSubagents(t *testing.T) {
	t.Parallel()
	var running, most atomic.Int32
	four := make(chan struct{})
	w := harness.NewWorld(t, func(r llmtest.Request) (reply llmtest.Reply) {
		defer func() { reply.Usage = llm.Usage{Input: 10, Output: 1} }()
		task, first := r.Messages[1].Content, len(r.Messages) == 2
		if task == "parent" && first {
			return llmtest.Call("spawn_subagents", `{"tasks":["edit A","edit B","fail",{"prompt":"write","type":"explore"},"spawn","command","plain"]}`)
		} else if task == "parent" {
			return llmtest.Text("all in")
		}
		if first {
			if n := running.Add(1); n > most.Load() {
				if most.Store(n); n == 4 {
					close(four)
				}
			}
			<-four
		}
		if letter, edits := strings.CutPrefix(task, "edit "); edits && len(r.Messages) < 2+2*5 {
			return llmtest.Call("edit_file", fmt.Sprintf(`{"path":"shared.txt","old_string":"<%s>","new_string":"%d<%[1]s>"}`, letter, len(r.Messages)/2))
		}
		if call, ok := map[string]llmtest.Reply{
			"write":   llmtest.Call("write_file", `{"path":"by-explore","content":"x"}`),
			"spawn":   llmtest.Call("spawn_subagents", `{"tasks":["grandchild"]}`),
			"command": harness.Shell("touch by-command"),
		}[task]; ok && first {
			return call
		}
		if running.Add(-1); task == "fail" {
			return llmtest.Fail(400, "this one breaks")
		}
		return llmtest.Text("report of " + task)
	})
	w.Write("shared.txt", "<A>\n<B>\n")
	w.Config(harness.HookSettings(map[string]string{"post-write": "echo >>../hooked"}))
	r := w.Stream("-p", "parent", "--allow", "spawn", "--allow", "write(**)").Succeeded()

	reports := w.LastRequest().Last().Content
	var places []int
	for _, part := range []string{"report of edit A", "report of edit B", "this one breaks", "report of write", "report of spawn", "report of command", "report of plain"} {
		places = append(places, strings.Index(reports, part))
	}
	if places[0] < 0 || !slices.IsSorted(places) || most.Load() != 4 {
		t.Errorf("%d ran at once, and reported:\n%s", most.Load(), reports)
	}
	if w.Read("shared.txt") != "12345<A>\n12345<B>\n" || len(w.Read("../hooked")) != 10 || w.Exists("by-explore") || w.Exists("by-command") {
		t.Errorf("shared.txt is %q, after %d hooks", w.Read("shared.txt"), len(w.Read("../hooked")))
	}
	if result := r.Result(); len(result.Denied) != 3 || result.Usage.InputTokens != 10*(len(w.Server.Requests())-1) {
		t.Errorf("result: %+v", result)
	}
	harness.Contains(t, r.Stderr, "[7/7] done")
	harness.Contains(t, w.Run("audit").Succeeded().Stdout, "sub-agent 2/7", "touch by-command")
	if w.Run("rewind").Succeeded(); w.Read("shared.txt") != "<A>\n<B>\n" {
		t.Errorf("after the rewind: %q", w.Read("shared.txt"))
	}
}

func TestOnlyLongReportsAreCut(t *testing.T) {
	t.Parallel()
	reports := map[string]string{"long": strings.Repeat("l", 60_000), "medium": strings.Repeat("m", 12_000), "short": "s"}
	w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
		if r.Last().Content == "parent" {
			return llmtest.Call("spawn_subagents", `{"tasks":["long","medium","short","short"]}`)
		}
		return llmtest.Text(reports[r.Last().Content] + ".")
	})
	w.Run("-p", "parent", "--auto-approve").Succeeded()
	if result := w.LastRequest().Last().Content; !strings.Contains(result, reports["medium"]) || strings.Count(result, "[cut") != 1 {
		t.Errorf("%d bytes, with %d cuts", len(result), strings.Count(result, "[cut"))
	}
}

func TestCancelStopsRunningAndQueuedSubagents(t *testing.T) {
	t.Parallel()
	var hanging atomic.Int32
	w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
		switch r.Last().Content {
		case "parent":
			return llmtest.Call("spawn_subagents", `{"tasks":["quick","slow","slow","slow","slow","queued","queued"]}`)
		case "slow":
			hanging.Add(1)
			return llmtest.Reply{Hang: true}
		case "queued":
			t.Error("a queued task was started")
		}
		return llmtest.Text("quick report")
	})
	cmd := w.Command("-p", "parent", "--auto-approve", "--output-format", "stream-json")
	wait := w.Start(cmd)
	harness.Eventually(t, "four sub-agents to hang", func() bool { return hanging.Load() == 4 })
	cmd.Process.Signal(syscall.SIGINT)
	r := wait()
	r.FailedWith("interrupted")
	if output := r.ToolResults()[0].Output; !strings.Contains(output, "quick report") || strings.Count(output, "interrupted") != 6 {
		t.Errorf("the result: %s", output)
	}
}
