//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"crucible/llm/llmtest"
)

func TestREPLLogin(t *testing.T) {
	t.Parallel()
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+testKey {
			http.Error(w, `{"error": {"message": "invalid api key"}}`, http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, `{"data": [{"id": "big"}, {"id": "small"}]}`)
	}))
	defer endpoint.Close()
	w := newWorld(t, nil)
	term := startOnTerminal(t, w.command(), 80, 24)
	term.await("URL: http://localhost:4000")
	term.send("10.")
	term.await("URL: 10.")
	term.enter("\x15ftp://")
	term.await("API key:")
	term.enter("")
	term.await("that URL does not work", "URL: ")
	term.enter(endpoint.URL)
	term.await("API key:")
	term.enter("sk-wrong")
	term.await("the key was refused")
	term.enter(testKey)
	term.await("Model:", "small")
	term.run("sma")
	term.await("● your turn · small")
	contains(t, w.read(w.Home+"/config.json"), endpoint.URL, testKey, `"small"`)
	lacks(t, term.Raw(), testKey, "sk-wrong")
}

func TestREPLModelsAndPrices(t *testing.T) {
	t.Parallel()
	w := newWorld(t, replParrot)
	var models []llmtest.Model
	for i := 1; i <= 2000; i++ {
		models = append(models, llmtest.Model{ID: fmt.Sprint("m-", i), Input: float64(i) / 1e6, Output: 2e-6, Mode: "chat"})
	}
	w.Server.SetCatalogue(llmtest.Catalogue{Models: models})
	term := w.repl()
	term.enter("/model")
	term.await("AUTO", "of 2001")
	term.run("m-19")
	term.run("hello")
	if got := w.lastRequest().Model; got != "m-19" {
		t.Errorf("the turn used %s", got)
	}
	term.enter("/model")
	term.await("current")
	term.run("auto")
	contains(t, w.read(w.Home+"/config.json"), `"auto"`)
	contains(t, term.run("list the files"), "AUTO: rapido → m-1\n")
	term.await("AUTO→m-1 ·", "· $0.")
	contains(t, term.run("/cost"), "m-19 ", "m-1 ", "total", "$0.0")
	contains(t, term.run("/prices"), "m-2000  $2000.00  $2.00   catalogue", "Last probe: never")
}

func TestREPLProbeFindsNoPrice(t *testing.T) {
	t.Parallel()
	w := newWorld(t, replParrot)
	w.Server.SetCatalogue(llmtest.Catalogue{Models: []llmtest.Model{{ID: "free"}}, Forbidden: true})
	term := w.repl()
	lacks(t, term.run("/precos sondar"), "never")
	term.enter("/model")
	term.await("AUTO is disabled: ", "› free")
	term.send(keyUp + "\r\x1b[B\r")
	contains(t, term.awaitPrompt(), "The model is now free.")
}

func TestREPLCommands(t *testing.T) {
	t.Parallel()
	w := newWorld(t, replParrot)
	w.config(`{"hooks": {"post-turn": [{"command": "true mine"}]}, "mcpServers": {"lost": {"command": "./absent"}}}`)
	w.write(".crucible/skills/review.md", "---\ndescription: Looks for bugs\n---\nBe strict.")
	w.write(".crucible/skills/help.md", "---\ndescription: Not this one\n---\nShadow.")
	term := w.repl()
	term.await("not available") // a late warning would pass for the next line's output
	for _, step := range [][]string{
		{"/help", "/rewind", "/yolo", "Shift+Tab"},
		{"/news", "New in 1."},
		{"/modle", "Did you mean /model?"},
		{"/revew", "Did you mean /review?"},
		{"/etc/hosts is wrong", "heard /etc/hosts is wrong"},
		{"/tmp is full", "heard /tmp is full"},
		{"/skills", "/review", "Looks for bugs"},
		{"/hooks", "true mine"},
		{"/mcp", "lost: failed"},
		{"/permissions add bash(make:*)", "Added"},
		{"/permissions deny 'bash(rm:*)'", "Added"},
		{"/permissions add nonsense(", "Error: "},
		{"/perm\t", "allow  bash(make:*)", "deny   bash(rm:*)"},
		{"/permissions remove bash(make:*)", "Removed"},
		{"/permissions auto on", "Approve-all is on"},
		{"/add-dir " + w.Tmp, "now allowed"},
		{"/add-dir /", "Error: "},
		{"/add-dir", w.Project, w.Tmp},
		{"/context", "system", "history", "tools", "skills", "last measured"},
		{"/skip", "No step"},
		{"/init", "heard"},
		{"/compact", "ompact"},
		{"/clear", "cleared"},
		{"/rev\tthe gate", "heard"},
	} {
		contains(t, term.run(step[0]), step[1:]...)
	}
	contains(t, w.lastRequest().Last().Content, "Be strict.", "the gate")
	lacks(t, string(w.lastRequest().Body), "/etc/hosts")
	lacks(t, w.read(".crucible/settings.json"), "make")

	term.enter("/resume")
	term.await("/etc/hosts is wrong", "just now")
	contains(t, term.run("hosts"), ": 3 turns.")
	term.enter("/settings")
	term.answer("y")
	term.awaitPrompt()
	contains(t, w.read(w.Home+"/config.json"), `"autoApprove": false`)
	lacks(t, term.Text(), testKey)
}

