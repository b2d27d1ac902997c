//go:build bench && linux

package repl

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// memoryMB reads a field such as VmRSS of the running program.
func memoryMB(b *testing.B, term *harness.Terminal, field string) (mb float64) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", term.Cmd.Process.Pid))
	_, value, _ := strings.Cut(string(status), field+":")
	if fmt.Sscan(value, &mb); mb == 0 {
		b.Fatalf("cannot read the memory in use: %v", err)
	}
	return mb / 1024
}

// BenchmarkREPLFlood has a command print 200 MB over some seconds, in lines that all differ and fill a wide window.
func BenchmarkREPLFlood(b *testing.B) {
	w := harness.NewWorld(b, harness.CallsInOrder(`bash {"command": "for i in $(seq 200); do head -c 750000 /dev/urandom | base64 -w 199; sleep 0.02; done"}`))
	term := harness.StartOnTerminal(b, w.Command("--auto-approve"), 200, 50)
	term.AwaitPrompt()
	before, started := len(term.Raw()), time.Now()
	harness.Contains(b, term.Run("go"), "more lines", "exit status 0")
	harness.ReportLimit(b, "the REPL's output while a command prints 200 MB", "KB/s", float64(len(term.Raw())-before)/1000/time.Since(started).Seconds(), 10)
	harness.ReportLimit(b, "the REPL's peak memory while a command prints 200 MB", "MB", memoryMB(b, term, "VmHWM"), 40)
}

func BenchmarkREPLLargeEdit(b *testing.B) {
	for _, edit := range []struct{ name, old string }{{"one word", "needle"}, {"every line", "hay"}} {
		w := harness.NewWorld(b, harness.CallsInOrder(`edit_file {"path": "big", "old_string": "`+edit.old+`", "new_string": "pin", "replace_all": true}`))
		half := strings.Repeat("a line of some hay in a stack\n", 350_000)
		w.Write("big", half+"the needle\n"+half)
		term := w.REPL()
		term.Enter("go")
		term.Answer("y\r")
		harness.Contains(b, term.AwaitPrompt(), "changed")
		harness.ReportLimit(b, "the REPL's peak memory for an edit of "+edit.name+" of a 20 MB file", "MB", memoryMB(b, term, "VmHWM"), 300)
		harness.ReportLimit(b, "the REPL's output for that edit", "KB", float64(len(term.Raw()))/1000, 20)
	}
}

func BenchmarkREPLLongLine(b *testing.B) {
	cost := func(piece string) float64 {
		term := harness.NewWorld(b, harness.Always(llmtest.Reply{Pieces: append(slices.Repeat([]string{piece}, 50_000), " end")})).REPL()
		term.Enter("go")
		term.Await("end\n", "● your turn")
		term.Send("\x04")
		term.Wait()
		return (term.Cmd.ProcessState.UserTime() + term.Cmd.ProcessState.SystemTime()).Seconds() * 1000
	}
	words := cost("one ")
	for _, line := range [][2]string{{"dashes", "----"}, {"stars", "****"}, {"blanks", "    "}} {
		harness.Report(b, "the REPL's processor time for a streamed line of 200 KB of "+line[0], "ms", cost(line[1]), "words", words, 1.5)
	}
}
