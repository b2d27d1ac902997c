//go:build interop

package models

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

	"crucible/agent/e2e/internal/harness"
	"crucible/llm"
	"crucible/llm/llmtest"
)

func (p proxy) testTiers(t *testing.T) {
	w := p.Use(t, alwaysOK)
	wantTiers(t, w, "cheap", "mid", "dear")
	if len(p.Seen()) != 3 {
		t.Errorf("%d requests for three turns: something was probed", len(p.Seen()))
	}
	listed := w.Run("models").Succeeded().Stdout
	harness.Contains(t, listed, "unpriced\n", "embed\n", "deepseek/deepseek-chat\n")
	harness.Lacks(t, listed, "*")
	harness.Contains(t, w.Stream("--model", "unpriced", "-p", "hi").Succeeded().Result().Line, `"costUsd":null`)
	w.Stream("--model", "unpriced", "--max-cost", "1", "-p", "hi").FailedWith("usage")
}

func (p proxy) testProbe(t *testing.T) {
	// Keys with fewer rights need LiteLLM's database, so a gateway in front gives their 403.
	target, _ := url.Parse(p.URL)
	forward := httputil.NewSingleHostReverseProxy(target)
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/info") {
			http.Error(w, `{"detail":"Virtual key is not allowed to call this route."}`, http.StatusForbidden)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	defer gateway.Close()
	w := p.Use(t, alwaysOK)
	w.Env = append(w.Env, "CRUCIBLE_BASE_URL="+gateway.URL)
	harness.Contains(t, w.Run("--model", "auto", "-p", "hi").Succeeded().Stderr, "probing the price")

	var cache map[string]struct {
		Probes map[string]struct{ Price *llm.Price }
	}
	if err := json.Unmarshal([]byte(w.Read(filepath.Join(w.Home, "precos.json"))), &cache); err != nil {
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

	before := len(p.Seen())
	wantTiers(t, w, "cheap", "mid", "dear")
	if sent := len(p.Seen()) - before; sent != 3 {
		t.Errorf("three more runs sent %d requests: something was probed again", sent)
	}
}

// The proxy states its own figure only for an unstreamed call, so one is made with the same usage.
func (p proxy) testCachedCost(t *testing.T, model string) {
	usages := []llm.Usage{{Input: 10_000, Output: 400, CacheRead: 7000}}
	if model == "claude" {
		usages = []llm.Usage{
			{Input: 10_000, Output: 400, CacheRead: 7000, CacheWrite: 2000},
			{Input: 250_000, Output: 400, CacheRead: 200_000, CacheWrite: 20_000}, // at the long-prompt prices
		}
	}
	for _, usage := range usages {
		w := p.Use(t, func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: "OK", Usage: usage} })
		body := fmt.Sprintf(`{"model":%q,"messages":[{"role":"user","content":"hi"}]}`, model)
		request, _ := http.NewRequest(http.MethodPost, p.URL+"/v1/chat/completions", strings.NewReader(body))
		request.Header = http.Header{"Authorization": {"Bearer " + harness.Key}, "Content-Type": {"application/json"}}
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
		wantCost(t, w.Stream("--model", model, "--max-cost", "100", "-p", "hi").Succeeded().Result(), theirs)
	}
}
