package e2e

import (
	"testing"

	"crucible/llm/llmtest"
)

func TestRewindAsksOnATerminal(t *testing.T) {
	t.Parallel()
	w := newWorld(t, llmtest.Sequence(llmtest.Call("write_file", `{"path":"a","content":"new"}`), llmtest.Text("ok")))
	w.write("a", "old")
	w.run("-p", "go", "--auto-approve").succeeded()
	w.write("a", "theirs")
	for _, c := range []struct {
		key, want string
		code      int
	}{{"n", "theirs", 1}, {"y", "old", 0}} {
		term := startOnTerminal(t, w.command("rewind"), 80, 24)
		term.await("[y/N]")
		if term.send(c.key + "\r"); term.wait() != c.code || w.read("a") != c.want {
			t.Errorf("after %s the file holds %q", c.key, w.read("a"))
		}
	}
}
