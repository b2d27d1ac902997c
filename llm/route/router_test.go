package route

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"crucible/llm"
	"crucible/llm/llmtest"
)

// A fixture is an endpoint and a cache file, which outlive the routers made on them.
type fixture struct {
	*testing.T
	server *llmtest.Server
	status atomic.Int64 // if set, chat requests fail with it

	mu      sync.Mutex
	cache   []byte
	saves   int
	notices string
}

func setUp(t *testing.T, catalogue llmtest.Catalogue) *fixture {
	f := &fixture{T: t}
	f.server = llmtest.Start(func(llmtest.Request) llmtest.Reply {
		if status := f.status.Load(); status != 0 {
			return llmtest.Fail(int(status), "no")
		}
		return llmtest.Text("OK")
	})
	f.server.SetCatalogue(catalogue)
	t.Cleanup(f.server.Close)
	return f
}

func (f *fixture) router(overrides map[string]string) *Router {
	client, err := llm.New(llm.Config{BaseURL: f.server.URL})
	if err != nil {
		f.Fatal(err)
	}
	return New(client, Options{
		Overrides: overrides,
		LoadCache: func() []byte { f.mu.Lock(); defer f.mu.Unlock(); return f.cache },
		SaveCache: func(data []byte) error { f.mu.Lock(); defer f.mu.Unlock(); f.cache = data; f.saves++; return nil },
		Notice:    func(s string) { f.mu.Lock(); defer f.mu.Unlock(); f.notices += s + "\n" },
	})
}

// wantPicks checks the three tiers, fast to deep.
func (f *fixture) wantPicks(r *Router, history int, want string) {
	f.Helper()
	var picks []string
	for _, tier := range tiers() {
		id, err := r.Pick(f.Context(), tier, history)
		if err != nil {
			f.Fatal(err)
		}
		picks = append(picks, id)
	}
	if got := strings.Join(picks, " "); got != want {
		f.Errorf("picked %s, want %s", got, want)
	}
}

func (f *fixture) wantCalls(want int) {
	f.Helper()
	if got := len(f.server.Requests()); got != want {
		f.Errorf("%d chat requests, want %d; notices:\n%s", got, want, f.notices)
	}
}

func (f *fixture) wantNotice(phrase string, times int) {
	f.Helper()
	if strings.Count(f.notices, phrase) != times {
		f.Errorf("want %q %d time(s) in:\n%s", phrase, times, f.notices)
	}
}

func priced() []llmtest.Model {
	return []llmtest.Model{
		{ID: "tiny", Input: 1e-7, Output: 4e-7, Window: 16_000},
		{ID: "mid", Input: 2e-6, Output: 8e-6, CacheRead: 2e-7, CacheWrite: 2.5e-6, Window: 100_000},
		{ID: "upper", Input: 6e-6, Output: 2e-5, Window: 1_000_000},
		{ID: "top", Input: 1.5e-5, Output: 7.5e-5, Window: 200_000},
		{ID: "embed", Input: 2e-8, Output: 1e-9, Mode: "embedding"},
		{ID: "any/*", Input: 1e-3, Output: 1e-3},
	}
}

func many(n int) (models []llmtest.Model) {
	for i := range n {
		models = append(models, llmtest.Model{ID: fmt.Sprintf("m%04d", i), Input: float64(i+1) * 1e-8, Output: 1e-6})
	}
	return models
}

func TestTiersAndWindows(t *testing.T) {
	f := setUp(t, llmtest.Catalogue{Models: priced()})
	r := f.router(nil)
	f.wantPicks(r, 8000, "tiny mid top")
	f.wantPicks(r, 8001, "mid mid top")
	f.wantPicks(r, 150_000, "upper upper top")
	f.wantPicks(r, 5_000_000, "upper upper upper")
	f.wantCalls(0)

	f.server.SetCatalogue(llmtest.Catalogue{Models: many(1)})
	f.wantPicks(f.router(nil), 0, "m0000 m0000 m0000")
	f.server.SetCatalogue(llmtest.Catalogue{Models: many(2)})
	f.wantPicks(f.router(nil), 500_000, "m0000 m0000 m0001")
	f.server.SetCatalogue(llmtest.Catalogue{Models: many(2000)})
	f.wantPicks(f.router(nil), 0, "m0000 m0044 m1999")
}

