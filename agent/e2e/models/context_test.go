package models

import (
	"fmt"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm"
	"crucible/llm/llmtest"
)

func TestCompactionKeepsTheLastTurns(t *testing.T) {
	t.Parallel()
	measured, summary := 100, ""
	w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
		if harness.IsSummaryRequest(r) {
			return llmtest.Text(summary + " ")
		}
		return llmtest.Reply{Text: "re: " + r.Last().Content, Usage: llm.Usage{Input: measured, Output: 1}}
	})
	w.Config(`{"contextWindow": 20000}`)
	turn := func(prompt string, tokens int) string {
		measured = tokens
		return w.Run("-p", prompt, "--continue").Succeeded().Stderr
	}
	turn("alpha", 100)
	turn("beta", 16_500)
	harness.Contains(t, turn("gamma", 18_500), "82% full")

	harness.Contains(t, turn("delta", 18_500), "empty")
	harness.Contains(t, harness.Conversation(w.LastRequest()), "alpha|re: alpha")

	summary = "THE-SUMMARY"
	harness.Contains(t, turn("epsilon", 100), "compacted")
	turn("zeta", 100)
	sent := harness.Conversation(w.LastRequest())
	harness.Contains(t, sent, "THE-SUMMARY|gamma|re: gamma|delta|re: delta|epsilon|re: epsilon|zeta")
	harness.Lacks(t, sent, "alpha", "beta")

	w.Run("rewind", "--turn", "2").Succeeded()
	if turn("eta", 100); harness.Conversation(w.LastRequest()) != "alpha|re: alpha|eta" {
		t.Errorf("after a rewind past the compaction: %q", harness.Conversation(w.LastRequest()))
	}
}

func TestLongTurnStaysInsideTheWindow(t *testing.T) {
	t.Parallel()
	const window = 8000
	steps, summaries := 0, 0
	w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
		if len(r.Body)/4 > window {
			t.Errorf("a request of %d bytes", len(r.Body))
		}
		if harness.IsSummaryRequest(r) {
			summaries++
			return llmtest.Text("so far")
		}
		harness.Contains(t, harness.Conversation(r), "the one task")
		switch steps++; {
		case steps == 1:
			return llmtest.Call("bash", `{"command":"sleep 300","background":true}`)
		case steps == 10: // these alone are several windows
			return llmtest.Reply{Calls: []llmtest.ToolCall{
				{Name: "bash", Arguments: `{"command":"printf %029000d 1"}`}, {Name: "bash", Arguments: `{"command":"printf %029000d 2"}`},
			}}
		case steps < 40:
			return harness.Shell(fmt.Sprint("printf %03000d ", steps))
		}
		return llmtest.Text("finished")
	})
	w.Config(fmt.Sprintf(`{"contextWindow": %d}`, window))
	harness.Contains(t, w.Run("-p", "the one task", "--auto-approve").Succeeded().Stdout, "finished")
	if harness.Contains(t, harness.Conversation(w.LastRequest()), "t1: sleep 300"); summaries < 2 || summaries > 15 {
		t.Errorf("%d summaries", summaries)
	}
}

func TestOverflowCompactsAndRetriesOnce(t *testing.T) {
	t.Parallel()
	overflow, list := llmtest.Fail(400, "litellm.ContextWindowExceededError: prompt is too long"), llmtest.Call("ls", "{}")
	w := harness.NewWorld(t, llmtest.Sequence(
		list, overflow, llmtest.Text("SUMMARY"), llmtest.Text("finished"),
		list, overflow, llmtest.Text("SUMMARY"), overflow))
	harness.Contains(t, w.Run("-p", "go").Succeeded().Stdout, "finished")
	harness.Contains(t, harness.Conversation(w.LastRequest()), "SUMMARY|go")
	w.Stream("-p", "go").FailedWith("context")
}

func TestOversizedPromptDoesNotSpoilTheSession(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Always(llmtest.Text("ok")))
	w.Config(`{"contextWindow": 8000}`)
	w.Stream("-p", strings.Repeat("word ", 10_000)).FailedWith("context")
	w.Run("-p", "something small", "--continue").Succeeded()
}

func TestTurnsThatFitStayWordForWord(t *testing.T) {
	t.Parallel()
	answer := strings.Repeat("word ", 4800) // 30% of the window
	summary := strings.Repeat(answer, 4)
	w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
		if harness.IsSummaryRequest(r) {
			return llmtest.Text(summary)
		}
		return llmtest.Text(answer)
	})
	w.Config(`{"contextWindow": 20000}`)
	w.Run("-p", "a").Succeeded()
	w.Run("-p", "b", "--continue").Succeeded()
	harness.Contains(t, w.Run("-p", "c", "--continue").Succeeded().Stderr, "% full")
	w.Stream("-p", "d", "--continue").FailedWith("context")
	harness.Lacks(t, w.Read(w.SessionFile()), `"compaction"`)

	w.Run("rewind").Succeeded()
	summary = "SUMMARY"
	if w.Run("-p", "d", "--continue").Succeeded(); !strings.HasSuffix(harness.Conversation(w.LastRequest()), "SUMMARY|b|"+answer+"|c|"+answer+"|d") {
		t.Error("the last two turns were not kept")
	}
}

// TestDenseText has an endpoint that counts a token for every two bytes.
func TestDenseText(t *testing.T) {
	t.Parallel()
	const window = 32_000
	steps := 0
	w := harness.NewWorld(t, func(r llmtest.Request) (reply llmtest.Reply) {
		defer func() { reply.Usage = llm.Usage{Input: len(r.Body) / 2, Output: 1} }()
		if len(r.Body)/2 > window {
			t.Errorf("a request of %d bytes", len(r.Body))
		}
		if harness.IsSummaryRequest(r) {
			return llmtest.Text("so far")
		}
		harness.Lacks(t, r.Last().Content, "[cut")
		if steps++; steps < 30 {
			return harness.Shell(fmt.Sprint("printf %05000d ", steps))
		}
		return llmtest.Text("finished")
	})
	w.Config(fmt.Sprintf(`{"contextWindow": %d}`, window))
	if n := strings.Count(w.Run("-p", "go", "--auto-approve").Succeeded().Stderr, "compacted the"); n < 2 || n > 5 {
		t.Errorf("%d compactions", n)
	}
}

func TestSkillIsNamedAfterEachCompaction(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
		switch {
		case harness.IsSummaryRequest(r):
			return llmtest.Text("SUMMARY")
		case strings.HasPrefix(r.Last().Content, "first"):
			return llmtest.Call("load_skill", `{"name":"deploy"}`)
		}
		return llmtest.Reply{Text: "ok", Usage: llm.Usage{Input: 19_000, Output: 1}}
	})
	w.Config(`{"contextWindow": 20000}`)
	w.Write(w.Home+"/skills/deploy/SKILL.md", harness.SkillText("Deploys.", "THE STEPS"))
	for _, prompt := range strings.Fields("first b c d e f") {
		w.Run("--continue", "-p", prompt).Succeeded()
		if sent := harness.Conversation(w.LastRequest()); !strings.Contains(sent, "THE STEPS") {
			harness.Contains(t, sent, "load_skill again before you rely on one: deploy")
		}
	}
	harness.Lacks(t, harness.Conversation(w.LastRequest()), "THE STEPS")
}
