//go:build interop

package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

// peer returns the path of a file that `make peers` installed. A missing peer is a failure.
func peer(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(os.Getenv("CRUCIBLE_PEERS"), name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("a peer is missing; run make interop: %v", err)
	}
	return path
}
