package llm

import (
	"net/http"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"
)

func readCapture(t testing.TB, name string) (head, body string) {
	data, err := os.ReadFile("testdata/litellm/" + name + ".txt")
	if err != nil {
		t.Fatal(err)
	}
	head, body, _ = strings.Cut(string(data), "\n\n")
	return head, body
}

func capture(t *testing.T, name string) http.HandlerFunc {
	head, body := readCapture(t, name)
	lines := strings.Split(head, "\n")
	status, _ := strconv.Atoi(strings.Fields(lines[0])[1])
	var header []string
	for _, line := range lines[1:] {
		if name, value, _ := strings.Cut(line, ": "); name != "content-length" && name != "transfer-encoding" {
			header = append(header, name, value)
		}
	}
	return answers(status, body, header...)
}

func TestCapturedReplies(t *testing.T) {
	for name, want := range map[string]struct {
		outline string
		usage   Usage
	}{
		"claude_stream":        {`[read_file {"path":"a.go"}][ls {}]`, Usage{1000, 40, 700, 200, 0}},
		"gemini_stream":        {`[read_file {"path": "a"}][ls {}]`, Usage{Input: 100, Output: 30}},
		"stream_tools":         {`[read_file {"path":"a.go"}][ls {}]`, Usage{}},
		"stream_lentool":       {`[write_file {}] broken cut`, Usage{}},
		"stream_usage":         {"Hello", Usage{1000, 50, 800, 0, 0}},
		"stream_cost_in_usage": {"Hello", Usage{1000, 50, 800, 0, 0.00011999999999999999}},
		"stream_die":           {"Hello", Usage{}},
		"stream_reason":        {"Hi", Usage{}},
		"stream_think":         {"Hi", Usage{}},
		"cost_cached":          {"Hi", Usage{1000, 50, 800, 0, 0}},
	} {
		e := serve(t, capture(t, name))
		reply := e.mustChat(t, ask())
		if outline(reply) != want.outline || reply.Usage != want.usage || e.shown != reply.Message.Text() {
			t.Errorf("%s: got %s, %+v, shown %q; want %+v", name, outline(reply), reply.Usage, e.shown, want)
		}
	}
}

func TestCapturedErrors(t *testing.T) {
	for name, want := range map[string]struct {
		kind     ErrorKind
		requests int
		phrase   string
		window   int
	}{
		"err_429":                  {Provider, 4, "Rate limit reached", 0},
		"err_badkey":               {Auth, 1, "CRUCIBLE_API_KEY", 0},
		"err_nokey":                {Auth, 1, "CRUCIBLE_API_KEY", 0},
		"err_ctx":                  {Overflow, 1, "context window", 8192},
		"err_ctx_llamacpp":         {Overflow, 1, "context window", 8192},
		"err_key_budget":           {Budget, 1, "Max budget: 10.0", 0},
		"err_unknown_model_nowild": {Provider, 1, "crucible models", 0},
		"err_upstream_401":         {Provider, 1, "proxy's own key", 0},
		"notools_claude":           {Provider, 1, "doesn't support tool calling", 0},
		"stream_miderr":            {Provider, 4, "upstream overloaded", 0},
	} {
		t.Run(name, func(t *testing.T) {
			e := serve(t, capture(t, name))
			_, err := e.chat(t, ask())
			wantError(t, err, want.kind, want.phrase, "!Model Group=")
			if len(e.sent()) != want.requests || len(e.notices) != want.requests-1 || err.(*Error).Window != want.window {
				t.Errorf("%d requests, notices %q, error %#v", len(e.sent()), e.notices, err)
			}
		})
	}
}

func TestCapturedCosts(t *testing.T) {
	for name, want := range map[string]Usage{
		"cost_priced":   {Input: 19, Output: 1, Cost: 2.2999999999999997e-05},
		"cost_cached":   {1000, 50, 800, 0, 0.00047999999999999996},
		"cost_unpriced": {Input: 19, Output: 1},
	} {
		e := serve(t, capture(t, name))
		if got, err := e.Sample(t.Context(), "m", "hi"); err != nil || got.Usage != want || len(got.Deployment) != 64 {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
		check(t, e.last(), `"max_tokens":16`, `"stream":false`, "!stream_options")
	}
}

func TestCapturedCatalogue(t *testing.T) {
	e := serve(t, capture(t, "models"), capture(t, "model_info"), capture(t, "routes_model_info"))
	listed, err := e.Models(t.Context())
	if err != nil || len(listed) != 19 || listed[0] != (Model{ID: "known"}) {
		t.Errorf("got %+v, %v", listed, err)
	}
	described, err := e.ModelInfo(t.Context())
	if err != nil || len(described) != 17 {
		t.Fatalf("got %d models, %v", len(described), err)
	}
	byID := map[string]Model{}
	for _, m := range described {
		byID[m.ID] = m
	}
	for _, want := range []Model{
		{ID: "unpriced", Provider: "openai/homegrown", Price: &Price{}},
		{ID: "dup", Provider: "openai/dup-a", Price: &Price{5e-6, 1e-5, 5e-6, 5e-6}},
		{ID: "embed", Provider: "openai/text-embedding-3-small", Window: 8191, Unfit: true, Price: &Price{2e-8, 0, 2e-8, 2e-8}},
		{
			ID: "claude", Provider: "anthropic/claude-sonnet-4-5", Window: 200000, MaxOutput: 64000,
			Price: &Price{3e-6, 1.5e-5, 3e-7, 3.75e-6}, LongPrice: &Price{6e-6, 2.25e-5, 6e-7, 7.5e-6}, LongAbove: 200000,
		},
	} {
		if got := byID[want.ID]; !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v with %+v, want %+v", got, got.Price, want)
		}
	}
	for _, m := range described {
		if m.Wildcard != strings.HasPrefix(m.ID, "deepseek/") {
			t.Errorf("%s: Wildcard is %v", m.ID, m.Wildcard)
		}
	}
	if !byID["deepseek/deepseek-reasoner"].Unfit {
		t.Error("a model that calls no tools counts as fit")
	}
	_, err = e.ModelInfo(t.Context())
	wantError(t, err, Auth, "not allowed to call this route")
}
