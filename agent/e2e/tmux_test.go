//go:build interop && linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"crucible/llm/llmtest"
)

// tmuxStubborn ignores every signal that it can, as its child does, and writes down their ids and crucible's.
const tmuxStubborn = `trap '' INT TERM HUP; sleep 300 & echo $$ $! $PPID > pids; wait`

// tmuxOnce fails the test unless each text is in the pane exactly once.
func tmuxOnce(t *testing.T, p *pane, texts ...string) {
	t.Helper()
	all := p.text()
	for _, text := range texts {
		if n := strings.Count(all, text); n != 1 {
			t.Fatalf("%q is there %d times:\n%s", text, n, all)
		}
	}
}

func TestInteropTmuxFirstLogin(t *testing.T) {
	t.Parallel()
	server := llmtest.Start(replParrot)
	t.Cleanup(server.Close)
	server.SetCatalogue(llmtest.Catalogue{Models: []llmtest.Model{{ID: "big"}, {ID: "small"}}})
	w := newWorld(t, nil)
	p := w.tmux()
	p.await("Crucible 1.", "URL: http://localhost:4000")
	p.enter(server.URL)
	p.await("API key:")
	p.enter(testKey)
	p.await("Model:", "› big")
	p.press("Down", "Enter")
	p.awaitIdle("The model is now small.")
	p.enter("hello")
	p.awaitIdle("heard hello")
	p.press("C-d")
	p.await("crucible --continue", "shell$")

	if request := server.Requests()[0]; request.Model != "small" || request.Header.Get("Authorization") != "Bearer "+testKey {
		t.Errorf("the turn used the model %s and the headers %v", request.Model, request.Header)
	}
	contains(t, w.read(w.Home+"/config.json"), server.URL, testKey)
	lacks(t, p.text(), testKey, "●")
}

func TestInteropTmuxQuestionKeys(t *testing.T) {
	t.Parallel()
	for key, want := range map[string]struct {
		runs, asksAgain bool
		saves           string
	}{
		"y": {runs: true, asksAgain: true}, "s": {runs: true}, "n": {asksAgain: true}, "Escape": {asksAgain: true},
		"a": {runs: true, saves: "bash(git init:*)"}, "c": {runs: true, saves: "bash(git:*)"}, "d": {saves: `"deny"`},
	} {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, replParrot)
			p := w.tmux()
			p.awaitIdle()
			p.enter("$ git init -q first")
			p.await("▸ $ git init -q first", "Allow this command? [y/a/c/s/n/d]", "bash(git init:*)", "bash(git:*)")
			p.press(key)
			p.awaitIdle()
			lacks(t, p.text(), "Allow this command?")
			if w.exists("first") != want.runs || w.exists(".crucible/settings.json") != (want.saves != "") {
				t.Fatalf("want %+v; the pane shows\n%s", want, p.text())
			} else if want.saves != "" {
				contains(t, w.read(".crucible/settings.json"), want.saves)
			}

			if p.enter("$ git init -q second"); want.asksAgain {
				p.await("▸ $ git init -q second", "Allow this command?")
			} else if p.awaitIdle("▸ $ git init -q second"); w.exists("second") != want.runs {
				t.Errorf("the answer did not last; the pane shows\n%s", p.text())
			}
		})
	}
}

func TestInteropTmuxEscEndsAStubbornCommand(t *testing.T) {
	t.Parallel()
	w := newWorld(t, replParrot)
	p := w.tmux("--auto-approve")
	p.awaitIdle()
	p.enter("$ " + tmuxStubborn)
	pids := w.awaitPids("pids")
	p.await("● working", "↳ $ trap")
	p.press("Escape")
	p.awaitIdle("Cancelled.")
	eventually(t, "the command and its child to end", func() bool { return !slices.ContainsFunc(pids[:2], isAlive) })
	p.enter("still there")
	p.awaitIdle("heard still there")
}

func TestInteropTmuxResizes(t *testing.T) {
	t.Parallel()
	var lines []string
	for i := 1; i <= 200; i++ {
		lines = append(lines, fmt.Sprintf("line %03d %s end\n", i, strings.Repeat("x", i%100)))
	}
	p := newWorld(t, llmtest.Sequence(llmtest.Reply{Pieces: append(lines, "**Next:** ship it")})).tmux()
	p.awaitIdle()
	p.enter("count")
	p.awaitIdle("Next: ship it")
	once := append(slices.Clone(lines), "> count", "project ·", "●", "↳", "> k")
	for i, size := range [][2]int{{40, 24}, {120, 24}, {120, 10}, {120, 40}, {25, 12}, {80, 24}} {
		p.resize(size[0], size[1])
		p.write("k") // its echo shows that the block has been drawn for this size
		p.await("> "+strings.Repeat("k", i+1), "↳ ship it")
		p.awaitColumn(3 + i)
		tmuxOnce(t, p, once...)
	}
	p.press("C-l", "!")
	p.await("k!", "↳ ship it")
	tmuxOnce(t, p, once...)
}

