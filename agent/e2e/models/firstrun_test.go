package models

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func serving(t *testing.T, ids ...string) *harness.World {
	w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
		if r.Model == "gpt-5" {
			return llmtest.Fail(404, "The model `gpt-5` has been deprecated")
		}
		return llmtest.Text("I am " + r.Model)
	})
	var catalogue llmtest.Catalogue
	for _, id := range ids {
		catalogue.Models = append(catalogue.Models, llmtest.Model{ID: id})
	}
	w.Server.SetCatalogue(catalogue)
	return w
}

func TestRefusedDefaultModel(t *testing.T) {
	t.Parallel()
	w := serving(t, "gpt-5", "qwen3", "nomic-embed-text")
	r := w.Stream("-p", "hi").Succeeded()
	if got := r.Result(); got.Text != "I am qwen3" || got.Model != "qwen3" {
		t.Errorf("got %s", got.Line)
	}
	harness.Contains(t, r.Stderr, "gpt-5", "qwen3")
	harness.Contains(t, w.Stream("--model", "gpt-5", "-p", "hi").FailedWith("provider").Message, "no such model")

	w = serving(t, "qwen3")
	w.Config(`{"prices": {"qwen3": {"input": 1, "output": 1}}}`)
	harness.Contains(t, w.Stream("--max-cost", "1", "-p", "hi").Succeeded().Result().Text, "qwen3")
	harness.Contains(t, serving(t, "gpt-5", "qwen3").Stream("--max-cost", "1", "-p", "hi").FailedWith("usage").Message, "none for gpt-5")
	harness.Contains(t, serving(t).Stream("-p", "hi").FailedWith("provider").Message, "no model is chosen", "deprecated")

	w = serving(t, "cheap", "dear", "text-embedding-3")
	message := w.Stream("-p", "hi").FailedWith("provider").Message
	harness.Contains(t, message, "cheap, dear", "--model")
	if harness.Lacks(t, message, "embedding"); len(w.Server.Requests()) != 1 {
		t.Errorf("%d requests: a model was chosen for the user", len(w.Server.Requests()))
	}
}

func TestOtherProgramsVariables(t *testing.T) {
	t.Parallel()
	const key = "sk-other-0123456789"
	for name, c := range map[string]struct{ env, config, wantKey string }{
		"OpenAI's pair":       {"OPENAI_BASE_URL=URL OPENAI_API_KEY=KEY", "{}", key},
		"LiteLLM's pair":      {"OPENAI_API_KEY=wrong LITELLM_PROXY_API_BASE=URL LITELLM_PROXY_API_KEY=KEY", "{}", key},
		"a URL in the file":   {"OPENAI_BASE_URL=http://other.invalid OPENAI_API_KEY=KEY", `{"baseUrl": "URL"}`, ""},
		"a URL of our own":    {"CRUCIBLE_BASE_URL=URL OPENAI_BASE_URL=URL OPENAI_API_KEY=KEY", "{}", ""},
		"a key alone":         {"OPENAI_API_KEY=KEY", "{}", "no request"},
		"a URL alone":         {"OPENAI_BASE_URL=URL", "{}", "no request"},
		"halves of two pairs": {"OPENAI_BASE_URL=URL LITELLM_PROXY_API_KEY=KEY", "{}", "no request"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := harness.NewWorld(t, harness.CallsInOrder(`read_file {"path":"note"}`))
			fill := strings.NewReplacer("=URL", "="+w.Server.URL, `"URL`, `"`+w.Server.URL, "=KEY", "="+key).Replace
			w.Env = append(w.Env, strings.Fields("CRUCIBLE_BASE_URL= CRUCIBLE_API_KEY= "+fill(c.env))...)
			w.Config(fill(c.config))
			w.Write("note", key)
			r := w.Stream("-p", "hi")
			if c.wantKey == "no request" {
				r.FailedWith("auth")
			} else if got := strings.TrimPrefix(w.LastRequest().Header.Get("Authorization"), "Bearer "); got != c.wantKey {
				t.Errorf("the key was %q", got)
			} else if c.wantKey != "" {
				harness.Lacks(t, r.Succeeded().Stdout, key)
			}
		})
	}
}

func TestRefusedKeyIsTracedToItsSource(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Always(llmtest.Fail(401, "no")))
	w.Config(`{"apiKey": "sk-from-the-file"}`)
	message := w.Stream("-p", "hi").FailedWith("auth").Message
	harness.Contains(t, message, "CRUCIBLE_API_KEY")
	harness.Lacks(t, message, "config.json")

	w.Env = append(w.Env, "CRUCIBLE_API_KEY=")
	message = w.Stream("-p", "hi").FailedWith("auth").Message
	harness.Contains(t, message, filepath.Join(w.Home, "config.json"))
	harness.Lacks(t, message, "CRUCIBLE_API_KEY")
}

func TestResponsesIsFoundAndRemembered(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
		switch {
		case !r.Responses && r.Model == "new":
			return llmtest.Fail(400, "Function tools with reasoning_effort are not supported. Use /v1/responses.")
		case r.Last().Role == "tool":
			return llmtest.Text("done")
		}
		reply := llmtest.Call("ls", "{}")
		reply.Reasoning = "private"
		return reply
	})
	for _, model := range []string{"new", "old", "new"} {
		harness.Contains(t, w.Run("--model", model, "--effort", "high", "--continue", "-p", "look").Succeeded().Stdout, "done")
	}
	var apis []bool
	for _, r := range w.Server.Requests() {
		apis = append(apis, r.Responses)
	}
	if got := fmt.Sprint(apis); got != "[false true true false false true true]" {
		t.Errorf("requests by Responses: %s", got)
	}
	harness.Contains(t, string(w.Server.Requests()[3].Body), `"reasoning_effort":"high"`)
	harness.Contains(t, string(w.LastRequest().Body), `"reasoning":{"effort":"high"}`, "sealed:private")
	harness.Lacks(t, w.Read(w.SessionFile()), "private")
}

func TestBadModelSettings(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, alwaysOK)
	harness.Contains(t, w.Stream("--effort", "huge", "-p", "hi").FailedWith("usage").Message, "huge", "medium")
	for config, want := range map[string]string{
		`{"api": "grpc"}`:                               "responses",
		`{"effort": "huge"}`:                            "medium",
		`{"retrySec": -1}`:                              "retrySec",
		`{"prices": {"m": {"input": 2}}}`:               "output",
		`{"prices": {"m": {"input": -2, "output": 8}}}`: "million",
	} {
		w.Config(config)
		harness.Contains(t, w.Stream("-p", "hi").FailedWith("config").Message, "config.json:1", want)
	}
}
