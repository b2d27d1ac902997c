package models

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm"
	"crucible/llm/llmtest"
)

func autoModels() []llmtest.Model {
	return []llmtest.Model{
		{ID: "cheap", Input: 1e-7, Output: 4e-7, Window: 32_000},
		{ID: "mid", Input: 1e-6, Output: 5e-6, CacheRead: 1e-7, CacheWrite: 2e-6, Window: 200_000, MaxOutput: 4096},
		{ID: "dear", Input: 1e-5, Output: 5e-5, Window: 200_000},
		{ID: "embed", Input: 1e-8, Output: 1e-8, Mode: "embedding"},
		{ID: "unpriced"},
	}
}

// autoWorld has autoModels for its catalogue, and keeps probes away from the script.
func autoWorld(t testing.TB, script func(llmtest.Request) llmtest.Reply) *harness.World {
	w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
		if !r.Stream {
			return alwaysOK(r)
		}
		return script(r)
	})
	w.Server.SetCatalogue(llmtest.Catalogue{Models: autoModels()})
	return w
}

func alwaysOK(llmtest.Request) llmtest.Reply { return llmtest.Text("OK") }

func withUsage(reply llmtest.Reply, usage llm.Usage) llmtest.Reply {
	reply.Usage = usage
	return reply
}

func wantCost(t *testing.T, result harness.Event, want float64) {
	t.Helper()
	if result.CostUSD == nil {
		t.Errorf("costUsd is null, want %g", want)
	} else if math.Abs(*result.CostUSD-want) > 1e-9 {
		t.Errorf("costUsd is %g, want %g", *result.CostUSD, want)
	}
}

func wantTiers(t *testing.T, w *harness.World, fast, balanced, deep string) {
	t.Helper()
	for _, c := range [][3]string{{"lista os testes", "rapido", fast}, {"fix the playlist", "equilibrado", balanced}, {"refactor the loop", "profundo", deep}} {
		r := w.Stream("--model", "auto", "-p", c[0]).Succeeded()
		harness.Contains(t, r.Stderr, fmt.Sprintf("AUTO: %s → %s\n", c[1], c[2]))
		if first, last := r.Events()[0].Model, r.Result().Model; first != c[2] || last != c[2] {
			t.Errorf("%q: the events name %s and %s, want %s", c[0], first, last, c[2])
		}
	}
}

// wantModels checks the models of the streamed requests, which leaves out probes.
func wantModels(t *testing.T, w *harness.World, want string) {
	t.Helper()
	var models []string
	for _, r := range w.Server.Requests() {
		if r.Stream {
			models = append(models, r.Model)
		}
	}
	if got := strings.Join(models, " "); got != want {
		t.Errorf("the requests went to %q, want %q", got, want)
	}
}

func TestAutoPicksByPrice(t *testing.T) {
	t.Parallel()
	w := autoWorld(t, alwaysOK)
	wantTiers(t, w, "cheap", "mid", "dear")
	w.Run("--model", "crucible:auto", "--permission-mode", "plan", "-p", "list files").Succeeded()
	w.Config(`{"model": "auto", "auto": {"fast": "unpriced", "deep": "typo"}}`)
	harness.Contains(t, w.Run("-p", "list files").Succeeded().Stderr, `auto.deep`, `"typo"`)
	wantModels(t, w, "cheap mid dear dear unpriced")
}

func TestAutoLeavesAWindowThatIsTooSmall(t *testing.T) {
	t.Parallel()
	w := autoWorld(t, alwaysOK)
	w.Write("long.txt", strings.Repeat("word ", 20_000))
	w.Run("--model", "auto", "--prompt-file", "long.txt").Succeeded()
	harness.Contains(t, w.Run("--model", "auto", "--continue", "-p", "list files").Succeeded().Stderr, "AUTO: rapido → mid")
}

func TestAutoSizesSubAgentsAndSummariesApart(t *testing.T) {
	t.Parallel()
	w := autoWorld(t, llmtest.Sequence(
		llmtest.Call("spawn_subagents", `{"tasks":["list the files"]}`),
		llmtest.Text(strings.Repeat("a long report\n", 1000)),
		llmtest.Call("ls", "{}"),
		llmtest.Fail(400, "prompt is too long"),
		llmtest.Text("a summary"),
		llmtest.Text("done"),
	))
	w.Run("--model", "auto", "--auto-approve", "-p", "refactor it").Succeeded()
	wantModels(t, w, "dear cheap dear dear cheap dear")
}