func TestREPLRefusesWhatItsFlagsRuleOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t, always(llmtest.Text("noted")))
	stored := w.stream("-p", "an earlier session").succeeded().result().SessionID
	term := w.repl("--no-session", "--inspect")
	term.run("remember this")
	contains(t, term.run("/resume"), "Error: no stored session")
	contains(t, term.run("/resume "+stored), "Error: no stored session")
	contains(t, term.run("/add-dir "+w.Tmp), "Error: ", "--inspect")
	term.run("go on")
	contains(t, string(w.lastRequest().Body), "remember this")
}

func TestREPLCommandsDuringATurn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, llmtest.Sequence(llmtest.Reply{Text: "so far", Hang: true}, llmtest.Text("afresh")))
	term := w.repl()
	term.enter("the old task")
	term.await("so far")
	term.send("/workflow\r")
	term.await("No workflows")
	term.send("/plan\r")
	term.await("This runs when the turn ends.", "● working")
	lacks(t, term.recent(), "[plan]")
	term.send("/clear\r")
	term.await("Cancelled.", "Conversation cleared.", "[plan]")
	term.awaitPrompt()
	contains(t, term.run("a new task"), "afresh")
	lacks(t, string(w.lastRequest().Body), "the old task")
}

func TestREPLServerPrompt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, replParrot)
	w.config(mcpSettings(w))
	term := w.repl()
	term.await("is left out") // a late warning would pass for the next line's output
	contains(t, term.run("/mcp__notes__review rounding"), "heard")
	contains(t, w.lastRequest().Last().Content, "rounding")
	lacks(t, w.lastRequest().Last().Content, "/mcp__")
	contains(t, term.run("/mcp"), "notes: connected", "tool", "resource", "/mcp__notes__review")
}

func TestREPLRewind(t *testing.T) {
	t.Parallel()
	w := newWorld(t, llmtest.Sequence(llmtest.Text("one"), llmtest.Call("write_file", `{"path": "a", "content": "model"}`), llmtest.Text("two"), llmtest.Text("three")))
	term := w.repl("--auto-approve")
	term.run("first prompt")
	term.run("second prompt")
	w.write("a", "a person's change")
	term.enter("/rewind")
	term.await("› 2. second prompt")
	term.send("\r")
	term.answer("b")
	term.await("Restore them anyway?")
	term.answer("y")
	term.awaitPrompt()
	if term.run("third prompt"); w.exists("a") {
		t.Error("the created file is still there")
	}
	contains(t, string(w.lastRequest().Body), "first prompt")
	lacks(t, string(w.lastRequest().Body), "second prompt")
}

