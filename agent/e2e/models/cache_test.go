//go:build linux

package models

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm"
	"crucible/llm/llmtest"
)

// thinker makes two calls in each turn, and thinks before every reply.
func thinker(signed bool) func(llmtest.Request) llmtest.Reply {
	return func(r llmtest.Request) llmtest.Reply {
		reply := llmtest.Text(fmt.Sprint("<think>aloud</think>answer ", len(r.Messages)))
		if last := len(r.Messages) - 1; r.Last().Role == llm.User {
			reply = harness.CallWith("write_file", "path", fmt.Sprint("file", last), "content", "<é>")
		} else if r.Messages[last-1].Calls[0].Name == "write_file" {
			reply = llmtest.Call("ls", "{}")
			reply.Text = "<think>aloud</think>Looking."
		}
		if reply.Reasoning = fmt.Sprint("thought ", len(r.Messages)); signed {
			reply.Signature = "signed " + reply.Reasoning
		}
		return reply
	}
}

func TestEachRequestExtendsTheLast(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ config, kept string }{
		"chat":      {`{"model": "m"}`, `"reasoning_content":"thought 2"`},
		"claude":    {`{"model": "claude"}`, `"signature":"signed thought 2"`},
		"responses": {`{"model": "m", "api": "responses"}`, `"sealed:thought 2"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := harness.NewWorld(t, thinker(name == "claude"))
			w.Config(c.config)
			term := w.REPL("--auto-approve")
			for turn := range 20 {
				harness.Contains(t, term.Run(fmt.Sprint("turn ", turn)), "answer")
			}
			requests, before := w.Server.Requests(), []byte{}
			for i, r := range requests {
				// Claude's marks move on, and are no part of what is cached.
				body := bytes.ReplaceAll(r.Body, []byte(`,"cache_control":{"type":"ephemeral"}`), nil)
				if !bytes.HasPrefix(body, before) {
					t.Fatalf("request %d does not extend the one before it:\n%s\n%s", i, before, body)
				}
				before = bytes.TrimSuffix(body, []byte("]}"))
			}
			if harness.Contains(t, string(before), c.kept, `"prompt_cache_key":"`); len(requests) != 60 {
				t.Errorf("%d requests", len(requests))
			}
			harness.Lacks(t, w.Read(w.SessionFile()), "thought", "aloud")
		})
	}
}

func TestCostCoversTheWholeSession(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Always(llmtest.Reply{Text: "OK", Usage: llm.Usage{Input: 10_000, Output: 5000, CacheRead: 8000}}))
	w.Config(`{"model": "m", "prices": {"m": {"input": 20, "output": 80}}}`)
	for range 2 { // a run reports its own cost, and only that counts against its budget
		wantCost(t, w.Stream("--continue", "--max-cost", "0.1", "-p", "hi").Succeeded().Result(), 0.6)
	}
	if shown := w.REPL("--continue").Run("/cost"); !strings.Contains(shown, "$1.2") {
		t.Errorf("/cost shows %s", shown)
	}
}

func TestResumedRequestsExtendTheLast(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsInOrder("grep {\"pattern\": \"a && <b>\",\n \"path\": \".\"}"))
	before := []byte{}
	for turn := range 3 {
		w.Run("--continue", "-p", fmt.Sprint("turn ", turn)).Succeeded()
		if !bytes.HasPrefix(w.LastRequest().Body, before) {
			t.Fatalf("turn %d does not extend the one before it:\n%s\n%s", turn, before, w.LastRequest().Body)
		}
		before = bytes.TrimSuffix(w.LastRequest().Body, []byte("]}"))
	}
}
