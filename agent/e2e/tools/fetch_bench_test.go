//go:build bench

package tools

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
)

func BenchmarkFetchMemory(b *testing.B) {
	fill := func(size int, piece string) string { return strings.Repeat(piece, size/len(piece)) }
	var attributes strings.Builder
	for i := int64(0); attributes.Len() < 2<<20; i++ {
		attributes.WriteString(" " + strconv.FormatInt(i, 36))
	}
	for _, c := range []struct{ name, page string }{
		{"fetch a page that unpacks to 200 MB", fill(200<<20, "<p>Some words, again and again.</p>\n")},
		{"fetch 2 MB of nested tags", fill(2<<20, "<div><ul><li><b>x")},
		{"fetch 2 MB of nested quotes", fill(2<<20, "<blockquote>x")},
		{"fetch 2 MB of Windows-1252 in one word", "<meta charset=latin1>" + fill(2<<20, "\x80")},
		{"fetch 2 MB of attributes in one tag", "<p" + attributes.String()},
	} {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		packer.Write([]byte("<h1>Start</h1>" + c.page))
		packer.Close()
		site, rule := fetchServer(b, http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
			out.Header().Set("Content-Type", "text/html")
			out.Header().Set("Content-Encoding", "gzip")
			out.Write(packed.Bytes())
		}))
		w := filesWorld(b, harness.CallWith("fetch_url", "url", site))
		ours := harness.Measure(b, 3, func() *exec.Cmd { return w.Command("-p", "read it", "--allow", rule) })
		curl := harness.Measure(b, 3, func() *exec.Cmd {
			return exec.Command("curl", "-sS", "--noproxy", "*", "--compressed", "-o", os.DevNull, site)
		})
		harness.Contains(b, filesTold(w)[0], "# Start")
		harness.ReportLimit(b, c.name, "MB", ours.PeakMB, 40)
		fmt.Printf("  in %.0f ms; curl, which keeps nothing: %.2f MB in %.0f ms\n", ours.Millis, curl.PeakMB, curl.Millis)
	}
}
