//go:build linux

package models

import (
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func TestPickerOpensWhenNoModelIsUsable(t *testing.T) {
	t.Parallel()
	term := serving(t, "cheap", "dear").REPL()
	term.Enter("hi")
	term.Await("no model is chosen", "cheap", "dear", "AUTO")
}

func TestEffortAndAMentionedImage(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, alwaysOK)
	w.Write("shot.gif", pixel)
	term := w.REPL()
	harness.Contains(t, term.Run("/effort huge"), "medium")
	term.Run("/effort low")
	if term.Run("what is in @shot.gif here"); !hasPixel(w.LastRequest()) {
		t.Error("the image was not sent")
	}
	harness.Contains(t, string(w.LastRequest().Body), `"reasoning_effort":"low"`)
	term.Run("/effort default")
	term.Run("again")
	harness.Lacks(t, string(w.LastRequest().Body), "reasoning_effort")
}

func TestRolesAlternateAfterACancelAndATypedLine(t *testing.T) {
	t.Parallel()
	typed := make(chan struct{})
	w := harness.NewWorld(t, llmtest.Alternating(func(r llmtest.Request) llmtest.Reply {
		switch said := string(r.Body); {
		case strings.Contains(said, "meanwhile"):
			return llmtest.Text("heard all")
		case strings.Contains(said, "second"):
			return llmtest.Reply{Text: "Looking.\n\n", Calls: []llmtest.ToolCall{{Name: "ls", Arguments: "{}"}}, Wait: typed}
		}
		return llmtest.Reply{Hang: true}
	}))
	term := w.REPL()
	term.Enter("first")
	harness.Eventually(t, "the first request", func() bool { return len(w.Server.Requests()) > 0 })
	term.Send("\x03")
	term.AwaitPrompt()
	term.Enter("second")
	term.Await("Looking.")
	term.Enter("meanwhile")
	term.Await("meanwhile")
	close(typed)
	term.Await("heard all")
}
