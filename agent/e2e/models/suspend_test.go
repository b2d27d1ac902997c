package models

import (
	"syscall"
	"testing"
	"time"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func TestSuspensionIsNoSilence(t *testing.T) {
	t.Parallel()
	const limit = 2 * time.Second
	asked, answer := make(chan struct{}), make(chan struct{})
	w := harness.NewWorld(t, func(llmtest.Request) llmtest.Reply {
		close(asked)
		return llmtest.Reply{Text: "done", Wait: answer}
	})
	w.Config(`{"idleTimeoutSec": 2}`)
	cmd := w.Command("-p", "hi")
	wait := w.Start(cmd)
	<-asked
	cmd.Process.Signal(syscall.SIGSTOP)
	time.Sleep(limit + limit/10) // the passing of time is the input here
	cmd.Process.Signal(syscall.SIGCONT)
	time.Sleep(limit / 20)
	close(answer)
	harness.Contains(t, wait().Succeeded().Stdout, "done")
}
