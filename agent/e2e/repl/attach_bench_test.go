//go:build bench && linux

package repl

import (
	"slices"
	"testing"
	"time"

	"crucible/agent/e2e/internal/harness"
)

// BenchmarkAttach takes a REPL over again and again, and times the way to the echo of a key.
func BenchmarkAttach(b *testing.B) {
	const runs = 31
	w := harness.NewWorld(b, harness.Parrot)
	term := w.REPL("--auto-approve")
	term.Run("$ true")
	total := func(file, field string) (mb float64) {
		for _, pid := range family(term.Cmd.Process.Pid) {
			mb += processMB(b, pid, file, field)
		}
		return mb
	}
	harness.ReportLimit(b, "the resident sizes of all of a REPL's processes", "MB", total("status", "VmRSS"), 25)
	for range 50 {
		term.Run("one more turn, to fill the transcript")
	}
	harness.ReportLimit(b, "the same after 50 turns, shared pages counted once", "MB", total("smaps_rollup", "\nPss"), 25)

	var attaching, version []float64
	for range runs {
		term = attach(w)
		term.Await("● your turn")
		term.Send("@")
		term.Await("> @")
		attaching = append(attaching, time.Since(term.Started).Seconds()*1000)
		term.Send("\x15")

		term = harness.StartOnTerminal(b, w.Command("--version"), 80, 24)
		<-term.Exited
		version = append(version, time.Since(term.Started).Seconds()*1000)
	}
	slices.Sort(attaching)
	slices.Sort(version)
	harness.Report(b, "attaching, to the echo of a key", "ms", attaching[runs/2], "--version", version[runs/2], 5)
}
