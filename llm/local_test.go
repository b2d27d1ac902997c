package llm

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

func routes(bodies map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if bodies[r.URL.Path] == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		io.WriteString(w, bodies[r.URL.Path])
	}
}

// recognised is Client.Local, however long the server takes.
func (e *endpoint) recognised(t *testing.T) Local {
	<-e.Recognise()
	e.tryStatusRoutes(func() {})
	return e.Local(t.Context(), "m")
}

func TestLocalServers(t *testing.T) {
	for want, bodies := range map[Local]map[string]string{
		{}:                      {"/props": "<html>", "/api/ps": `{"error":"Unexpected endpoint"}`},
		{llamaCpp, 8192, false}: {"/props": `{"default_generation_settings":{"n_ctx":8192}}`},
		{lmStudio, 4096, false}: {"/api/v1/models": `{"models":[{"key":"m","max_context_length":99999,"loaded_instances":[{"config":{"context_length":4096}}]}]}`},
		{lmStudio, 0, false}:    {"/api/v1/models": `{"models":[{"key":"m","max_context_length":99999,"loaded_instances":[]}]}`},
		{ollama, 2048, true}: {
			"/api/ps":   `{"models":[{"name":"other:latest","context_length":9},{"name":"m:latest","context_length":2048}]}`,
			"/api/show": `{"capabilities":["completion"]}`,
		},
	} {
		if got := serve(t, routes(bodies)).recognised(t); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestOllamaLoadsTheModelFirst(t *testing.T) {
	var loads atomic.Int64
	e := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/generate" {
			loads.Add(1)
		}
		// Another client had it loaded with a window that our requests will not get.
		routes(map[string]string{"/api/ps": fmt.Sprintf(`{"models":[{"name":"m","context_length":%d}]}`, 32768>>(3*loads.Load()))})(w, r)
	})
	if first, second := e.recognised(t), e.recognised(t); first.Window != 4096 || second != first {
		t.Errorf("got %+v, then %+v", first, second)
	}
}

func TestCheckPrompt(t *testing.T) {
	words := func(n int) Message { return Message{Role: User, Content: strings.Repeat("word ", n)} }
	counted := func(tokens int) Message {
		return Message{Role: Assistant, Model: "m", Content: "ok", Reasoning: Reasoning{promptSize: ask().size(), promptTokens: tokens}}
	}
	small := Local{Server: ollama, Window: 4096}
	for name, c := range map[string]struct {
		local   Local
		history []Message
		count   int
		cut     bool
	}{
		"whole":                  {small, []Message{words(2000)}, 2100, false},
		"up to the brim":         {small, []Message{words(2000)}, 4096, true},
		"older messages dropped": {small, []Message{counted(3000), words(1500)}, 3300, true},
		"older messages kept":    {small, []Message{counted(2000), words(1500)}, 3520, false},
		"no count":               {small, []Message{words(9000)}, 0, false},
		"behind a proxy":         {Local{}, []Message{words(9000)}, 4096, true},
		"a thrifty tokenizer":    {Local{}, []Message{{Role: User, Content: strings.Repeat(" ", 90_000)}}, 2000, false},
		"a made-up count":        {Local{}, []Message{words(9000)}, 10, false},
	} {
		request := ask(c.history...)
		request.Local = c.local
		if err := request.CheckPrompt(Reply{Usage: Usage{Input: c.count}}); (err != nil) != c.cut {
			t.Errorf("%s: got %v", name, err)
		} else if c.cut {
			wantError(t, err, Overflow, "OLLAMA_CONTEXT_LENGTH")
		}
	}
}

func TestOverflowWordings(t *testing.T) {
	for wording, window := range map[string]int{
		"Trying to keep the first 9000 tokens when context overflows. However, the model is loaded with context length of only 4096 tokens": 4096,
		"Context size has been exceeded.": 0,
		"The number of tokens to keep from the initial prompt is greater than the context length":              0,
		"Cannot truncate prompt with n_keep (9000) >= n_ctx (4096)":                                            4096,
		"This model's maximum prompt length is 131072 but the request contains 200000 tokens":                  131072,
		"Input does not fit in context length":                                                                 0,
		"prompt too long; exceeded max context length by 1200 tokens":                                          0,
		"the prompt is longer than the context length currently available to the model":                        0,
		"request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it":            8192,
		"This model's maximum context length is 8192 tokens":                                                   8192,
		"This endpoint's maximum context length is 8192 tokens":                                                8192,
		"The input token count (9000) exceeds the maximum number of tokens allowed (8192)":                     8192,
		"Prompt contains 9000 tokens and 0 draft tokens, too large for model with 8192 maximum context length": 8192,
	} {
		body := `{"error":{"message":` + quote(wording) + `}}`
		for _, reply := range []http.HandlerFunc{refuses(wording), answers(500, body), streams("data: " + body + "\n\n")} {
			e := serve(t, reply)
			_, err := e.chat(t, ask())
			if wantError(t, err, Overflow); err.(*Error).Window != window || len(e.sent()) != 1 {
				t.Errorf("%s: a window of %d, after %d requests", wording, err.(*Error).Window, len(e.sent()))
			}
		}
	}
}

func TestSchemasAreSimplifiedInSteps(t *testing.T) {
	request := ask()
	request.Tools = []Tool{
		{Name: "a", Parameters: []byte(`{"type":"object","properties":{"pattern":{"type":"string","pattern":"a+"},"n":{"anyOf":[{"pattern":"b"}]}}}`)},
		{Name: "b", Parameters: []byte(`{"type":"object","properties":{"z":{"type":"string"},"a":{"enum":[{"pattern":1}]}}}`)},
	}
	e := serve(t, refuses("Pattern must start with '^'"), answers(500, "Failed to parse grammar"), says("Hi"))
	e.mustChat(t, request)
	check(t, e.sent()[1], `"properties":{"n":{"anyOf":[{}]},"pattern":{"type":"string"}}`)
	check(t, e.sent()[2], `"properties":{"n":{},"pattern":{"type":"string"}}`, string(request.Tools[1].Parameters))
}