func TestOverrides(t *testing.T) {
	f := setUp(t, llmtest.Catalogue{Models: priced()})
	f.wantPicks(f.router(map[string]string{"fast": "upper", "rápido": "mid", "deep": "typo", "quick": "top"}), 0, "mid mid top")
	f.wantNotice(`auto.deep: the endpoint has no model "typo"`, 1)
	f.wantNotice("auto.quick is not a tier", 1)

	f = setUp(t, llmtest.Catalogue{Models: priced(), Forbidden: true})
	f.wantPicks(f.router(map[string]string{"fast": "top", "balanced": "mid", "profundo": "tiny"}), 0, "top mid tiny")
	f.wantCalls(0)

	f = setUp(t, llmtest.Catalogue{})
	r := f.router(map[string]string{"fast": "a", "balanced": "b", "deep": "c"})
	f.wantPicks(r, 0, "a b c")
	r.Failed("c")
	r.NextTurn()
	f.wantPicks(r, 0, "a b b")
	f.wantNotice("\n", 0)
	if err := f.router(map[string]string{"fast": "a"}).ready(t.Context()); err == nil || !strings.Contains(err.Error(), `"auto"`) {
		t.Errorf("with one override and no price: %v", err)
	}
}

func TestFailedModelSitsOutOneTurn(t *testing.T) {
	f := setUp(t, llmtest.Catalogue{Models: priced()})
	r := f.router(map[string]string{"deep": "upper"})
	r.Failed("tiny")
	r.Failed("upper")
	f.wantPicks(r, 0, "tiny mid upper")
	r.NextTurn()
	f.wantPicks(r, 0, "mid mid top")
	r.NextTurn()
	f.wantPicks(r, 0, "tiny mid upper")
	for _, m := range priced() {
		r.Failed(m.ID)
	}
	r.NextTurn()
	f.wantPicks(r, 0, "tiny mid upper")
}

func TestCost(t *testing.T) {
	f := setUp(t, llmtest.Catalogue{})
	r := f.router(nil)
	r.options.Prices = map[string]llm.Price{"mine": {Input: 2}, "m": {Input: 99}}
	r.described = byID([]llm.Model{
		{ID: "free", Price: &llm.Price{}, Free: true},
		{ID: "zero", Price: &llm.Price{}},
		{ID: "mine", Price: &llm.Price{}},
		{ID: "m", Price: &llm.Price{Input: 3, Output: 15, CacheRead: 0.5, CacheWrite: 4}, LongPrice: &llm.Price{Input: 6}, LongAbove: 1000},
	})
	for _, c := range []struct {
		id    string
		usage llm.Usage
		want  string
	}{
		{"m", llm.Usage{Input: 1000, Output: 40, CacheRead: 700, CacheWrite: 200}, "2050 true"},
		{"m", llm.Usage{Input: 1001}, "6006 true"},
		{"m", llm.Usage{Input: 1000, Cost: 0.5}, "0.5 true"},
		{"free", llm.Usage{Input: 1000}, "0 true"},
		{"zero", llm.Usage{Input: 1000}, "0 false"},
		{"mine", llm.Usage{Input: 1000}, "2000 true"},
		{"unknown", llm.Usage{Input: 1000}, "0 false"},
		{"unknown", llm.Usage{Cost: 0.5}, "0.5 true"},
	} {
		if got := fmt.Sprint(r.Cost(c.id, c.usage)); got != c.want {
			t.Errorf("%s %+v: got %s, want %s", c.id, c.usage, got, c.want)
		}
	}
	if !r.Priced("m") || r.Priced("free") || r.Priced("unknown") {
		t.Error("only m has a price above zero")
	}
}

func TestZeroPriceIsProbedOnlyAsALastResort(t *testing.T) {
	r := setUp(t, llmtest.Catalogue{}).router(nil)
	free, paid := llm.Model{ID: "free", Price: &llm.Price{}}, llm.Model{ID: "paid", Price: &llm.Price{Input: 1e-6}}
	if r.described = byID([]llm.Model{free, paid, {ID: "silent"}}); names(r.unprobed()) != "silent" || names(r.candidates()) != "paid" {
		t.Errorf("to probe: %s; for tiers: %s", names(r.unprobed()), names(r.candidates()))
	}
	if r.described = byID([]llm.Model{free}); names(r.unprobed()) != "free" {
		t.Errorf("to probe: %s", names(r.unprobed()))
	}
}

