package e2e

import "testing"

func TestAlwaysAddsAFolderThatDoesNotExistYet(t *testing.T) {
	t.Parallel()
	w := newWorld(t, permCalls(`write_file {"path":"../new/a","content":""}`, `write_file {"path":"../new/b","content":""}`))
	term := w.repl()
	term.enter("go")
	term.answer("a")
	term.awaitPrompt()
	if !w.exists("../new/b") {
		t.Error("the second write did not happen")
	}
	permCheck(w, "allow", "write", "../new/c")
}

func TestSavingARuleDoesNotTrustOtherGrants(t *testing.T) {
	t.Parallel()
	w := newWorld(t, permCalls("bash touch a", "bash touch a b"))
	term := w.repl()
	w.write(".crucible/settings.json", `{"allow": ["bash(make)"]}`) // as a pull would
	term.enter("go")
	term.answer("a")
	term.awaitPrompt()
	if !w.exists("b") {
		t.Error("the rule did not hold for the session")
	}
	permCheck(w, "ask", "bash", "make")
}

func TestAnEditThatDoesNotApplyShowsNoSecret(t *testing.T) {
	t.Parallel()
	w := newWorld(t, permCalls(`edit_file {"path":"~/.netrc","old_string":"password is x","new_string":""}`,
		`edit_file {"path":"a","old_string":"the colour is x","new_string":""}`))
	w.write("../user/.netrc", "password is hush\n")
	w.write("a", "the colour is green\n")
	term := w.repl()
	term.enter("go")
	term.awaitPrompt()
	eventually(t, "the results", func() bool { return len(w.Server.Requests()) == 2 })
	sent := string(w.Server.Requests()[1].Body)
	contains(t, sent, "green")
	lacks(t, sent, "hush")
}
