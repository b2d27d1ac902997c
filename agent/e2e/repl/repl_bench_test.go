//go:build bench && linux

package repl

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// BenchmarkREPLStart times the way to the echo of a first key, with an endpoint that never answers.
func BenchmarkREPLStart(b *testing.B) {
	const runs = 31
	w := harness.NewWorld(b, harness.Parrot)
	w.Server.SetCatalogue(llmtest.Catalogue{Hang: true})
	var typing, version []float64
	for range runs {
		term := w.REPL()
		term.Send("@")
		term.Await("> @")
		typing = append(typing, time.Since(term.Started).Seconds()*1000)
		term.Send("\x15\x04")
		term.Wait()

		term = harness.StartOnTerminal(b, w.Command("--version"), 80, 24)
		<-term.Exited
		version = append(version, time.Since(term.Started).Seconds()*1000)
	}
	slices.Sort(typing)
	slices.Sort(version)
	harness.Report(b, "the REPL's start to the echo of a key", "ms", typing[runs/2], "--version", version[runs/2], 3)
}

func BenchmarkREPLIdleAndTyping(b *testing.B) {
	term := harness.NewWorld(b, harness.Parrot).REPL()
	term.Run("hello")
	before := len(term.Raw())
	time.Sleep(5 * time.Second)
	harness.ReportLimit(b, "the REPL's output in 5 idle seconds", "bytes", float64(len(term.Raw())-before), 0)

	harness.ReportLimit(b, "the idle REPL's memory after a turn", "MB", memoryMB(b, term, "VmRSS"), 20)

	most := 0
	for typed := 1; typed <= 300; typed++ { // the prompt grows to four rows
		before := len(term.Raw())
		term.Send("z")
		term.Until("the echo", func() bool { return strings.Count(term.Text(), "z") == typed })
		most = max(most, len(term.Raw())-before)
	}
	harness.ReportLimit(b, "the REPL's largest output for a typed key", "bytes", float64(most), 99)
}

func BenchmarkREPLStreaming(b *testing.B) {
	const size, piece, duration = 50_000, 4, 5 * time.Second
	paragraph := strings.Repeat("The **handler** passes each `request` on to the next one, and notes how long it took. ", 4) +
		"\n\n- one point\n- another point\n\n"
	reply := strings.Repeat(paragraph, size/len(paragraph)+1)[:size]
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		start := time.Now()
		for sent := 0; sent < size; sent += piece {
			// Each piece has its own due time, so that a late wake-up does not add up.
			time.Sleep(time.Until(start.Add(duration / size * time.Duration(sent))))
			fmt.Fprintf(w, `data: {"choices":[{"delta":{"content":%q}}]}`+"\n\n", reply[sent:sent+piece])
			http.NewResponseController(w).Flush()
		}
		fmt.Fprint(w, `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
	}))
	defer endpoint.Close()
	w := harness.NewWorld(b, nil)
	w.Env = append(w.Env, "CRUCIBLE_BASE_URL="+endpoint.URL)
	term := w.REPL()
	before := len(term.Raw())
	if got, want := strings.Count(term.Run("go"), "another point"), strings.Count(reply, "another point"); got != want {
		b.Fatalf("the terminal shows %d of %d paragraphs", got, want)
	}
	harness.Report(b, "the REPL's output for 50 KB streamed over 5 s", "KB", float64(len(term.Raw())-before)/1000, "the reply", size/1000, 3)
}