func TestInteropTmuxWideCharactersInFiveColumns(t *testing.T) {
	t.Parallel()
	w := newWorld(t, replParrot)
	p := w.tmux()
	p.awaitIdle()
	p.write(strings.Repeat("世", 60))
	p.awaitColumn(2 + 2*22)
	p.press("BSpace")
	p.awaitColumn(2 + 2*21)

	p.resize(5, 24)
	p.resize(80, 24)
	p.write("!")
	p.awaitIdle("世!", "project")
	p.awaitColumn(2 + 2*21 + 1)
	if tmuxOnce(t, p, "●", "> 世", "--sandbox has"); strings.Count(p.text(), "世") != 59 {
		t.Errorf("a part of the draft is there twice:\n%s", p.text())
	}

	p.resize(5, 24)
	p.write("界")
	p.await("界", "● y…")
	p.awaitColumn(4)
	p.press("Enter")
	p.await("heard")
	if got := w.lastRequest().Last().Content; got != strings.Repeat("世", 59)+"!界" {
		t.Errorf("the model got %q", got)
	}
}

func TestInteropTmuxPaste(t *testing.T) {
	t.Parallel()
	w := newWorld(t, replParrot)
	pasted := strings.Repeat("y\n/exit\n\tindented\n!touch made\n", 125) + "the end"
	w.write("pasted", pasted)
	p := w.tmux()
	p.awaitIdle()
	p.do("load-buffer", w.path("pasted"))
	p.do("paste-buffer", "-p")
	if p.awaitIdle("the end"); len(w.Server.Requests()) > 0 {
		t.Fatal("the paste was sent before Enter")
	}
	p.press("Enter")
	p.awaitIdle("501 lines in all", "heard")
	if got := w.replPrompts(); !slices.Equal(got, []string{pasted}) || w.exists("made") {
		t.Errorf("the model was asked %q", got)
	}
}

func TestInteropTmuxSuspendAndResume(t *testing.T) {
	t.Parallel()
	w := newWorld(t, replParrot)
	p := w.tmux()
	p.awaitIdle()
	p.write("a draft")
	p.press("C-z")
	p.await("Stopped", "shell$")
	lacks(t, p.text(), "●")
	p.enter("fg")
	p.awaitIdle("Stopped", "> a draft")
	p.press("BTab") // it counts at once only in raw mode
	p.await("[plan]")
	p.enter(" goes on")
	p.awaitIdle("heard a draft goes on")
	tmuxOnce(t, p, "●", "> a draft")
	p.press("C-d")
	p.await("crucible --continue", "shell$")
	p.enter("stty -a")
	p.await("stty -a", " icanon ", " echo ")
}

func TestInteropTmuxPlanReview(t *testing.T) {
	t.Parallel()
	writePlan := func(plan string) llmtest.Reply {
		return llmtest.Call("write_file", fmt.Sprintf(`{"path": ".crucible/plan.md", "content": %q}`, plan))
	}
	w := newWorld(t, llmtest.Sequence(
		shell("touch early"), writePlan("# Plan\n1. Drop the table\n2. Test\n"), llmtest.Text("first draft"),
		writePlan("# Plan\n1. Back up\n2. Drop the table\n3. Test\n"), llmtest.Text("second draft"),
		shell("touch made"), llmtest.Text("carried out"),
	))
	p := w.tmux()
	p.awaitIdle()
	p.enter("/plan migrate the table")
	p.await("first draft", "● your turn", "[plan]")
	p.enter("/go")
	p.await("line 1 of 3")
	p.press("j", "j", "k", "c")
	p.await("Comment on line 2:")
	p.enter("keep a copy")
	p.await("Drop the table", "└ keep a copy")
	p.press("s")
	p.await("second draft", "● your turn", "[plan]")
	contains(t, w.replPrompts()[1], "Drop the table", "keep a copy")

	p.enter("/go skip the docs")
	p.await("line 1 of 4", "Back up")
	p.press("a")
	p.await("Plan approved.", "Allow this command? [")
	p.press("y")
	p.awaitIdle("carried out")
	contains(t, w.replPrompts()[2], "skip the docs")
	lacks(t, p.text(), "[plan]", "Plan review")
	if w.exists("early") || !w.exists("made") {
		t.Errorf("only the command after the approval may run; the pane shows\n%s", p.text())
	}
}

func TestInteropTmuxYolo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, llmtest.Sequence(
		shell("touch made"), llmtest.Call("ask_user", `{"question": "Which colour?"}`), llmtest.Text("And which size?"),
		llmtest.Text("noted"),
		shell("rm made"), llmtest.Text("it stays"),
		shell(tmuxStubborn),
	))
	w.write(w.Home+"/workflows/default.yaml", replWorkflow("general one", "general two", "general three", "general never"))
	p := w.tmux("--yolo", "--deny", "'bash(rm:*)'")
	p.await("step 1/4", "Which colour?", "answer>", "yolo on")
	p.enter("blue")
	p.awaitIdle("And which size?", "Yolo waits")
	p.enter("large")
	pids := w.awaitPids("pids")
	p.await("step 2/4", "▸ $ rm made", "bash(rm:*)", "step 3/4", "● working")
	p.press("Escape")
	p.await("Cancelled.", "Enter runs step 3/4", "● your turn", "yolo on")
	eventually(t, "the command and its child to end", func() bool { return !slices.ContainsFunc(pids[:2], isAlive) })
	if got := w.replPrompts(); !slices.Equal(got, []string{"one", "large", "two", "three"}) || !w.exists("made") {
		t.Errorf("the model was asked %q; the file exists: %v", got, w.exists("made"))
	}
}
