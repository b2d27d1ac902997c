//go:build bench

package tools

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// BenchmarkSearch times a whole run of crucible with one search in it, start-up and two calls to
// the scripted model included, against ripgrep alone.
func BenchmarkSearch(b *testing.B) {
	goRoot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		b.Fatal(err)
	}
	source, _ := filepath.EvalSymlinks(filepath.Join(strings.TrimSpace(string(goRoot)), "src"))
	race := func(name string, call llmtest.Reply, rgArgs ...string) (ours string, theirs []string) {
		w := filesWorld(b, call)
		ripgrep := func() *exec.Cmd {
			cmd := exec.Command("rg", append(rgArgs, "--no-config", "--hidden", "--no-require-git", "--no-ignore-parent", ".")...)
			cmd.Dir = source
			return cmd
		}
		output, err := ripgrep().Output() // also fills the page cache
		if err != nil {
			b.Fatalf("rg: %v", err)
		}
		times := harness.Compare(b, 11, func() *exec.Cmd { return w.Command("--cwd", source, "-p", "search") }, ripgrep)
		harness.Report(b, name, "ms", times[0], "ripgrep", times[1], 2)
		for line := range strings.Lines(string(output)) {
			theirs = append(theirs, strings.TrimPrefix(strings.TrimSpace(line), "./"))
		}
		return filesTold(w)[0], theirs
	}

	place := regexp.MustCompile(`(?m)^[^:\n]+:\d+:`)
	places := func(text string) []string { return slices.Sorted(slices.Values(place.FindAllString(text, -1))) }
	for _, c := range []struct{ pattern, caseFlag string }{
		{"ErrDeadlineExceeded", "-s"}, {"ErrDeadlineExceeded", "-i"}, {"serialization", "-i"}, {`func \w+Timeout\(`, "-s"},
	} {
		call := harness.CallWith("grep", "pattern", c.pattern, "ignore_case", c.caseFlag == "-i")
		name := strings.Replace("grep "+c.caseFlag+" "+c.pattern+" in Go's source", " -s", "", 1)
		ours, theirs := race(name, call, "-n", c.caseFlag, c.pattern)
		if got, want := places(ours), places(strings.Join(theirs, "\n")); !slices.Equal(got, want) {
			b.Errorf("%s: %d matches, but ripgrep has %d, or others", name, len(got), len(want))
		}
	}

	ours, theirs := race("glob **/*_test.go in Go's source", harness.CallWith("glob", "pattern", "**/*_test.go"), "--files", "-g", "*_test.go")
	listed, _, _ := strings.Cut(ours, "\n[")
	shown := strings.Count(listed, "\n") + 1
	slices.Sort(theirs)
	harness.Contains(b, ours, strings.Join(theirs[:shown], "\n"), fmt.Sprintf("[cut: %d more", len(theirs)-shown))
}

// BenchmarkLargeLog reads and searches a 300 MB log with a 40 MB line in its middle.
func BenchmarkLargeLog(b *testing.B) {
	const entry, half = "2026-01-02T03:04:05Z INFO request served path=/api/items ms=1234\n", 2_000_000
	path := filepath.Join(b.TempDir(), "big.log")
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	log := bufio.NewWriter(file)
	for i := range 2 * half {
		if i == half {
			log.WriteString(strings.Repeat("payload ", 5_000_000) + "FATAL code=7\n")
		}
		log.WriteString(entry)
	}
	log.WriteString("FATAL code=8\n")
	if err := log.Flush(); err != nil {
		b.Fatal(err)
	}
	file.Close()

	for _, c := range []struct {
		name     string
		call     llmtest.Reply
		want     string
		baseline []string
	}{
		{"read round the 40 MB line of a 300 MB log", harness.CallWith("read_file", "path", path, "offset", half-5, "limit", 20),
			"[line cut", []string{"sed", "-n", fmt.Sprintf("%d,+19p;%dq", half-5, half+14), path}},
		{"grep a 300 MB log with a 40 MB line", harness.CallWith("grep", "pattern", `FATAL code=\d`, "path", path, "context", 1),
			"payload FATAL code=7", []string{"rg", "--no-mmap", "-c", `FATAL code=\d`, path}},
	} {
		w := filesWorld(b, c.call)
		ours := harness.Measure(b, 3, func() *exec.Cmd { return w.Command("-p", "look") })
		theirs := harness.Measure(b, 3, func() *exec.Cmd { return exec.Command(c.baseline[0], c.baseline[1:]...) })
		harness.Contains(b, filesTold(w)[0], c.want)
		harness.ReportLimit(b, c.name, "MB", ours.PeakMB, 40)
		fmt.Printf("  in %.0f ms; %s: %.2f MB in %.0f ms\n", ours.Millis, c.baseline[0], theirs.PeakMB, theirs.Millis)
	}
}
