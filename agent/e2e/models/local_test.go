package models

import (
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm"
	"crucible/llm/llmtest"
)

// The servers here are scripts, in the forms that the real ones have.
func TestWindowsOfLocalServers(t *testing.T) {
	t.Parallel()
	for setting, routes := range map[string]map[string]string{
		"OLLAMA_CONTEXT_LENGTH": {"/api/ps": `{"models":[{"name":"m:latest","context_length":4096}]}`},
		"--ctx-size":            {"/props": `{"default_generation_settings":{"n_ctx":4096}}`},
		"--max-model-len":       {"/v1/models": `{"data":[{"id":"m","max_model_len":4096}]}`},
		"Context Length":        {"/api/v1/models": `{"models":[{"key":"m","loaded_instances":[{"config":{"context_length":4096}}]}]}`},
	} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
				switch {
				case len(r.Body)/4 > 4096:
					return llmtest.Fail(400, "This model's maximum context length is 4096 tokens")
				case harness.IsSummaryRequest(r):
					return llmtest.Text("so far")
				case r.Last().Role == llm.User:
					return llmtest.Call("read_file", `{"path":"notes"}`)
				}
				return llmtest.Text("done")
			})
			w.Server.SetCatalogue(llmtest.Catalogue{Forbidden: true, Routes: routes})
			w.Config(`{"model": "m"}`)
			w.Write("notes", strings.Repeat("a line of the notes\n", 1000))
			harness.Contains(t, w.Run("-p", "the task").Succeeded().Stderr, "compacted")
			if harness.Contains(t, harness.Conversation(w.LastRequest()), "the task"); w.LastRequest().MaxTokens > 4096 {
				t.Errorf("the output cap is %d", w.LastRequest().MaxTokens)
			}
			harness.Contains(t, w.Stream("-p", strings.Repeat("word ", 5000)).FailedWith("context").Message, "4096", setting)
		})
	}
}

func TestCutPromptStopsTheTurn(t *testing.T) {
	t.Parallel()
	reply := llmtest.Call("write_file", `{"path":"guess","content":"x"}`)
	reply.Usage = llm.Usage{Input: 4096, Output: 9}
	w := harness.NewWorld(t, harness.Always(reply))
	r := w.Stream("--auto-approve", "-p", strings.Repeat("word ", 9000))
	if harness.Contains(t, r.FailedWith("context").Message, "cut the prompt", "OLLAMA_CONTEXT_LENGTH"); w.Exists("guess") {
		t.Error("a call was run that the model made without its task")
	}
}

func TestRolesAlternateAfterAFailureAndACompaction(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Alternating(func(r llmtest.Request) llmtest.Reply {
		switch {
		case harness.IsSummaryRequest(r):
			return llmtest.Text("SUMMARY")
		case r.Last().Role == llm.ToolResult:
			return llmtest.Fail(400, "broken")
		case r.Last().Content == "look":
			return llmtest.Call("ls", "{}")
		}
		return llmtest.Reply{Text: "fine", Usage: llm.Usage{Input: 19_000, Output: 1}}
	}))
	w.Config(`{"contextWindow": 20000}`)
	w.Stream("-p", "look").FailedWith("provider")
	for range 4 {
		harness.Contains(t, w.Run("--continue", "-p", "go on").Succeeded().Stdout, "fine")
	}
	harness.Contains(t, harness.Conversation(w.LastRequest()), "SUMMARY")
}
