package sessions

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// TestKillAtAnyMoment sends SIGKILL into a run that edits files and runs commands. The moments are
// spread over the time that a whole run takes.
func TestKillAtAnyMoment(t *testing.T) {
	t.Parallel()
	original := strings.Repeat("a line that makes the write take a while\n", 20_000) + "step 0\n"
	var steps []llmtest.Reply
	for i := range 4 {
		steps = append(steps,
			llmtest.Call("edit_file", fmt.Sprintf(`{"path":"big.txt","old_string":"step %d","new_string":"step %d"}`, i, i+1)),
			harness.Shell(fmt.Sprint("echo ", i, " >>../ran")),
			llmtest.Call("write_file", fmt.Sprintf(`{"path":"made/%d.txt","content":"new"}`, i)),
			llmtest.Call("write_file", `{"path":"log.txt","content":"more\n","append":true}`))
	}
	// The model goes on from the calls that the history shows, so a lost record would repeat one.
	script := func(r llmtest.Request) llmtest.Reply {
		made := 0
		for _, message := range r.Messages {
			made += len(message.Calls)
		}
		if made == len(steps) {
			return llmtest.Text("finished")
		}
		return steps[made]
	}
	prepare := func(t *testing.T) *harness.World {
		w := harness.NewWorld(t, script)
		w.Write("big.txt", original)
		w.Write("log.txt", "start\n")
		return w
	}
	unharmed := prepare(t)
	start := time.Now()
	unharmed.Run("-p", "go", "--auto-approve").Succeeded()
	whole := time.Since(start)

	for seed := range *harness.Kills {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := prepare(t)
			cmd := w.Command("-p", "go", "--auto-approve")
			wait := w.Start(cmd)
			time.Sleep(time.Duration(rand.New(rand.NewPCG(uint64(seed), 1)).Float64() * float64(whole)))
			cmd.Process.Kill()
			wait()

			if seed%2 == 0 {
				w.Run("rewind", "--turn", "1", "--only", "files") // fails only if there was no turn yet
				if w.Read("big.txt") != original {
					t.Fatal("a rewind right after the kill did not bring big.txt back")
				}
			}
			harness.Contains(t, w.Run("-p", "go on", "--continue", "--auto-approve").Succeeded().Stdout, "finished")
			log, _ := os.ReadFile(w.Path("../ran"))
			if ran := strings.Fields(string(log)); len(slices.Compact(slices.Sorted(slices.Values(ran)))) != len(ran) {
				t.Errorf("a command ran twice: %v", ran)
			}
			w.Run("rewind", "--turn", "1").Succeeded()
			if w.Read("big.txt") != original || w.Read("log.txt") != "start\n" || w.Exists("made/0.txt") || w.Exists("made/3.txt") {
				t.Error("the rewind did not bring the original files back")
			}
		})
	}
}
