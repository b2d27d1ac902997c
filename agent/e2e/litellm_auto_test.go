//go:build interop

package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"crucible/llm"
	"crucible/llm/llmtest"
)

func (p *litellm) testTiers(t *testing.T) {
	w := p.use(t, alwaysOK)
	wantTiers(t, w, "cheap", "mid", "dear")
	if len(p.seen()) != 3 {
		t.Errorf("%d requests for three turns: something was probed", len(p.seen()))
	}
	listed := w.run("models").succeeded().Stdout
	contains(t, listed, "unpriced\n", "embed\n", "deepseek/deepseek-chat\n")
	lacks(t, listed, "*")
	wantCost(t, w.stream("--model", "unpriced", "-p", "hi").succeeded().result(), 0)
	w.stream("--model", "unpriced", "--max-cost", "1", "-p", "hi").failedWith("usage")
}

func (p *litellm) testProbe(t *testing.T) {
	// Keys with fewer rights need LiteLLM's database, so a gateway in front gives their 403.
	target, _ := url.Parse(p.url)
	forward := httputil.NewSingleHostReverseProxy(target)
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/info") {
			http.Error(w, `{"detail":"Virtual key is not allowed to call this route."}`, http.StatusForbidden)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	defer gateway.Close()
	w := p.use(t, alwaysOK)
	w.Env = append(w.Env, "CRUCIBLE_BASE_URL="+gateway.URL)
	contains(t, w.run("--model", "auto", "-p", "hi").succeeded().Stderr, "probing the price")

	var cache map[string]struct {
		Probes map[string]struct{ Price *llm.Price }
	}
	if err := json.Unmarshal([]byte(w.read(filepath.Join(w.Home, "precos.json"))), &cache); err != nil {
		t.Fatal(err)
	}
	probed := cache[gateway.URL].Probes
	for id, want := range map[string][2]float64{
		"cheap": {1e-7, 4e-7}, "mid": {1.2e-6, 5e-6}, "dear": {1.5e-5, 7.5e-5}, "gpt": {2.5e-6, 1e-5}, "claude": {3e-6, 1.5e-5},
	} {
		if got := probed[id].Price; got == nil || math.Abs(got.Input/want[0]-1) > 0.001 || math.Abs(got.Output/want[1]-1) > 0.001 {
			t.Errorf("%s: probed %+v, want %v", id, got, want)
		}
	}
	if price := probed["unpriced"].Price; price != nil {
		t.Errorf("the unpriced model got %+v", price)
	}

	before := len(p.seen())
	wantTiers(t, w, "cheap", "mid", "dear")
	if sent := len(p.seen()) - before; sent != 3 {
		t.Errorf("three more runs sent %d requests: something was probed again", sent)
	}
}

// The proxy states its own figure only for an unstreamed call, so one is made with the same usage.
func (p *litellm) testCachedCost(t *testing.T, model string) {
	usages := []llm.Usage{{Input: 10_000, Output: 400, CacheRead: 7000}}
	if model == "claude" {
		usages = []llm.Usage{
			{Input: 10_000, Output: 400, CacheRead: 7000, CacheWrite: 2000},
			{Input: 250_000, Output: 400, CacheRead: 200_000, CacheWrite: 20_000}, // at the long-prompt prices
		}
	}
	for _, usage := range usages {
		w := p.use(t, func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: "OK", Usage: usage} })
		body := fmt.Sprintf(`{"model":%q,"messages":[{"role":"user","content":"hi"}]}`, model)
		request, _ := http.NewRequest(http.MethodPost, p.url+"/v1/chat/completions", strings.NewReader(body))
		request.Header = http.Header{"Authorization": {"Bearer " + testKey}, "Content-Type": {"application/json"}}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		theirs, err := strconv.ParseFloat(response.Header.Get("X-Litellm-Response-Cost"), 64)
		if err != nil || theirs == 0 {
			t.Fatalf("the proxy stated no cost: %s, %v", response.Status, response.Header)
		}
		// The limit makes the run wait for the prices, however busy the machine is.
		wantCost(t, w.stream("--model", model, "--max-cost", "100", "-p", "hi").succeeded().result(), theirs)
	}
}
