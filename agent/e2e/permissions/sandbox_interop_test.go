//go:build interop

package permissions

import (
	"testing"

	"crucible/agent/e2e/internal/harness"
)

// The cache in the sandbox starts empty, so Go builds its standard library: too slow for make test.
func TestInteropGoTestInsideTheSandbox(t *testing.T) {
	w := harness.NewWorld(t, harness.CallsAtOnce("bash go test ./..."))
	w.Write("go.mod", "module small\n")
	w.Write("small_test.go", "package small\n\nimport \"testing\"\n\nfunc TestTempDir(t *testing.T) { t.TempDir() }\n")
	results := harness.WantOutcomes(w.Stream("--sandbox", "workspace", "--allow", "bash(go test:*)", "-p", "x"), "+")
	harness.Contains(t, results[0].Output, "ok  \tsmall")
}
