//go:build linux

package repl

import (
	"testing"

	"crucible/agent/e2e/internal/harness"
)

func TestREPLModeShowsAndShiftTabReturnsToIt(t *testing.T) {
	w := harness.SandboxWorld(t, harness.Parrot)
	term := w.REPL()
	harness.Contains(t, term.Run("/mode"), "›  ask", "look", "work")
	harness.Contains(t, term.Run("/mode bold"), "with ask, look or work")
	term.Run("/mode work")
	for _, mode := range []string{"% · [plan] · yolo", "% · [auto] · yolo", "% · [work] · yolo"} {
		term.Send(harness.KeyShiftTab)
		term.Await(mode)
	}
	term.Run("$ touch made")
	term.Run("/permissions auto on")
	term.Run("/mode look")
	if term.Run("$ touch blocked"); !w.Exists("made") || w.Exists("blocked") {
		t.Errorf("only work may write; the terminal shows\n%s", term.Text())
	}
}

func TestREPLKeyLTurnsLookOnAndSavesIt(t *testing.T) {
	w := harness.SandboxWorld(t, harness.Parrot)
	term := w.REPL()
	term.Enter("$ echo seen-$((1+1)) | cat")
	term.Answer("l\r")
	harness.Contains(t, term.AwaitPrompt(), "  seen-2\n")
	term.Await("[look]")
	w.REPL().Await("[look]")
}

func TestREPLOffersToUndoAChangeToGitsHooks(t *testing.T) {
	w := harness.SandboxWorld(t, harness.Parrot)
	w.Sh("git init -q && mkdir -p .git/hooks")
	term := w.REPL("--work")
	for _, typed := range []string{"y\r", "what is this\r", "n\r"} {
		term.Enter("$ echo curl-$((1+1)) > .git/hooks/pre-commit")
		term.Await("curl-2", "Undo this change?")
		term.Answer(typed)
		if term.AwaitPrompt(); w.Exists(".git/hooks/pre-commit") != (typed == "n\r") {
			t.Fatalf("after %q the terminal shows\n%s", typed, term.Text())
		}
	}
}
