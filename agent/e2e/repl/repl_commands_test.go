//go:build linux

package repl

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func TestREPLLogin(t *testing.T) {
	t.Parallel()
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+harness.Key {
			http.Error(w, `{"error": {"message": "invalid api key"}}`, http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, `{"data": [{"id": "big"}, {"id": "small"}]}`)
	}))
	defer endpoint.Close()
	w := harness.NewWorld(t, nil)
	term := harness.StartOnTerminal(t, w.Command(), 80, 24)
	term.Await("URL: http://localhost:4000")
	term.Send("10.")
	term.Await("URL: 10.")
	term.Enter("\x15ftp://")
	term.Await("API key:")
	term.Enter("")
	term.Await("that URL does not work", "URL: ")
	term.Enter(endpoint.URL)
	term.Await("API key:")
	term.Enter("sk-wrong")
	term.Await("the key was refused")
	term.Enter(harness.Key)
	term.Await("Model:", "small")
	term.Run("sma")
	term.Await("● your turn · small")
	harness.Contains(t, w.Read(w.Home+"/config.json"), endpoint.URL, harness.Key, `"small"`)
	harness.Lacks(t, term.Raw(), harness.Key, "sk-wrong")
}

func TestREPLModelsAndPrices(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	var models []llmtest.Model
	for i := 1; i <= 2000; i++ {
		models = append(models, llmtest.Model{ID: fmt.Sprint("m-", i), Input: float64(i) / 1e6, Output: 2e-6, Mode: "chat"})
	}
	w.Server.SetCatalogue(llmtest.Catalogue{Models: models})
	term := w.REPL()
	term.Enter("/model")
	term.Await("AUTO", "of 2001")
	term.Run("m-19")
	term.Run("hello")
	if got := w.LastRequest().Model; got != "m-19" {
		t.Errorf("the turn used %s", got)
	}
	term.Enter("/model")
	term.Await("current")
	term.Run("auto")
	harness.Contains(t, w.Read(w.Home+"/config.json"), `"auto"`)
	harness.Contains(t, term.Run("list the files"), "AUTO: rapido → m-1\n")
	term.Await("AUTO→m-1 ·", "· $0.")
	harness.Contains(t, term.Run("/cost"), "m-19 ", "m-1 ", "total", "$0.0")
	harness.Contains(t, term.Run("/prices"), "m-2000  $2000.00  $2.00   catalogue", "Last probe: never")
}

func TestREPLProbeFindsNoPrice(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	w.Server.SetCatalogue(llmtest.Catalogue{Models: []llmtest.Model{{ID: "free"}}, Forbidden: true})
	term := w.REPL()
	harness.Lacks(t, term.Run("/precos sondar"), "never")
	term.Enter("/model")
	term.Await("AUTO is disabled: ", "› free")
	term.Send(harness.KeyUp + "\r\x1b[B\r")
	harness.Contains(t, term.AwaitPrompt(), "The model is now free.")
}

func TestREPLCommands(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	w.Config(`{"hooks": {"post-turn": [{"command": "true mine"}]}, "mcpServers": {"lost": {"command": "./absent"}}}`)
	w.Write(".crucible/skills/review.md", "---\ndescription: Looks for bugs\n---\nBe strict.")
	w.Write(".crucible/skills/help.md", "---\ndescription: Not this one\n---\nShadow.")
	term := w.REPL()
	term.Await("not available") // a late warning would pass for the next line's output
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
		harness.Contains(t, term.Run(step[0]), step[1:]...)
	}
	harness.Contains(t, w.LastRequest().Last().Content, "Be strict.", "the gate")
	harness.Lacks(t, string(w.LastRequest().Body), "/etc/hosts")
	harness.Lacks(t, w.Read(".crucible/settings.json"), "make")

	term.Enter("/resume")
	term.Await("/etc/hosts is wrong", "just now")
	harness.Contains(t, term.Run("hosts"), ": 3 turns.")
	term.Enter("/settings")
	term.Answer("y\r")
	term.AwaitPrompt()
	harness.Contains(t, w.Read(w.Home+"/config.json"), `"autoApprove": false`)
	harness.Lacks(t, term.Text(), harness.Key)
}

func TestREPLRefusesWhatItsFlagsRuleOut(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Always(llmtest.Text("noted")))
	stored := w.Stream("-p", "an earlier session").Succeeded().Result().SessionID
	term := w.REPL("--no-session", "--inspect")
	term.Run("remember this")
	harness.Contains(t, term.Run("/resume"), "Error: no stored session")
	harness.Contains(t, term.Run("/resume "+stored), "Error: no stored session")
	harness.Contains(t, term.Run("/add-dir "+w.Tmp), "Error: ", "--inspect")
	term.Run("go on")
	harness.Contains(t, string(w.LastRequest().Body), "remember this")
}

func TestREPLCommandsDuringATurn(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(llmtest.Reply{Text: "so far", Hang: true}, llmtest.Text("afresh")))
	term := w.REPL()
	term.Enter("the old task")
	term.Await("so far")
	term.Send("/workflow\r")
	term.Await("No workflows")
	term.Send("/plan\r")
	term.Await("This runs when the turn ends.", "● working")
	harness.Lacks(t, term.Recent(), "[plan]")
	term.Send("/clear\r")
	term.Await("Cancelled.", "Conversation cleared.", "[plan]")
	term.AwaitPrompt()
	harness.Contains(t, term.Run("a new task"), "afresh")
	harness.Lacks(t, string(w.LastRequest().Body), "the old task")
}

