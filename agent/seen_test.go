package agent

import (
	"os"
	"testing"

	"crucible/llm/llmtest"
)

func TestAReadLastsAcrossTurnsUntilItIsRewound(t *testing.T) {
	read, done := llmtest.Call("read_file", `{"path": "f"}`), llmtest.Text("ok")
	write := llmtest.Call("write_file", `{"path": "f", "content": "new"}`)
	for rewind, want := range map[bool]string{false: "new", true: "old"} {
		project, _, _ := place(t, llmtest.Sequence(read, done, write, done))
		must(t, os.WriteFile(project+"/f", []byte("old"), 0o600))
		a := started(t, Options{Dir: project, ApproveAll: true})
		if turn(t, a); rewind {
			_, err := a.Rewind(RewindOptions{Conversation: true})
			must(t, err)
		}
		turn(t, a)
		if got, _ := os.ReadFile(project + "/f"); string(got) != want {
			t.Errorf("rewind %v: the file holds %q", rewind, got)
		}
	}
}
