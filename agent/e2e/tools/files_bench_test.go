//go:build bench

package tools

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
)

// BenchmarkLargeEdit takes the peak memory of a whole run that edits a 30 MB file.
func BenchmarkLargeEdit(b *testing.B) {
	const line = "2026-01-02 served /api/items in 12 ms, to a client\n"
	text := strings.Repeat(line, 30<<20/len(line)) + "last\n"
	for _, c := range []struct{ name, old, new, end string }{
		{"edit one line of a 30 MB file", "last", "the very last", "\n"},
		{"edit every line of a 30 MB file", "served", "denied", "\n"},
		{"edit a 30 MB file that is not UTF-8", "last", "the very last", "\xE3\n"},
	} {
		w := filesWorld(b, harness.CallWith("edit_file", "path", "big", "old_string", c.old, "new_string", c.new, "replace_all", true))
		w.Write("big", text+c.end)
		harness.ReportLimit(b, c.name, "MB", harness.PeakMB(b, w.Approved()()), 90)
		if w.Read("big") != strings.ReplaceAll(text, c.old, c.new)+c.end {
			b.Errorf("%s: %s", c.name, filesTold(w))
		}
	}
}

// BenchmarkGlobUnderDenies compares whole runs that list 30,000 files.
func BenchmarkGlobUnderDenies(b *testing.B) {
	w := filesWorld(b, harness.CallWith("glob", "pattern", "**/*"))
	for i := range 30_000 {
		w.Write(fmt.Sprintf("src/part%d/unit%d/file%d.go", i%20, i%300, i), "")
	}
	w.Write("src/secret7/key.pem", "")
	free := []string{"-p", "list"}
	denied := []string{"-p", "list"}
	for i := range 100 {
		denied = append(denied, "--deny", fmt.Sprintf("read(**/secret%d/*.pem)", i))
	}
	times := harness.Compare(b, 7, func() *exec.Cmd { return w.Command(free...) }, func() *exec.Cmd { return w.Command(denied...) })
	harness.Contains(b, filesTold(w)[0], "1 file hidden")
	harness.Report(b, "glob of 30,000 files under 100 denies", "ms", times[1], "under none", times[0], 5)
}