func TestAutoProbesOnceAndRebuildsItsCache(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
		return withUsage(llmtest.Text("OK"), llm.Usage{Input: 1000 + len(r.Last().Content), Output: 10})
	})
	w.Server.SetCatalogue(llmtest.Catalogue{Models: autoModels(), Forbidden: true})
	harness.Lacks(t, w.Run("--model", "mid", "-p", "hi").Succeeded().Stderr, "prob")
	for _, damage := range []string{"", `{"http://`, `[1]`, fmt.Sprintf(`{%q: {"probes": 7}}`, w.Server.URL)} {
		if damage != "" {
			w.Write(filepath.Join(w.Home, "precos.json"), damage)
		}
		r := w.Stream("--model", "auto", "-p", "hi").Succeeded()
		harness.Contains(t, r.Stderr, "probing the price of 4 model(s)")
		wantCost(t, r.Result(), 1002e-6+10*5e-6) // the probe is no part of it

		before := len(w.Server.Requests())
		if w.Run("--model", "auto", "-p", "hi").Succeeded(); len(w.Server.Requests()) != before+1 {
			t.Errorf("after the cache held %q, a second run probed again", damage)
		}
	}
}

func TestCostFollowsAChangedPrice(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, func(llmtest.Request) llmtest.Reply { return withUsage(llmtest.Text("OK"), llm.Usage{Input: 1000}) })
	for _, price := range []float64{1e-6, 2e-6, 3e-6} {
		w.Server.SetCatalogue(llmtest.Catalogue{Models: []llmtest.Model{{ID: "m", Input: price, Output: price}}})
		wantCost(t, w.Stream("--model", "m", "-p", "hi").Succeeded().Result(), 1000*price)
	}
}

func TestAutoWithoutPrices(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, alwaysOK)
	w.Server.SetCatalogue(llmtest.Catalogue{Models: []llmtest.Model{{ID: "local"}}})
	r := w.Stream("--model", "auto", "-p", "hi").Succeeded()
	harness.Contains(t, r.Stderr, "AUTO is not available", "gpt-5", `"auto" in config.json`)
	if result := r.Result(); result.Model != "gpt-5" || result.CostUSD != nil {
		t.Errorf("got %+v", result)
	}
}

func TestCostOfARun(t *testing.T) {
	t.Parallel()
	w := autoWorld(t, llmtest.Sequence(
		withUsage(llmtest.Call("ls", "{}"), llm.Usage{Input: 1000, Output: 100, CacheWrite: 900}),
		withUsage(llmtest.Text("done"), llm.Usage{Input: 1200, Output: 20, CacheRead: 900}),
		withUsage(llmtest.Text("done"), llm.Usage{Input: 1000, Output: 20, Cost: 0.25}),
	))
	result := w.Stream("--model", "mid", "--max-cost", "1", "-p", "hi").Succeeded().Result()
	wantCost(t, result, 400*1e-6+900*2e-6+900*1e-7+120*5e-6)
	if result.Usage.InputTokens != 2200 || result.Usage.OutputTokens != 120 || w.Server.Requests()[0].MaxTokens != 4096 {
		t.Errorf("usage %+v, with a cap of %d", result.Usage, w.Server.Requests()[0].MaxTokens)
	}
	wantCost(t, w.Stream("--model", "mid", "--continue", "-p", "hi").Succeeded().Result(), 0.25)
}

func TestOddPricesGiveNoCost(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, alwaysOK)
	models := []llmtest.Model{{ID: "missing"}, {ID: "negative", Input: -1e-6, Output: 1e-6}, {ID: "absurd", Input: 3, Output: 15}}
	w.Server.SetCatalogue(llmtest.Catalogue{Models: models})
	for _, m := range models {
		harness.Contains(t, w.Stream("--model", m.ID, "-p", "hi").Succeeded().Stdout, `"costUsd":null`)
		harness.Contains(t, w.Stream("--model", m.ID, "--max-cost", "1", "-p", "hi").FailedWith("usage").Message, m.ID)
	}
	wantModels(t, w, "missing negative absurd")
}

func TestMaxCostCountsSubAgents(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	w := autoWorld(t, func(llmtest.Request) llmtest.Reply {
		reply := llmtest.Call("spawn_subagents", `{"tasks":["search for ever"]}`)
		if n := calls.Add(1); n > 1 {
			reply = llmtest.Call("glob", fmt.Sprintf(`{"pattern":"*.%d"}`, n))
		}
		return withUsage(reply, llm.Usage{Input: 5000, Output: 1000}) // a cent
	})
	result := w.Stream("--model", "mid", "--max-cost", "0.035", "--auto-approve", "-p", "search").FailedWith("budget")
	wantCost(t, result, 0.04)
	wantModels(t, w, "mid mid mid mid")
}

func TestLargeCatalogue(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, alwaysOK)
	w.Server.SetCatalogue(llmtest.Catalogue{Models: manyModels(2000)})
	if listed := strings.Count(w.Run("models").Succeeded().Stdout, "\n"); listed != 2000 {
		t.Errorf("%d models are listed", listed)
	}
	w.Run("--model", "auto", "-p", "refactor it").Succeeded()
	wantModels(t, w, "model-1999")
}

func manyModels(n int) (models []llmtest.Model) {
	for i := range n {
		models = append(models, llmtest.Model{ID: fmt.Sprint("model-", i), Input: float64(i+1) * 1e-8, Output: 1e-6, Window: 128_000})
	}
	return models
}
