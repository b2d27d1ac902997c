//go:build interop

package e2e

import "testing"

// The cache in the sandbox starts empty, so Go builds its standard library: too slow for make test.
func TestInteropGoTestInsideTheSandbox(t *testing.T) {
	w := newWorld(t, permCalls("bash go test ./..."))
	w.write("go.mod", "module small\n")
	w.write("small_test.go", "package small\n\nimport \"testing\"\n\nfunc TestTempDir(t *testing.T) { t.TempDir() }\n")
	results := permOutcomes(w.stream("--sandbox", "workspace", "--allow", "bash(go test:*)", "-p", "x"), "+")
	contains(t, results[0].Output, "ok  \tsmall")
}
