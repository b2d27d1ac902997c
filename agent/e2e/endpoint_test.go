package e2e

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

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
		"a wrong key":     {llmtest.Fail(401, "unknown key "+testKey), "auth", "CRUCIBLE_API_KEY", 1},
		"a spent budget":  {llmtest.Fail(429, "Budget has been exceeded!"), "budget", "another key", 1},
		"no such model":   {llmtest.Fail(400, "Invalid model name"), "provider", "crucible models", 1},
		"a wrong path":    {llmtest.Fail(404, "Not Found"), "provider", "baseUrl", 2},
		"a sign-in page":  {llmtest.Reply{Status: 200, Body: "<!doctype html><h1>Sign in</h1>"}, "provider", "sign-in page", 1},
		"an outage":       {llmtest.Fail(503, "down\x1b[2J"), "provider", "try again later", 4},
		"an hour's wait":  {patient, "provider", "3600 s", 1},
		"too long a text": {llmtest.Fail(400, "prompt is too long"), "context", "larger model", 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, func(llmtest.Request) llmtest.Reply { return c.reply })
			r := w.stream("-p", "hi")
			contains(t, r.failedWith(c.code).Message, c.advice)
			lacks(t, r.Stdout+r.Stderr, testKey, "\x1b", `\u001b`)
			if got := len(w.Server.Requests()); got != c.requests {
				t.Errorf("%d requests, want %d", got, c.requests)
			}
		})
	}
}

func TestSilentEndpoint(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"", "a start"} {
		w := newWorld(t, llmtest.Sequence(llmtest.Reply{Text: text, Hang: true}))
		w.config(`{"idleTimeoutSec": 0.2}`)
		contains(t, w.stream("-p", "hi").failedWith("idle_timeout").Message, "idleTimeoutSec")
	}
}

func TestCutStreamRunsNothingTwice(t *testing.T) {
	t.Parallel()
	whole := shell("echo ran >> log")
	whole.Text = "Running it."
	cut := whole
	cut.Drop = true
	w := newWorld(t, llmtest.Sequence(cut, whole, llmtest.Text("done")))
	r := w.stream("--auto-approve", "-p", "run it").succeeded()
	contains(t, r.Stderr, "was cut", "retry 1 of 3")
	if w.read("log") != "ran\n" || strings.Count(r.Stdout, "Running it.") != 1 {
		t.Errorf("log: %q\nstdout: %s", w.read("log"), r.Stdout)
	}
}

func TestRefusedCapIsLoweredForTheRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, llmtest.Sequence(llmtest.Fail(400, "max_tokens: 32768 > 4096"), llmtest.Call("ls", "{}"), llmtest.Text("done")))
	contains(t, w.run("-p", "hi").succeeded().Stderr, "4096")
	if got := w.Server.Requests()[2].MaxTokens; got != 4096 {
		t.Errorf("the next step asked for %d tokens", got)
	}
}

func TestReasoningStaysInItsTurn(t *testing.T) {
	t.Parallel()
	first := llmtest.Call("ls", "{}")
	first.Reasoning, first.Text = "private one", "<think>private two</think>Looking."
	w := newWorld(t, llmtest.Sequence(first, llmtest.Text("<think>private three</think>done"), llmtest.Text("again")))
	r := w.stream("-p", "hi").succeeded()
	w.run("--continue", "-p", "more").succeeded()
	requests := w.Server.Requests()
	contains(t, string(requests[1].Body), "private one", "private two")
	lacks(t, r.Stdout+r.Stderr+string(requests[2].Body), "private")
}

func TestHangingCatalogueHoldsUpNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, alwaysOK)
	w.Server.SetCatalogue(llmtest.Catalogue{Hang: true})
	contains(t, w.stream("--timeout", "15s", "-p", "hi").succeeded().Stdout, `"costUsd":null`)
	w.stream("--timeout", "100ms", "--model", "auto", "-p", "hi").failedWith("timeout")
}

func TestMaxCostNamesTheRealCause(t *testing.T) {
	t.Parallel()
	for status, code := range map[int]string{401: "auth", 503: "provider", 404: "usage"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		defer server.Close()
		w := newWorld(t, nil)
		w.Env = append(w.Env, "CRUCIBLE_BASE_URL="+server.URL)
		w.stream("--max-cost", "1", "-p", "hi").failedWith(code)
	}
}

func endpointRelay(w *world) http.Handler {
	target, _ := url.Parse(w.Server.URL)
	return httputil.NewSingleHostReverseProxy(target)
}

func TestEndpointSettings(t *testing.T) {
	t.Parallel()
	w := newWorld(t, alwaysOK)
	front := httptest.NewTLSServer(endpointRelay(w))
	defer front.Close()
	w.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})))
	w.config(fmt.Sprintf(`{"caFile": %q, "headers": {"X-Team": "${TEAM}"}, "extraBody": {"reasoning_effort": "low"}}`, w.path("ca.pem")))
	w.Env = append(w.Env, "CRUCIBLE_BASE_URL="+front.URL+"/v1/", "TEAM=payments")
	w.run("-p", "hi").succeeded()
	request := w.Server.Requests()[0]
	contains(t, fmt.Sprint(request.Header)+string(request.Body), "X-Team:[payments]", "Bearer "+testKey, `"reasoning_effort":"low"`)
}

func TestEndpointBehindAProxyVariable(t *testing.T) {
	t.Parallel()
	w := newWorld(t, alwaysOK)
	proxy := httptest.NewServer(endpointRelay(w))
	defer proxy.Close()
	w.Env = append(w.Env, "CRUCIBLE_BASE_URL=http://llm.invalid", "HTTP_PROXY="+proxy.URL)
	contains(t, w.run("-p", "hi").succeeded().Stdout, "OK")
}
