//go:build bench && linux

package mcp

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"crucible/agent/e2e/internal/harness"
)

// mcpSlowWorld has servers that each take a second to start.
func mcpSlowWorld(b *testing.B, servers int) *harness.World {
	w := harness.NewWorld(b, harness.CallsInOrder())
	var entries []string
	for i := range servers {
		entries = append(entries, fmt.Sprintf(`"s%d": %s`, i, w.MCPEntry(`"DELAY": "1"`)))
	}
	w.Config(`{"mcpServers": {` + strings.Join(entries, ",") + `}}`)
	return w
}

func BenchmarkMCPSlowServers(b *testing.B) {
	one, five := mcpSlowWorld(b, 1), mcpSlowWorld(b, 5)
	times := harness.Compare(b, 3, func() *exec.Cmd { return five.Command("-p", "hi") }, func() *exec.Cmd { return one.Command("-p", "hi") })
	if tools := five.Server.Requests()[0].Tools; !slices.Contains(tools, "mcp__s0__look") || !slices.Contains(tools, "mcp__s4__look") {
		b.Fatalf("the turn did not wait for the servers: %v", tools)
	}
	harness.Report(b, "a turn with five MCP servers that take 1 s to start", "ms", times[0], "with one", times[1], 1.2)

	// The limit leaves room for noise at a few milliseconds; waiting for a server would be a hundredfold.
	harness.Report(b, "the REPL's prompt with those five servers", "ms", mcpTimeToPrompt(five), "with none", mcpTimeToPrompt(mcpSlowWorld(b, 0)), 5)
}

func mcpTimeToPrompt(w *harness.World) float64 {
	var times []float64
	for range 5 {
		start := time.Now()
		term := w.REPL()
		times = append(times, time.Since(start).Seconds()*1000)
		term.Enter("/exit")
		term.Wait()
	}
	slices.Sort(times)
	return times[len(times)/2]
}

func BenchmarkMCPLargeResult(b *testing.B) {
	w := harness.NewWorld(b, harness.CallsInOrder("mcp__notes__big"))
	w.Config(w.MCPSettings())
	harness.ReportLimit(b, "peak memory with a 10 MB MCP result", "MB", harness.PeakMB(b, w.Command("-p", "go", "--auto-approve")), 50)
}
