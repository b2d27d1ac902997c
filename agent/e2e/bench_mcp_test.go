//go:build bench && linux

package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// mcpSlowWorld has servers that each take a second to start.
func mcpSlowWorld(b *testing.B, servers int) *world {
	w := newWorld(b, mcpCalls())
	var entries []string
	for i := range servers {
		entries = append(entries, fmt.Sprintf(`"s%d": %s`, i, mcpEntry(w, `"DELAY": "1"`)))
	}
	w.config(`{"mcpServers": {` + strings.Join(entries, ",") + `}}`)
	return w
}

func BenchmarkMCPSlowServers(b *testing.B) {
	one, five := mcpSlowWorld(b, 1), mcpSlowWorld(b, 5)
	times := compare(b, 3, func() *exec.Cmd { return five.command("-p", "hi") }, func() *exec.Cmd { return one.command("-p", "hi") })
	if tools := five.Server.Requests()[0].Tools; !slices.Contains(tools, "mcp__s0__look") || !slices.Contains(tools, "mcp__s4__look") {
		b.Fatalf("the turn did not wait for the servers: %v", tools)
	}
	report(b, "a turn with five MCP servers that take 1 s to start", "ms", times[0], "with one", times[1], 1.2)

	// The limit leaves room for noise at a few milliseconds; waiting for a server would be a hundredfold.
	report(b, "the REPL's prompt with those five servers", "ms", mcpTimeToPrompt(five), "with none", mcpTimeToPrompt(mcpSlowWorld(b, 0)), 5)
}

func mcpTimeToPrompt(w *world) float64 {
	var times []float64
	for range 5 {
		start := time.Now()
		term := w.repl()
		times = append(times, time.Since(start).Seconds()*1000)
		term.enter("/exit")
		term.wait()
	}
	slices.Sort(times)
	return times[len(times)/2]
}

func BenchmarkMCPLargeResult(b *testing.B) {
	w := newWorld(b, mcpCalls("mcp__notes__big"))
	w.config(mcpSettings(w))
	reportLimit(b, "peak memory with a 10 MB MCP result", "MB", peakMB(b, w.command("-p", "go", "--auto-approve")), 50)
}