func TestREPLPlanReview(t *testing.T) {
	t.Parallel()
	w := newWorld(t, replParrot)
	w.write(".crucible/plan.md", "# Plan\n1. Drop the table\n2. Test\n")
	term := w.repl()
	for _, mode := range []string{"% · [plan] · yolo", "% · [auto] · yolo", "% · yolo"} {
		term.send(keyShiftTab)
		term.await(mode)
	}
	term.run("/plan")
	term.enter("/go")
	term.await("line 1 of 3")
	term.send("jjkcback it up\rs")
	term.await("heard", "[plan]")
	term.awaitPrompt()
	contains(t, w.lastRequest().Last().Content, "Drop the table", "back it up")
	lacks(t, strings.Join(w.lastRequest().Tools, " "), "bash")

	term.enter("/go skip the docs")
	term.await("a approve")
	term.send("a")
	term.await("heard")
	term.awaitPrompt()
	contains(t, w.lastRequest().Last().Content, "skip the docs")
	contains(t, strings.Join(w.lastRequest().Tools, " "), "bash")
	lacks(t, term.recent(), "[plan]")
}

func replWorkflow(prompts ...string) string {
	text := "name: test\nsteps:\n"
	for _, prompt := range prompts {
		kind, prompt, _ := strings.Cut(prompt, " ")
		text += fmt.Sprintf("  - type: %s\n    prompt: %q\n", kind, prompt)
	}
	return text
}

// replPrompts lists what the model was asked, each prompt once.
func (w *world) replPrompts() (prompts []string) {
	for _, request := range w.Server.Requests() {
		if last := request.Last(); last.Role == "user" {
			prompts = append(prompts, last.Content)
		}
	}
	return prompts
}

func TestREPLWorkflowOffersEachStep(t *testing.T) {
	t.Parallel()
	w := newWorld(t, replParrot)
	w.write(".crucible/workflows/default.yaml", replWorkflow("explore one", "general two", "general three"))
	term := w.repl("--yolo", "--auto")
	if term.await("--yolo wins", "Enter runs step 1/3", "yolo on"); len(w.Server.Requests()) > 0 {
		t.Error("a project's workflow started unnamed")
	}
	term.run("/yolo")
	term.run("/workflow default")
	lacks(t, strings.Join(w.lastRequest().Tools, " "), "bash", "write_file")
	term.await("Enter runs step 2/3", "% · yolo off")
	term.run("/skip")
	contains(t, term.run(""), "no more steps")
	contains(t, term.run("/workflow"), "default  project  3 steps", "2.  skipped", "3.  done")
	if got := w.replPrompts(); !slices.Equal(got, []string{"one", "three"}) {
		t.Errorf("the model was asked %q", got)
	}
}

func TestREPLWorkflowStepRunsASkill(t *testing.T) {
	t.Parallel()
	w := newWorld(t, always(llmtest.Text("done")))
	w.write(".crucible/skills/review.md", skillText("Reviews", "CHECKLIST"))
	w.write(".crucible/workflows/w.yaml", workflowOf("/mcp__gone__prompt", "/review the gate"))
	w.repl("--yolo", "--workflow", "w").await("Step 1 failed to start", "no more steps")
	if requests := w.Server.Requests(); len(requests) != 1 {
		t.Fatalf("the model was called %d times", len(requests))
	}
	contains(t, w.lastRequest().Last().Content, "CHECKLIST", "the gate")
}

func TestREPLYoloChainsUntilItMustWait(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(request llmtest.Request) llmtest.Reply {
		switch request.Last().Content {
		case "broken":
			return llmtest.Fail(400, "no")
		case "endless":
			return llmtest.Reply{Text: "going on", Hang: true}
		}
		return replParrot(request)
	})
	w.write(w.Home+"/workflows/default.yaml", replWorkflow(
		"general $ touch made", "general $ rm made", "general broken", "general which?", "general endless", "general last"))
	term := startOnTerminal(t, w.command("--yolo", "--auto-approve", "--deny", "bash(rm:*)"), 80, 24)
	term.await("Step 3 failed to start", "waits for your answer")
	term.awaitPrompt()
	term.enter("this one")
	term.await("going on")
	term.send(keyEsc)
	term.await("Cancelled.", "Enter runs step 5/6", "yolo on")
	term.run("a word")
	term.send(keyShiftTab)
	term.await("[auto] · yolo off")
	want := []string{"$ touch made", "$ rm made", "broken", "which?", "this one", "endless", "a word"}
	if got := w.replPrompts(); !slices.Equal(got, want) || !w.exists("made") {
		t.Errorf("the model was asked %q; the file exists: %v", got, w.exists("made"))
	}
}
