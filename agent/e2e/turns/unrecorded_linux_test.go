package turns

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// A limit on the size of files makes each record of a turn fail in turn, from the first reply on.
// The run must end there: no command without its verdict, and no further call of the model.
func TestTheTurnEndsAtTheFirstRecordThatFails(t *testing.T) {
	t.Parallel()
	run := func(limit int) (w *harness.World, r harness.Run) {
		pid := make(chan int, 1)
		w = harness.NewWorld(t, harness.CallsThenAnswer(2, func(int) llmtest.Reply {
			if id, first := <-pid; first {
				unix.Prlimit(id, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(limit), Max: uint64(limit)}, nil)
			}
			return harness.Shell(fmt.Sprintf("echo >> ran # %d", len(w.Server.Requests())))
		}))
		w.Config(`{"checkpoints": false}`)
		w.Write("ran", "")
		cmd := w.Command("-p", "go", "--auto-approve", "--output-format", "stream-json")
		wait := w.Start(cmd)
		pid <- cmd.Process.Pid
		close(pid)
		return w, wait()
	}
	w, r := run(1 << 30)
	r.Succeeded()
	end, tried := 0, 0
	for record := range strings.Lines(w.Read(w.SessionFile())) {
		end += len(record)
		if tried == 0 && !strings.HasPrefix(record, `{"type":"usage"`) {
			continue
		}
		tried++
		w, r := run(end - len(record)/2)
		r.FailedWith("storage")
		kept := w.Read(w.SessionFile())
		kept = kept[:strings.LastIndex(kept, "\n")]
		commands, verdicts := len(w.Read("ran")), strings.Count(kept, `"type":"verdict"`)
		requests, results := len(w.Server.Requests()), strings.Count(kept, `"role":"tool"`)
		if commands != verdicts || requests != results+1 {
			t.Errorf("failing %.40s: %d commands for %d verdicts, and %d requests after %d results", record, commands, verdicts, requests, results)
		}
	}
	if tried < 12 {
		t.Errorf("only %d records were tried", tried)
	}
}
