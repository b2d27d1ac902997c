package route

import (
	"fmt"
	"testing"

	"crucible/llm"
	"crucible/llm/llmtest"
)

func TestOpenRouterCatalogue(t *testing.T) {
	f := setUp(t, llmtest.Catalogue{Forbidden: true, Routes: map[string]string{"/v1/models": `{"data":[
		{"id":"a","context_length":9000,"top_provider":{"max_completion_tokens":800},"supported_parameters":["tools"],
			"pricing":{"prompt":"0.000002","completion":"0.000008","input_cache_read":"0.0000002"}},
		{"id":"no-tools","top_provider":{},"supported_parameters":["seed"],"pricing":{"prompt":"0.001","completion":"0.001"}},
		{"id":"gone","expiration_date":"2020-01-01","pricing":{"prompt":"0.001","completion":"0.001"}},
		{"id":"a:free","pricing":{"prompt":"0","completion":"0"}}]}`}})
	r := f.router(nil)
	f.wantPicks(r, 0, "a a a")
	f.wantCalls(0)
	next := f.router(nil)
	next.loadCache()
	for _, r := range []*Router{r, next} {
		m := r.Known("a")
		if got := fmt.Sprint(m.Window, m.MaxOutput, m.Price, m.Traits.NestedEffort); got != "9000 800 &{2e-06 8e-06 2e-07 2e-06} true" {
			t.Errorf("from the %s: %s", m.Source, got)
		}
		if _, known := r.Cost("a:free", llm.Usage{Input: 1}); !known {
			t.Error("a free model has no price")
		}
	}
}

func TestAutoLeavesOutRetiredModelsAndWildcards(t *testing.T) {
	row := func(name, deployment, price string) string {
		return fmt.Sprintf(`{"model_name":%q,"model_info":{"id":%q,"input_cost_per_token":%s,"output_cost_per_token":%[3]s}}`, name, deployment, price)
	}
	f := setUp(t, llmtest.Catalogue{Routes: map[string]string{
		"/v1/models": `{"data":[{"id":"old","shutdown_date":"2020-12-11"},{"id":"older","shutdown_date":1600000000},
			{"id":"openai/mine","shutdown_date":"2999-01-01"},{"id":"openai/*"},{"id":"openai/o1-pro"},{"id":"o1-pro"}]}`,
		"/model/info": `{"data":[` + row("old", "1", "1e-3") + "," + row("older", "2", "1e-9") + "," + row("openai/mine", "3", "1e-6") + "," +
			row("openai/*", "4", "0") + "," + row("openai/o1-pro", "4", "1e-4") + "," + row("openai/mine", "4", "1e-6") + `]}`,
	}})
	f.wantPicks(f.router(nil), 0, "openai/mine openai/mine openai/mine")
	f.wantCalls(0)
}

func TestLearnedTraitsOutliveTheRun(t *testing.T) {
	f := setUp(t, llmtest.Catalogue{})
	for _, traits := range []llm.Traits{{Responses: true}, {Claude: true}, {}} {
		r := f.router(nil)
		r.loadCache()
		r.Learn("m", traits)
		r.Learn("m", traits)
		next := f.router(nil)
		if next.loadCache(); next.Known("m").Traits != traits {
			t.Errorf("got %+v, want %+v", next.Known("m").Traits, traits)
		}
	}
	if f.saves != 3 {
		t.Errorf("%d saves for three changes", f.saves)
	}
}
