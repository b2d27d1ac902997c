package e2e

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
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
	w := filesWorld(t, filesCall("fetch_url", "url", site), filesCall("fetch_url", "url", site+"/away"), filesCall("fetch_url", "url", other))
	w.run("-p", "read it", "--allow", rule).succeeded()
	told := filesTold(w)
	contains(t, told[0], "# Guide\n\ncredentials: ()")
	contains(t, told[1], other, "not followed")
	contains(t, told[2], "permission denied")
	if strays.Load() > 0 {
		t.Error("a port that was not approved was contacted")
	}
}

func TestFetchFollowsTheMoveToHTTPS(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("macOS does not read SSL_CERT_FILE")
	}
	t.Parallel()
	secure := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { io.WriteString(out, "over TLS") }))
	defer secure.Close()
	site, rule := fetchServer(t, http.RedirectHandler(secure.URL, http.StatusMovedPermanently))
	w := filesWorld(t, filesCall("fetch_url", "url", site))
	w.write("root.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	w.Env = append(w.Env, "SSL_CERT_FILE="+w.path("root.pem"))
	w.run("-p", "read it", "--allow", rule).succeeded()
	contains(t, filesTold(w)[0], "over TLS")
}