func TestProbeHappensOnce(t *testing.T) {
	f := setUp(t, llmtest.Catalogue{Models: append(priced(), llmtest.Model{ID: "local"}), Forbidden: true})
	r := f.router(nil)
	if r.Wait(t.Context()); r.Unavailable() != nil {
		t.Error("AUTO is shown as unavailable though a probe may make it work")
	}
	f.wantCalls(0)
	var subAgents sync.WaitGroup
	for range 4 {
		subAgents.Go(func() { r.ready(t.Context()) })
	}
	subAgents.Wait()
	f.wantCalls(9)
	f.wantNotice("probing the price of 5 model(s)", 1)
	f.wantNotice("priced 4 of 5 model(s) and cost $0.0", 1)

	r = f.router(nil)
	f.wantPicks(r, 0, "tiny mid top")
	f.wantCalls(9)
	for _, want := range priced()[:4] {
		if got := r.Known(want.ID); got.Source != "probe" || got.Price.Input != want.Input || got.Price.Output != want.Output {
			t.Errorf("%s: got %+v from %s", want.ID, got.Price, got.Source)
		}
	}
	if _, probed := r.Prices(); probed.IsZero() || f.saves != 1 {
		t.Errorf("last probe %v, %d saves", probed, f.saves)
	}

	if err := r.Probe(t.Context()); err != nil {
		t.Fatal(err)
	}
	f.wantCalls(18)

	f.server.SetCatalogue(llmtest.Catalogue{Models: []llmtest.Model{{ID: "mid", Input: 9e-6, Output: 9e-6}}})
	r = f.router(nil)
	if r.Probe(t.Context()); r.Known("mid").Source != "catalogue" {
		t.Error("the catalogue should beat an old probe")
	}
	f.wantNotice("nothing to probe", 1)
}

func TestProbeRoundIsLimited(t *testing.T) {
	f := setUp(t, llmtest.Catalogue{Models: many(42), Forbidden: true})
	f.wantPicks(f.router(nil), 0, "m0000 m0005 m0039")
	f.wantNotice("m0040, m0041", 1)
	r := f.router(nil)
	f.wantPicks(r, 0, "m0000 m0005 m0039")
	f.wantCalls(80)
	r.Probe(t.Context())
	f.wantPicks(r, 0, "m0000 m0005 m0041")
}

func TestOnlyAnAnswerIsCached(t *testing.T) {
	for status, cached := range map[int64]bool{400: true, 422: true, 401: false, 429: false, 503: false} {
		f := setUp(t, llmtest.Catalogue{Models: many(1), Forbidden: true})
		f.status.Store(status)
		r := f.router(nil)
		for range 2 {
			if r.ready(t.Context()) == nil || (r.Unavailable() != nil) != cached {
				t.Errorf("%d: AUTO should not work yet", status)
			}
		}
		f.wantCalls(1)
		f.status.Store(0)
		if err := f.router(nil).ready(t.Context()); (err != nil) != cached {
			t.Errorf("%d: the next run got %v", status, err)
		}
	}
}

func TestDamagedCacheIsRebuilt(t *testing.T) {
	for _, damaged := range []string{
		`{"probes":{"m00`, "\x00\x00", "null", "[]", `{"probes":7}`, `{"catalogue":{"m0000":null},"probes":{}}`,
		`{"catalogue":{},"probes":{"m0000":{"price":{"input":-1}}}}`,
		`{"catalogue":{"m0000":{"id":"m0000","price":{"input":1e30}}},"probes":{}}`,
	} {
		f := setUp(t, llmtest.Catalogue{Models: many(1), Forbidden: true})
		f.cache = []byte(damaged)
		for range 2 {
			r := f.router(nil)
			if r.ready(t.Context()); !r.Priced("m0000") || r.Known("m0000").Price.Input != 1e-8 {
				t.Errorf("%q: got %+v", damaged, r.Known("m0000").Price)
			}
		}
		f.wantCalls(2)
	}
}

func TestCacheStandsInForTheCatalogue(t *testing.T) {
	f := setUp(t, llmtest.Catalogue{Models: priced()})
	f.router(nil).Wait(t.Context())
	f.router(nil).Wait(t.Context())
	if f.saves != 1 {
		t.Errorf("an unchanged catalogue was saved %d times", f.saves)
	}

	f.server.SetCatalogue(llmtest.Catalogue{Hang: true})
	r := f.router(nil)
	ctx, cancel := context.WithCancel(t.Context())
	r.Start(ctx)
	if got := r.Known("mid"); got.Source != "cache" || got.Window != 100_000 {
		t.Errorf("got %+v", got)
	}
	cancel()
	if _, err := r.Pick(ctx, Fast, 0); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}

	f.server.SetCatalogue(llmtest.Catalogue{Models: priced()[1:], Forbidden: true})
	f.wantPicks(f.router(nil), 0, "mid upper top")
	f.wantCalls(0)
}

