package structure

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
)

// The budgets count every line, comments and blank ones included: the kernel's in the files for all
// systems, and the others in the files that go into the linux/amd64 binary.
const (
	kernelBudget = 4000 // one day's reading
	binaryBudget = 36_000
	wiringBudget = 600 // package agent
)

// kernel names what an auditor reads first. A name that ends in a slash stands for all below it.
var kernel = []string{
	"perm/perm.go", "perm/gate.go", "perm/places.go", "perm/roots.go", "perm/path.go", "perm/rule.go",
	"perm/sandbox/",
	"agent/internal/call/",
	"agent/internal/guard/",
}

// secondTier names the rest of perm: the bash matcher, the reader of Claude Code's rules, and what a question or a refusal suggests.
var secondTier = []string{"perm/choices.go", "perm/claude.go", "perm/command.go", "perm/folders.go", "perm/line.go", "perm/shell/"}

func isAmong(file string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return file == name || strings.HasSuffix(name, "/") && strings.HasPrefix(file, name)
	})
}

// countLines returns the length of each source file that is not a test, by its path in the checkout.
func countLines(t *testing.T) map[string]int {
	t.Helper()
	checkout, lines := os.DirFS(harness.Checkout()), map[string]int{}
	err := fs.WalkDir(checkout, ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && file != "." && (entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case entry.IsDir() || strings.HasSuffix(file, "_test.go") || path.Ext(file) != ".go" && path.Ext(file) != ".s":
			return nil
		}
		text, err := fs.ReadFile(checkout, file)
		lines[file] = bytes.Count(text, []byte("\n"))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

func TestKernelFitsItsBudget(t *testing.T) {
	t.Parallel()
	lines, total := countLines(t), 0
	for _, name := range slices.Concat(kernel, secondTier) {
		if lines[name] == 0 && !strings.HasSuffix(name, "/") {
			t.Errorf("%s is named here, but does not exist", name)
		}
	}
	for _, file := range slices.Sorted(maps.Keys(lines)) {
		if isAmong(file, kernel) {
			total += lines[file]
			t.Logf("%5d %s", lines[file], file)
		} else if strings.HasPrefix(file, "perm/") && !isAmong(file, secondTier) {
			t.Errorf("%s is named neither as kernel nor as second tier", file)
		}
	}
	t.Logf("%5d in all", total)
	if total > kernelBudget {
		t.Errorf("the kernel has %d lines, and may have %d", total, kernelBudget)
	}
}

func TestBinaryFitsItsBudget(t *testing.T) {
	t.Parallel()
	total := 0
	for _, pkg := range list(t).inBinary() {
		lines := 0
		for _, text := range pkg.sources(t) {
			lines += strings.Count(text, "\n")
		}
		if lines == 0 || shortPath(pkg.ImportPath) == "agent" && lines >= wiringBudget {
			t.Errorf("%s has %d lines", pkg.ImportPath, lines)
		}
		total += lines
		t.Logf("%5d %s", lines, shortPath(pkg.ImportPath))
	}
	t.Logf("%5d in all", total)
	if total >= binaryBudget {
		t.Errorf("the binary's own code has %d lines, and must stay under %d", total, binaryBudget)
	}
}
