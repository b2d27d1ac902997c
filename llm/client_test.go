package llm

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestBaseURL(t *testing.T) {
	for base, route := range map[string]string{
		"":                      "/v1/chat/completions",
		"/":                     "/v1/chat/completions",
		"/v1":                   "/v1/chat/completions",
		"/v1/ ":                 "/v1/chat/completions",
		"/v1/chat/completions":  "/v1/chat/completions",
		"/team":                 "/team/v1/chat/completions",
		"/v1beta/openai/":       "/v1beta/openai/chat/completions",
		"/deploy?api-version=1": "/deploy/chat/completions?api-version=1",
	} {
		e := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.RequestURI != route {
				http.NotFound(w, r)
				return
			}
			says("Hi")(w, r)
		})
		e.Client = newClient(t, Config{BaseURL: e.url + base})
		e.mustChat(t, ask())
		before := len(e.sent())
		if e.mustChat(t, ask()); len(e.sent()) != before+1 || before > 1 != strings.Contains(base, "deploy") {
			t.Errorf("%q: %d requests for the first call, %d for both", base, before, len(e.sent()))
		}
	}
}

func TestWrongAddress(t *testing.T) {
	e := serve(t, http.NotFound)
	_, err := e.chat(t, ask())
	wantError(t, err, Provider, e.url, "404", "check baseUrl")

	e.Client = newClient(t, Config{BaseURL: strings.Replace(e.url, "http", "https", 1)})
	_, err = e.chat(t, ask())
	wantError(t, err, Provider, "try http://")

	closed := httptest.NewServer(nil)
	closed.Close()
	e.Client = newClient(t, Config{BaseURL: strings.Replace(closed.URL, "//", "//ana:hunter2@", 1) + "?token=hunter2"})
	_, err = e.chat(t, ask())
	wantError(t, err, Provider, "cannot reach "+closed.URL, "3 retries", "!hunter2")
}

func TestBadConfig(t *testing.T) {
	const base = "http://localhost"
	for phrase, config := range map[string]Config{
		`"localhost:4000" is not`: {BaseURL: "localhost:4000"},
		`"host" is not`:           {BaseURL: "ftp://ana:hunter2@host"},
		"API key":                 {BaseURL: base, APIKey: "hunter2\nx"},
		`"X-A"`:                   {BaseURL: base, Headers: map[string]string{"X-A": "hunter2\r\nB: c"}},
		`"X A"`:                   {BaseURL: base, Headers: map[string]string{"X A": "b"}},
		`cannot set "messages"`:   {BaseURL: base, ExtraBody: map[string]json.RawMessage{"messages": []byte("[]")}},
		"no such file":            {BaseURL: base, CAFile: "missing.pem"},
		"not a regular file":      {BaseURL: base, CAFile: "testdata"},
		"no certificate":          {BaseURL: base, CAFile: "client.go"},
	} {
		_, err := New(config)
		check(t, fmt.Sprint(err), phrase, "!hunter2")
	}
}

func TestHeadersAndExtraBody(t *testing.T) {
	e := serve(t, says("Hi"))
	e.Client = newClient(t, Config{
		BaseURL: e.url, APIKey: testKey + "\n", UserAgent: "crucible/9", Headers: map[string]string{"x-team": "a"},
		ExtraBody: map[string]json.RawMessage{"reasoning_effort": []byte(`"low"`), "stream_options": []byte("null"), "max_completion_tokens": []byte("9")},
	})
	e.mustChat(t, ask())
	check(t, fmt.Sprint(e.requests[0].Header), "[Bearer "+testKey+"]", "X-Team:[a]", "crucible/9")
	check(t, e.last(), `"reasoning_effort":"low"`, `"max_completion_tokens":9`, "!max_tokens", "!stream_options")

	e.Client = newClient(t, Config{BaseURL: e.url})
	e.mustChat(t, ask())
	check(t, fmt.Sprint(e.requests[1].Header), "!Authorization")
	wantError(t, e.classify(401, nil), Auth, "none is set")
}

func TestRedirects(t *testing.T) {
	other := serve(t, says("Hi"))
	for _, status := range []int{302, 307, 308} {
		e := serve(t, answers(status, "", "Location", other.url+"/login?state=abc"))
		_, err := e.chat(t, ask())
		wantError(t, err, Provider, other.url+"/login", "baseUrl", "!abc")
		_, err = e.Models(t.Context())
		wantError(t, err, Provider, "not followed")
	}
	if len(other.sent()) > 0 {
		t.Error("a redirect was followed to another port")
	}

	e := serve(t, answers(307, "", "Location", "/moved"), says("Hi"))
	if e.mustChat(t, ask()); e.sent()[0] != e.last() || e.requests[1].Header.Get("Authorization") == "" {
		t.Error("the request changed on its way to the same host")
	}
	_, err := serve(t, answers(307, "", "Location", "/again")).chat(t, ask())
	wantError(t, err, Provider, "not followed")
}

func TestCAFile(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(says("Hi"))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	_, err := newClient(t, Config{BaseURL: server.URL}).Chat(t.Context(), ask())
	wantError(t, err, Provider, "caFile", "!retries")

	file := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := newClient(t, Config{BaseURL: server.URL, CAFile: file}).Chat(t.Context(), ask()); err != nil {
		t.Error(err)
	}
}

func TestConnectionIsReused(t *testing.T) {
	e := serve(t, func(w http.ResponseWriter, r *http.Request) {
		says("Hi")(w, r)
		w.(http.Flusher).Flush() // the end of the body comes after [DONE]
	})
	connections := map[string]bool{}
	for i := range 40 {
		e.mustChat(t, ask())
		connections[e.requests[i].RemoteAddr] = true
	}
	// A call does not wait long for the end of the one before, so a few may overlap.
	if len(connections) > 10 {
		t.Errorf("40 calls took %d connections", len(connections))
	}
}