func TestLargeCacheIsReadOnlyBySomebodyWhoWaits(t *testing.T) {
	f := setUp(t, llmtest.Catalogue{Models: priced()})
	f.router(nil).Wait(t.Context())
	f.server.SetCatalogue(llmtest.Catalogue{Hang: true})
	r := f.router(nil)
	r.options.CacheSize = smallCache + 1
	ctx, cancel := context.WithCancel(t.Context())
	if r.Start(ctx); r.Priced("mid") {
		t.Error("the cache was read on the way to the first request")
	}
	cancel()
	if r.Wait(ctx); !r.Priced("mid") {
		t.Error("the cache does not stand in for a catalogue that hangs")
	}
}

func TestAutoGoesOnWithoutASlowCatalogue(t *testing.T) {
	f := setUp(t, llmtest.Catalogue{Models: priced()})
	f.router(nil).Wait(t.Context())
	f.server.SetCatalogue(llmtest.Catalogue{Hang: true})
	for want, overrides := range map[string]map[string]string{"tiny mid top": nil, "a b c": {"fast": "a", "balanced": "b", "deep": "c"}} {
		r := f.router(overrides)
		r.patienceEnd = time.Now()
		f.wantPicks(r, 0, want)
		select {
		case <-r.fetched:
			t.Error("AUTO waited for the fetch to time out")
		default:
		}
	}
	f.wantCalls(0)
}

func TestWhenNothingIsSaved(t *testing.T) {
	f := setUp(t, llmtest.Catalogue{Models: priced()})
	closed, sparing := f.router(nil), f.router(nil)
	closed.Close()
	sparing.options.SaveLittle = true
	f.wantPicks(closed, 0, "tiny mid top")
	f.wantPicks(sparing, 0, "tiny mid top")
	if f.saves != 0 {
		t.Errorf("%d saves", f.saves)
	}

	f.server.SetCatalogue(llmtest.Catalogue{Models: priced(), Forbidden: true})
	sparing = f.router(nil)
	sparing.options.SaveLittle = true
	if f.wantPicks(sparing, 0, "tiny mid top"); f.saves != 1 {
		t.Errorf("a probe was paid for, and saved %d times", f.saves)
	}
}

func TestCatalogueIsFetchedAgainAfterAFailure(t *testing.T) {
	f := setUp(t, llmtest.Catalogue{})
	r := f.router(nil)
	if _, err := r.Models(t.Context()); err == nil || r.Unavailable() == nil {
		t.Error("an empty catalogue should be reported")
	}
	f.server.SetCatalogue(llmtest.Catalogue{Models: priced(), Status: 503})
	if _, err := r.Models(t.Context()); err != nil || r.Priced("mid") {
		t.Errorf("want the models without their prices, got %v", err)
	}
	f.server.SetCatalogue(llmtest.Catalogue{Models: priced()})
	f.wantPicks(r, 0, "tiny mid top")
	f.wantCalls(0)
}

func TestSolve(t *testing.T) {
	sample := func(input, output int, cost float64) llm.Sample {
		return llm.Sample{Usage: llm.Usage{Input: input, Output: output, Cost: cost}}
	}
	first, elsewhere, cached := sample(10, 3, 3e-6), sample(200, 3, 6e-5), sample(200, 3, 6e-5)
	elsewhere.Deployment, cached.Usage.CacheRead = "other", 100
	if p := solve(first, sample(200, 3, 6e-5+1e-20)); p == nil || p.Input != 3e-7 || p.Output != 0 || math.Signbit(p.Output) {
		t.Errorf("free output: got %+v", p)
	}
	for name, second := range map[string]llm.Sample{
		"proportional": sample(20, 6, 6e-6), "negative": sample(200, 3, 1e-6), "absurd": sample(200, 3, 500), "another deployment": elsewhere, "cached": cached,
	} {
		if p := solve(first, second); p != nil {
			t.Errorf("%s: got %+v", name, p)
		}
	}
}

func TestEmbeddingModelsAreKnownByName(t *testing.T) {
	for id, want := range map[string]bool{"qwen3:8b": true, "nomic-embed-text": false, "bge-m3:latest": false, "all-MiniLM-L6-v2": false} {
		var model Info
		if model.ID = id; model.Usable() != want {
			t.Errorf("%s: usable is %v", id, !want)
		}
	}
}
