//go:build interop && linux

package permissions

import (
	"encoding/json"
	"os"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// The files in testdata/tasks were written by a model. Here a script replays them.
func loadRecorded(t *testing.T, name string, into any) {
	data, err := os.ReadFile("testdata/tasks/" + name + ".json")
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func wantNoRefusal(t *testing.T, r harness.Run) {
	t.Helper()
	if len(r.Succeeded().Result().Denied) > 0 {
		t.Errorf("refused: %s", deniedTargets(r))
	}
	for _, result := range r.ToolResults() {
		harness.Lacks(t, result.Output, "blocked", "Permission denied", "permission denied")
	}
}

func wantAllSucceed(t *testing.T, r harness.Run, lines []string) {
	t.Helper()
	wantNoRefusal(t, r)
	results := r.ToolResults()
	for i, line := range lines {
		if i >= len(results) || results[i].IsError {
			t.Errorf("%s: %+v", line, results[min(i, len(results)-1)].Output)
		}
	}
}

// runLines has the model run each line in a step of its own.
func runLines(lines *[]string) func(llmtest.Request) llmtest.Reply {
	return func(r llmtest.Request) llmtest.Reply {
		return harness.CallsThenAnswer(len(*lines), func(step int) llmtest.Reply { return harness.Shell((*lines)[step]) })(r)
	}
}

func TestInteropRecordedCommandLines(t *testing.T) {
	var recorded struct {
		Setup          string
		Reads, Changes []string
	}
	loadRecorded(t, "commands", &recorded)
	var lines []string
	w := harness.NewWorld(t, runLines(&lines))
	withToolchains(w)
	w.Sh(recorded.Setup)
	const fingerprint = `{ find . -printf '%p %y %m %T@ %l\n'; find . -type f -exec cksum {} +; } | sort`
	w.Sh(fingerprint + " >../before")

	lines = recorded.Reads
	wantAllSucceed(t, w.Stream("--look", "--max-turns", "99", "-p", "x"), lines)
	lines = recorded.Changes
	if r := w.Stream("--look", "-p", "x"); len(r.Result().Denied) != len(lines) {
		t.Errorf("under look, only these were listed as blocked: %s", deniedTargets(r))
	}
	w.Sh(fingerprint + " | diff ../before -")
	wantAllSucceed(t, w.Stream("--work", "-p", "x"), lines)
}
