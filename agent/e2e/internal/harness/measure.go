//go:build bench

package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// A Cost is what one run of a command takes.
type Cost struct{ Millis, PeakMB float64 }

// Measure returns the median time of some runs, and the peak memory of one more.
func Measure(b *testing.B, runs int, command func() *exec.Cmd) Cost {
	b.Helper()
	peak := PeakMB(b, command())
	return Cost{Compare(b, runs, command)[0], peak}
}

// Compare returns each command's median time in milliseconds. The commands take turns, so that a
// busy moment of the machine hits them alike.
func Compare(b *testing.B, runs int, commands ...func() *exec.Cmd) []float64 {
	b.Helper()
	times := make([][]float64, len(commands))
	for range runs {
		for i, command := range commands {
			cmd := command()
			start := time.Now()
			if output, err := cmd.CombinedOutput(); err != nil {
				b.Fatalf("%q: %v\n%.2000s", cmd.Args, err, output)
			}
			times[i] = append(times[i], time.Since(start).Seconds()*1000)
		}
	}
	var medians []float64
	for _, sample := range times {
		slices.Sort(sample)
		medians = append(medians, sample[len(sample)/2])
	}
	return medians
}

// PeakMB asks GNU time: a direct child's figure would start from this process's own size.
func PeakMB(b *testing.B, cmd *exec.Cmd) float64 {
	b.Helper()
	file := filepath.Join(b.TempDir(), "peak")
	timed := exec.Command("time", append([]string{"-f", "%M", "-o", file, cmd.Path}, cmd.Args[1:]...)...)
	timed.Dir, timed.Env, timed.Stdin = cmd.Dir, cmd.Env, cmd.Stdin
	if output, err := timed.CombinedOutput(); err != nil {
		b.Fatalf("%q: %v\n%.2000s", timed.Args, err, output)
	}
	text, _ := os.ReadFile(file)
	kb, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
	if err != nil {
		b.Fatal(err)
	}
	return kb / 1024
}

// Report prints a figure beside its baseline, and fails if their ratio is above limit.
func Report(b *testing.B, name, unit string, ours float64, baselineName string, baseline, limit float64) {
	b.Helper()
	fmt.Printf("%-52s %9.2f %-5s %s: %.2f %s, ratio %.2f (limit %g)%s\n",
		name, ours, unit, baselineName, baseline, unit, ours/baseline, limit, judge(b, ours <= limit*baseline))
}

// ReportLimit prints a figure that has a fixed limit, and fails if it is above it.
func ReportLimit(b *testing.B, name, unit string, ours, limit float64) {
	b.Helper()
	fmt.Printf("%-52s %9.2f %-5s (limit %g)%s\n", name, ours, unit, limit, judge(b, ours <= limit))
}

func judge(b *testing.B, met bool) string {
	if met {
		return ""
	}
	b.Fail()
	return "  MISSED"
}

// Approved returns a maker of headless runs that may do anything, to pass to Compare or Measure.
func (w *World) Approved(args ...string) func() *exec.Cmd {
	return func() *exec.Cmd { return w.Command(append([]string{"-p", "go", "--auto-approve"}, args...)...) }
}
