//go:build bench && linux

package permissions

import (
	"fmt"
	"os/exec"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func under(w *harness.World, flag string) func() *exec.Cmd {
	return func() *exec.Cmd { return w.Command(flag, "--max-turns", "99", "--strict", "-p", "go") }
}

func BenchmarkStepsUnderLook(b *testing.B) {
	w := modeWorld(b, harness.CallsThenAnswer(50, func(step int) llmtest.Reply { return harness.Shell(fmt.Sprint("echo step ", step)) }))
	w.Write("../user/.ssh/id_ed25519", "")
	w.Write("../user/.bash_history", "")
	w.Server.KeepNoRequests()
	times := harness.Compare(b, 7, under(w, "--look"), under(w, "--auto-approve"))
	harness.Report(b, "50 steps under --look", "ms", times[0], "approve-all", times[1], 4)
}

func BenchmarkWarmGoTestUnderWork(b *testing.B) {
	w := modeWorld(b, harness.CallsThenAnswer(1, func(int) llmtest.Reply { return harness.Shell("go test -count=1 ./...") }))
	w.Sh(`cp "$(go env GOROOT)"/src/text/template/parse/*.go .; printf 'module a.test/parse\ngo 1.26\n' >go.mod`)
	for _, flag := range []string{"--work", "--auto-approve"} { // each fills its own cache
		harness.WantOutcomes(w.Stream(flag, "-p", "go"), "+")
	}
	times := harness.Compare(b, 9, under(w, "--work"), under(w, "--auto-approve"))
	harness.Report(b, "a warm go test under --work", "ms", times[0], "free", times[1], 1.25)
}
