package tools

import (
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"crucible/agent/e2e/internal/harness"
)

func fetchServer(t testing.TB, handler http.Handler) (address, rule string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL, "fetch(" + strings.TrimPrefix(server.URL, "http://") + ")"
}

func TestFetchReachesOnlyTheApprovedPort(t *testing.T) {
	t.Parallel()
	var strays atomic.Int32
	other, _ := fetchServer(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strays.Add(1) }))
	site, rule := fetchServer(t, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/away" {
			http.Redirect(out, r, other, http.StatusFound)
			return
		}
		io.WriteString(out, "<h1>Guide</h1><script>track()</script>credentials: ("+r.Header.Get("Authorization")+")")
	}))
	w := filesWorld(t, harness.CallWith("fetch_url", "url", site), harness.CallWith("fetch_url", "url", site+"/away"), harness.CallWith("fetch_url", "url", other))
	w.Run("-p", "read it", "--allow", rule).Succeeded()
	told := filesTold(w)
	harness.Contains(t, told[0], "# Guide\n\ncredentials: ()")
	harness.Contains(t, told[1], other, "not followed")
	harness.Contains(t, told[2], "permission denied")
	if strays.Load() > 0 {
		t.Error("a port that was not approved was contacted")
	}
}

// The server also offers HTTP/2, which crucible does not speak.
func TestCAFileReachesPagesAndMCPServersButTheKeyDoesNot(t *testing.T) {
	t.Parallel()
	secure := httptest.NewUnstartedServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		harness.Lacks(t, fmt.Sprint(r.Header), harness.Key, "X-Team")
		var request struct{ ID json.RawMessage }
		json.NewDecoder(r.Body).Decode(&request)
		if request.ID == nil {
			fmt.Fprint(out, "over ", r.Proto, " ", r.URL.RawQuery)
			return
		}
		fmt.Fprintf(out, `{"id":%s,"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"tools":[{"name":"look"}],"content":[{"text":"looked"}]}}`, request.ID)
	}))
	secure.TLS, secure.EnableHTTP2 = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}, true
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	site, rule := fetchServer(t, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		http.Redirect(out, r, secure.URL+r.RequestURI, http.StatusMovedPermanently)
	}))
	w := harness.NewWorld(t, harness.CallsInOrder(`fetch_url {"url":"`+site+`/?q=a é%21"}`, "mcp__s__look"))
	w.Write("root.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	settings := `"headers": {"X-Team": "a"}, "mcpServers": {"s": {"url": "` + secure.URL + `"}}`
	args := []string{"-p", "go", "--allow", rule, "--allow", "fetch(" + secure.Listener.Addr().String() + ")", "--allow", "mcp(s:*)"}

	w.Config("{" + settings + "}")
	r := w.Stream(args...)
	harness.WantResults(t, r, "!caFile", "!")
	harness.Contains(t, r.Stderr, "caFile")

	w.Config(fmt.Sprintf(`{"caFile": %q, %s}`, w.Path("root.pem"), settings))
	harness.WantResults(t, w.Stream(args...), "over HTTP/1.1 q=a%20%C3%A9%21", "looked")
}
