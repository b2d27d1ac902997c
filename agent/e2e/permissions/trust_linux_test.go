package permissions

import (
	"testing"

	"crucible/agent/e2e/internal/harness"
)

func TestAlwaysAddsAFolderThatDoesNotExistYet(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsAtOnce(`write_file {"path":"../new/a","content":""}`, `write_file {"path":"../new/b","content":""}`))
	term := w.REPL()
	term.Enter("go")
	term.Answer("a\r")
	term.AwaitPrompt()
	if !w.Exists("../new/b") {
		t.Error("the second write did not happen")
	}
	permCheck(w, "allow", "write", "../new/c")
}

func TestSavingARuleDoesNotTrustOtherGrants(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsAtOnce("bash touch a", "bash touch a b"))
	term := w.REPL()
	w.Write(".crucible/settings.json", `{"allow": ["bash(make)"]}`) // as a pull would
	term.Enter("go")
	term.Answer("a\r")
	term.AwaitPrompt()
	if !w.Exists("b") {
		t.Error("the rule did not hold for the session")
	}
	permCheck(w, "ask", "bash", "make")
}

func TestAnEditThatDoesNotApplyShowsNoSecret(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsAtOnce(`edit_file {"path":"~/.netrc","old_string":"password is x","new_string":""}`,
		`edit_file {"path":"a","old_string":"the colour is x","new_string":""}`))
	w.Write("../user/.netrc", "password is hush\n")
	w.Write("a", "the colour is green\n")
	term := w.REPL()
	term.Enter("go")
	term.AwaitPrompt()
	harness.Eventually(t, "the results", func() bool { return len(w.Server.Requests()) == 2 })
	sent := string(w.Server.Requests()[1].Body)
	harness.Contains(t, sent, "green")
	harness.Lacks(t, sent, "hush")
}
