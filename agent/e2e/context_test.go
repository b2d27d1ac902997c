package e2e

import (
	"fmt"
	"strings"
	"testing"

	"crucible/llm"
	"crucible/llm/llmtest"
)

func isSummaryRequest(r llmtest.Request) bool { return len(r.Tools) == 0 }

func TestCompactionKeepsTheLastTurns(t *testing.T) {
	t.Parallel()
	measured, summary := 100, ""
	w := newWorld(t, func(r llmtest.Request) llmtest.Reply {
		if isSummaryRequest(r) {
			return llmtest.Text(summary + " ")
		}
		return llmtest.Reply{Text: "re: " + r.Last().Content, Usage: llm.Usage{Input: measured, Output: 1}}
	})
	w.config(`{"contextWindow": 20000}`)
	turn := func(prompt string, tokens int) string {
		measured = tokens
		return w.run("-p", prompt, "--continue").succeeded().Stderr
	}
	turn("alpha", 100)
	turn("beta", 16_500)
	contains(t, turn("gamma", 18_500), "82% full")

	contains(t, turn("delta", 18_500), "empty")
	contains(t, conversation(w.lastRequest()), "alpha|re: alpha")

	summary = "THE-SUMMARY"
	contains(t, turn("epsilon", 100), "compacted")
	turn("zeta", 100)
	sent := conversation(w.lastRequest())
	contains(t, sent, "THE-SUMMARY|gamma|re: gamma|delta|re: delta|epsilon|re: epsilon|zeta")
	lacks(t, sent, "alpha", "beta")

	w.run("rewind", "--turn", "2").succeeded()
	if turn("eta", 100); conversation(w.lastRequest()) != "alpha|re: alpha|eta" {
		t.Errorf("after a rewind past the compaction: %q", conversation(w.lastRequest()))
	}
}

func TestLongTurnStaysInsideTheWindow(t *testing.T) {
	t.Parallel()
	const window = 8000
	steps, summaries := 0, 0
	w := newWorld(t, func(r llmtest.Request) llmtest.Reply {
		if len(r.Body)/4 > window {
			t.Errorf("a request of %d bytes", len(r.Body))
		}
		if isSummaryRequest(r) {
			summaries++
			return llmtest.Text("so far")
		}
		contains(t, conversation(r), "the one task")
		switch steps++; {
		case steps == 1:
			return llmtest.Call("bash", `{"command":"sleep 300","background":true}`)
		case steps == 10: // these alone are several windows
			return llmtest.Reply{Calls: []llmtest.ToolCall{
				{Name: "bash", Arguments: `{"command":"printf %029000d 1"}`}, {Name: "bash", Arguments: `{"command":"printf %029000d 2"}`},
			}}
		case steps < 40:
			return shell(fmt.Sprint("printf %03000d ", steps))
		}
		return llmtest.Text("finished")
	})
	w.config(fmt.Sprintf(`{"contextWindow": %d}`, window))
	contains(t, w.run("-p", "the one task", "--auto-approve").succeeded().Stdout, "finished")
	if contains(t, conversation(w.lastRequest()), "t1: sleep 300"); summaries < 2 || summaries > 15 {
		t.Errorf("%d summaries", summaries)
	}
}

func TestOverflowCompactsAndRetriesOnce(t *testing.T) {
	t.Parallel()
	overflow, list := llmtest.Fail(400, "litellm.ContextWindowExceededError: prompt is too long"), llmtest.Call("ls", "{}")
	w := newWorld(t, llmtest.Sequence(
		list, overflow, llmtest.Text("SUMMARY"), llmtest.Text("finished"),
		list, overflow, llmtest.Text("SUMMARY"), overflow))
	contains(t, w.run("-p", "go").succeeded().Stdout, "finished")
	contains(t, conversation(w.lastRequest()), "SUMMARY|go")
	w.stream("-p", "go").failedWith("context")
}

func TestOversizedPromptDoesNotSpoilTheSession(t *testing.T) {
	t.Parallel()
	w := newWorld(t, always(llmtest.Text("ok")))
	w.config(`{"contextWindow": 8000}`)
	w.stream("-p", strings.Repeat("word ", 10_000)).failedWith("context")
	w.run("-p", "something small", "--continue").succeeded()
}

func TestTurnsThatFitStayWordForWord(t *testing.T) {
	t.Parallel()
	answer := strings.Repeat("word ", 4800) // 30% of the window
	summary := strings.Repeat(answer, 4)
	w := newWorld(t, func(r llmtest.Request) llmtest.Reply {
		if isSummaryRequest(r) {
			return llmtest.Text(summary)
		}
		return llmtest.Text(answer)
	})
	w.config(`{"contextWindow": 20000}`)
	w.run("-p", "a").succeeded()
	w.run("-p", "b", "--continue").succeeded()
	contains(t, w.run("-p", "c", "--continue").succeeded().Stderr, "% full")
	w.stream("-p", "d", "--continue").failedWith("context")
	lacks(t, w.read(w.sessionFile()), `"compaction"`)

	w.run("rewind").succeeded()
	summary = "SUMMARY"
	if w.run("-p", "d", "--continue").succeeded(); !strings.HasSuffix(conversation(w.lastRequest()), "SUMMARY|b|"+answer+"|c|"+answer+"|d") {
		t.Error("the last two turns were not kept")
	}
}

// TestDenseText has an endpoint that counts a token for every two bytes.
func TestDenseText(t *testing.T) {
	t.Parallel()
	const window = 32_000
	steps := 0
	w := newWorld(t, func(r llmtest.Request) (reply llmtest.Reply) {
		defer func() { reply.Usage = llm.Usage{Input: len(r.Body) / 2, Output: 1} }()
		if len(r.Body)/2 > window {
			t.Errorf("a request of %d bytes", len(r.Body))
		}
		if isSummaryRequest(r) {
			return llmtest.Text("so far")
		}
		lacks(t, r.Last().Content, "[cut")
		if steps++; steps < 30 {
			return shell(fmt.Sprint("printf %05000d ", steps))
		}
		return llmtest.Text("finished")
	})
	w.config(fmt.Sprintf(`{"contextWindow": %d}`, window))
	if n := strings.Count(w.run("-p", "go", "--auto-approve").succeeded().Stderr, "compacted the"); n < 2 || n > 5 {
		t.Errorf("%d compactions", n)
	}
}
