//go:build bench && linux

package servers

import (
	"os/exec"
	"testing"

	"crucible/agent/e2e/internal/harness"
)

func BenchmarkSSH(b *testing.B) {
	w := harness.NewWorld(b, harness.Parrot)
	s := w.SSHServer(harness.SSHOptions{})
	w.Run("ssh", "server", "--", "--version").Succeeded()
	times := harness.Compare(b, 15,
		func() *exec.Cmd { return w.Command("ssh", "server", "--", "--version") },
		func() *exec.Cmd { return s.SSH("server", "true") })
	harness.Report(b, "a second crucible ssh HOST -- --version", "ms", times[0], "ssh HOST true", times[1], 2.5)
}
