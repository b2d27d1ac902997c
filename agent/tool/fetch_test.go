package tool

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func urlArgs(address string) string { return fmt.Sprintf(`{"url":%q}`, address) }

func TestFetchTypesAndCharsets(t *testing.T) {
	w := newWorkspace(t)
	for _, c := range []struct{ kind, body, want string }{
		{"text/html", "<h1>é</h1>", "# é"},
		{"", "<html><h1>sniffed</h1>", "# sniffed"},
		{"text/plain", "<h1>as it is", "<h1>as it is"},
		{"application/problem+json", `{"a":1}`, `{"a":1}`},
		{"text/html; charset=ISO-8859-1", "p\xE3o", "pão"},
		{"text/html", "<meta charset=windows-1252>\x93\xC3\xA9", "“Ã©"},
		{"text/plain; charset=latin1", "\uFEFFé", "é"},
		{"text/html; charset=Shift_JIS", "ok \x93\xFA", "ok ?\n[the page's charset, Shift_JIS, is not supported: only its ASCII text is reliable]"},
		{"text/html", "<script>app()</script>", "[the page has no text; it may need JavaScript]"},
		{"image/png", "x", "its type is image/png, and only text can be read"},
		{"text/plain", "a\x00", "it is binary (text/plain), and only text can be read"},
	} {
		address := serve(t, func(out http.ResponseWriter, _ *http.Request) {
			out.Header().Set("Content-Type", c.kind)
			io.WriteString(out, c.body)
		})
		if got := strings.TrimPrefix(w.call("fetch_url", urlArgs(address)), "error: cannot fetch "+address+": "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.kind, got, c.want)
		}
	}
	w.gives("fetch_url", urlArgs(serve(t, http.NotFound)), "error: HTTP 404 Not Found\n404 page not found")
	for _, bad := range []string{"file:///notes.txt", "page.html", "http://", "http://a b/"} {
		if _, err := w.prepare("fetch_url", urlArgs(bad)); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}

func TestFetchRedirects(t *testing.T) {
	w := newWorkspace(t)
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("another port was contacted") })
	address := serve(t, func(out http.ResponseWriter, r *http.Request) {
		if to := map[string]string{"/near": "/docs/", "/far": other + "/x", "/loop": "/loop"}[r.URL.Path]; to != "" {
			http.Redirect(out, r, to, http.StatusFound)
			return
		}
		io.WriteString(out, "<a href=next>"+r.UserAgent())
	})
	w.gives("fetch_url", urlArgs(address+"/near"), "[crucible/test]("+address+"/docs/next)")
	w.says("fetch_url", urlArgs(address+"/far"), other+"/x", "not followed")
	w.says("fetch_url", urlArgs(address+"/loop"), "error: ", "more than 10 times")
}

func TestFetchLongPages(t *testing.T) {
	w := newWorkspace(t)
	page := strings.Repeat("日本", 9000) + strings.Repeat("line\n", 9000)
	address := serve(t, func(out http.ResponseWriter, r *http.Request) {
		out.Header().Set("Content-Type", "text/plain")
		out.Header().Set("Content-Encoding", "gzip")
		packed, _ := gzip.NewWriterLevel(out, gzip.BestSpeed)
		defer packed.Close()
		for {
			if _, err := io.WriteString(packed, page); err != nil || r.URL.Path != "/endless" {
				return
			}
		}
	})
	var got string
	for offset, cut := "0", true; cut; {
		var text, note string
		text, note, cut = strings.Cut(w.call("fetch_url", `{"url":"`+address+`","offset":`+offset+`}`), "\n[cut")
		got += text
		_, offset, _ = strings.Cut(strings.TrimSuffix(note, " for more]"), "offset=")
	}
	if got != page {
		t.Errorf("the parts add up to %d bytes, not %d", len(got), len(page))
	}
	w.says("fetch_url", `{"url":"`+address+`","offset":999999}`, "error: ", "past the end")
	w.says("fetch_url", urlArgs(address+"/endless"), "larger than 2 MB")
}

func TestFetchTimesOut(t *testing.T) {
	address := serve(t, func(out http.ResponseWriter, r *http.Request) {
		out.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	action, _ := newWorkspace(t).prepare("fetch_url", urlArgs(address))
	if _, err := action.Run(ctx); err == nil || !strings.Contains(err.Error(), "timed out") {
		t.Errorf("got %v", err)
	}
}
