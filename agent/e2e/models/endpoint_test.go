package models

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func TestEndpointFailures(t *testing.T) {
	t.Parallel()
	patient := llmtest.Fail(429, "slow down")
	patient.Header.Set("Retry-After", "3600")
	for name, c := range map[string]struct {
		reply        llmtest.Reply
		code, advice string
		requests     int
	}{
		"a wrong key":     {llmtest.Fail(401, "unknown key "+harness.Key), "auth", "CRUCIBLE_API_KEY", 1},
		"a spent budget":  {llmtest.Fail(429, "Budget has been exceeded!"), "budget", "another key", 1},
		"no such model":   {llmtest.Fail(400, "Invalid model name"), "provider", "crucible models", 1},
		"a wrong path":    {llmtest.Fail(404, "Not Found"), "provider", "baseUrl", 2},
		"a sign-in page":  {llmtest.Reply{Status: 200, Body: "<!doctype html><h1>Sign in</h1>"}, "provider", "sign-in page", 1},
		"an outage":       {llmtest.Fail(502, "down\x1b[2J"), "provider", "try again later", 4},
		"an hour's wait":  {patient, "provider", "3600 s", 1},
		"too long a text": {llmtest.Fail(400, "prompt is too long"), "context", "larger model", 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := harness.NewWorld(t, func(llmtest.Request) llmtest.Reply { return c.reply })
			r := w.Stream("-p", "hi")
			harness.Contains(t, r.FailedWith(c.code).Message, c.advice)
			harness.Lacks(t, r.Stdout+r.Stderr, harness.Key, "\x1b", `\u001b`)
			if got := len(w.Server.Requests()); got != c.requests {
				t.Errorf("%d requests, want %d", got, c.requests)
			}
		})
	}
}

func TestBusyEndpoint(t *testing.T) {
	t.Parallel()
	busy := llmtest.Fail(503, "Loading model")
	w := harness.NewWorld(t, llmtest.Sequence(busy, busy, busy, busy, llmtest.Text("ready")))
	harness.Contains(t, w.Run("-p", "hi").Succeeded().Stderr, "Loading model", "retry 1 in", "retry 4 in")

	w = harness.NewWorld(t, harness.Always(busy))
	w.Stream("--timeout", "300ms", "-p", "hi").FailedWith("timeout")
	w.Config(`{"retrySec": 0.1}`)
	harness.Contains(t, w.Stream("-p", "hi").FailedWith("provider").Message, "retrySec")
}

func TestSilentEndpoint(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"", "a start"} {
		w := harness.NewWorld(t, llmtest.Sequence(llmtest.Reply{Text: text, Hang: true}))
		w.Config(`{"idleTimeoutSec": 0.2}`)
		harness.Contains(t, w.Stream("-p", "hi").FailedWith("idle_timeout").Message, "idleTimeoutSec")
	}
}

func TestCutStreamRunsNothingTwice(t *testing.T) {
	t.Parallel()
	whole := harness.Shell("echo ran >> log")
	whole.Text = "Running it."
	cut := whole
	cut.Drop = true
	w := harness.NewWorld(t, llmtest.Sequence(cut, whole, llmtest.Text("done")))
	r := w.Stream("--auto-approve", "-p", "run it").Succeeded()
	harness.Contains(t, r.Stderr, "was cut", "retry 1 of 3")
	if w.Read("log") != "ran\n" || strings.Count(r.Stdout, "Running it.") != 1 {
		t.Errorf("log: %q\nstdout: %s", w.Read("log"), r.Stdout)
	}
}

func TestRefusedCapIsLoweredForTheRun(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(llmtest.Fail(400, "max_tokens: 32768 > 4096"), llmtest.Call("ls", "{}"), llmtest.Text("done")))
	harness.Contains(t, w.Run("-p", "hi").Succeeded().Stderr, "4096")
	if got := w.Server.Requests()[2].MaxTokens; got != 4096 {
		t.Errorf("the next step asked for %d tokens", got)
	}
}

func TestReasoningIsNeitherShownNorSaved(t *testing.T) {
	t.Parallel()
	first := llmtest.Call("ls", "{}")
	first.Reasoning, first.Text = "private one", "<think>private two</think>Looking."
	w := harness.NewWorld(t, llmtest.Sequence(first, llmtest.Text("<think>private three</think>done"), llmtest.Text("again")))
	r := w.Stream("-p", "hi").Succeeded()
	w.Run("--continue", "-p", "more").Succeeded()
	requests := w.Server.Requests()
	harness.Contains(t, string(requests[1].Body), "private one", "private two")
	harness.Lacks(t, r.Stdout+r.Stderr+string(requests[2].Body), "private")
}

func TestHangingCatalogueHoldsUpNothing(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, alwaysOK)
	w.Server.SetCatalogue(llmtest.Catalogue{Hang: true})
	harness.Contains(t, w.Stream("--timeout", "15s", "-p", "hi").Succeeded().Stdout, `"costUsd":null`)
	w.Stream("--timeout", "100ms", "--model", "auto", "-p", "hi").FailedWith("timeout")
}

func TestMaxCostNamesTheRealCause(t *testing.T) {
	t.Parallel()
	for status, code := range map[int]string{401: "auth", 503: "provider", 404: "usage"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		defer server.Close()
		w := harness.NewWorld(t, nil)
		w.Env = append(w.Env, "CRUCIBLE_BASE_URL="+server.URL)
		w.Stream("--max-cost", "1", "-p", "hi").FailedWith(code)
	}
}

func endpointRelay(w *harness.World) http.Handler {
	target, _ := url.Parse(w.Server.URL)
	return httputil.NewSingleHostReverseProxy(target)
}

func TestEndpointSettings(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, alwaysOK)
	front := httptest.NewTLSServer(endpointRelay(w))
	defer front.Close()
	w.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})))
	w.Config(fmt.Sprintf(`{"caFile": %q, "headers": {"X-Team": "${TEAM}"}, "extraBody": {"reasoning_effort": "low"}}`, w.Path("ca.pem")))
	w.Env = append(w.Env, "CRUCIBLE_BASE_URL="+front.URL+"/v1/", "TEAM=payments")
	w.Run("-p", "hi").Succeeded()
	request := w.Server.Requests()[0]
	harness.Contains(t, fmt.Sprint(request.Header)+string(request.Body), "X-Team:[payments]", "Bearer "+harness.Key, `"reasoning_effort":"low"`)
}

func TestEndpointBehindAProxyVariable(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, alwaysOK)
	proxy := httptest.NewServer(endpointRelay(w))
	defer proxy.Close()
	w.Env = append(w.Env, "CRUCIBLE_BASE_URL=http://llm.invalid", "HTTP_PROXY="+proxy.URL)
	harness.Contains(t, w.Run("-p", "hi").Succeeded().Stdout, "OK")
}