func TestREPLServerPrompt(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	w.Config(w.MCPSettings())
	term := w.REPL()
	term.Await("is left out") // a late warning would pass for the next line's output
	harness.Contains(t, term.Run("/mcp__notes__review rounding"), "heard")
	harness.Contains(t, w.LastRequest().Last().Content, "rounding")
	harness.Lacks(t, w.LastRequest().Last().Content, "/mcp__")
	harness.Contains(t, term.Run("/mcp"), "notes: connected", "tool", "resource", "/mcp__notes__review")
}

func TestREPLRewind(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(llmtest.Text("one"), llmtest.Call("write_file", `{"path": "a", "content": "model"}`), llmtest.Text("two"), llmtest.Text("three")))
	term := w.REPL("--auto-approve")
	term.Run("first prompt")
	term.Run("second prompt")
	w.Write("a", "a person's change")
	term.Enter("/rewind")
	term.Await("› 2. second prompt")
	term.Send("\r")
	term.Answer("b\r")
	term.Await("Restore them anyway?")
	term.Answer("y\r")
	term.AwaitPrompt()
	if term.Run("third prompt"); w.Exists("a") {
		t.Error("the created file is still there")
	}
	harness.Contains(t, string(w.LastRequest().Body), "first prompt")
	harness.Lacks(t, string(w.LastRequest().Body), "second prompt")
}

func TestREPLPlanReview(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	w.Write(".crucible/plan.md", "# Plan\n1. Drop the table\n2. Test\n")
	term := w.REPL()
	for _, mode := range []string{"% · [plan] · yolo", "% · [auto] · yolo", "% · yolo"} {
		term.Send(harness.KeyShiftTab)
		term.Await(mode)
	}
	term.Run("/plan")
	term.Enter("/go")
	term.Await("line 1 of 3")
	term.Send("jjkcback it up\r")
	term.Await("└ back it up")
	term.Enter("and a sentence is no answer")
	term.Await("└ back it up and a sentence is no answer")
	term.Enter("s")
	term.Await("heard", "[plan]")
	term.AwaitPrompt()
	harness.Contains(t, w.LastRequest().Last().Content, "Drop the table", "back it up")
	harness.Lacks(t, strings.Join(w.LastRequest().Tools, " "), "bash")

	term.Enter("/go skip the docs")
	term.Await("a Enter approve")
	term.Enter("a")
	term.Await("heard")
	term.AwaitPrompt()
	harness.Contains(t, w.LastRequest().Last().Content, "skip the docs")
	harness.Contains(t, strings.Join(w.LastRequest().Tools, " "), "bash")
	harness.Lacks(t, term.Recent(), "[plan]")
}

func replWorkflow(prompts ...string) string {
	text := "name: test\nsteps:\n"
	for _, prompt := range prompts {
		kind, prompt, _ := strings.Cut(prompt, " ")
		text += fmt.Sprintf("  - type: %s\n    prompt: %q\n", kind, prompt)
	}
	return text
}

func TestREPLWorkflowOffersEachStep(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	w.Write(".crucible/workflows/default.yaml", replWorkflow("explore one", "general two", "general three"))
	term := w.REPL("--yolo", "--auto")
	if term.Await("--yolo wins", "Enter runs step 1/3", "yolo on"); len(w.Server.Requests()) > 0 {
		t.Error("a project's workflow started unnamed")
	}
	term.Run("/yolo")
	term.Run("/workflow default")
	harness.Lacks(t, strings.Join(w.LastRequest().Tools, " "), "bash", "write_file")
	term.Await("Enter runs step 2/3", "% · yolo off")
	term.Run("/skip")
	harness.Contains(t, term.Run(""), "no more steps")
	harness.Contains(t, term.Run("/workflow"), "default  project  3 steps", "2.  skipped", "3.  done")
	if got := w.Prompts(); !slices.Equal(got, []string{"one", "three"}) {
		t.Errorf("the model was asked %q", got)
	}
}

func TestREPLWorkflowStepRunsASkill(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Always(llmtest.Text("done")))
	w.Write(".crucible/skills/review.md", harness.SkillText("Reviews", "CHECKLIST"))
	w.Write(".crucible/workflows/w.yaml", harness.WorkflowOf("/mcp__gone__prompt", "/review the gate"))
	w.REPL("--yolo", "--workflow", "w").Await("Step 1 failed to start", "no more steps")
	if requests := w.Server.Requests(); len(requests) != 1 {
		t.Fatalf("the model was called %d times", len(requests))
	}
	harness.Contains(t, w.LastRequest().Last().Content, "CHECKLIST", "the gate")
}

func TestREPLYoloChainsUntilItMustWait(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, func(request llmtest.Request) llmtest.Reply {
		switch request.Last().Content {
		case "broken":
			return llmtest.Fail(400, "no")
		case "endless":
			return llmtest.Reply{Text: "going on", Hang: true}
		}
		return harness.Parrot(request)
	})
	w.Write(w.Home+"/workflows/default.yaml", replWorkflow(
		"general $ touch made", "general $ rm made", "general broken", "general which?", "general endless", "general last"))
	term := harness.StartOnTerminal(t, w.Command("--yolo", "--auto-approve", "--deny", "bash(rm:*)"), 80, 24)
	term.Await("Step 3 failed to start", "waits for your answer")
	term.AwaitPrompt()
	term.Enter("this one")
	term.Await("going on")
	term.Send(harness.KeyEsc)
	term.Await("Cancelled.", "Enter runs step 5/6", "yolo on")
	term.Run("a word")
	term.Send(harness.KeyShiftTab)
	term.Await("[auto] · yolo off")
	want := []string{"$ touch made", "$ rm made", "broken", "which?", "this one", "endless", "a word"}
	if got := w.Prompts(); !slices.Equal(got, want) || !w.Exists("made") {
		t.Errorf("the model was asked %q; the file exists: %v", got, w.Exists("made"))
	}
}
