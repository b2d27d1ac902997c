//go:build interop && linux

package repl

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// tmuxStubborn ignores every signal that it can, as its child does, and writes down their ids and crucible's.
const tmuxStubborn = `trap '' INT TERM HUP; sleep 300 & echo $$ $! $PPID > pids; wait`

// tmuxOnce fails the test unless each text is in the pane exactly once.
func tmuxOnce(t *testing.T, p *harness.Pane, texts ...string) {
	t.Helper()
	all := p.Text()
	for _, text := range texts {
		if n := strings.Count(all, text); n != 1 {
			t.Fatalf("%q is there %d times:\n%s", text, n, all)
		}
	}
}

func TestInteropTmuxFirstLogin(t *testing.T) {
	t.Parallel()
	server := llmtest.Start(harness.Parrot)
	t.Cleanup(server.Close)
	server.SetCatalogue(llmtest.Catalogue{Models: []llmtest.Model{{ID: "big"}, {ID: "small"}}})
	w := harness.NewWorld(t, nil)
	p := w.Tmux()
	p.Await("Crucible 1.", "URL: http://localhost:4000")
	p.Enter(server.URL)
	p.Await("API key:")
	p.Enter(harness.Key)
	p.Await("Model:", "› big")
	p.Press("Down", "Enter")
	p.AwaitIdle("The model is now small.")
	p.Enter("hello")
	p.AwaitIdle("heard hello")
	p.Press("C-d")
	p.Await("crucible --continue", "shell$")

	if request := server.Requests()[0]; request.Model != "small" || request.Header.Get("Authorization") != "Bearer "+harness.Key {
		t.Errorf("the turn used the model %s and the headers %v", request.Model, request.Header)
	}
	harness.Contains(t, w.Read(w.Home+"/config.json"), server.URL, harness.Key)
	harness.Lacks(t, p.Text(), harness.Key, "●")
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
			w := harness.NewWorld(t, harness.Parrot)
			p := w.Tmux()
			p.AwaitIdle()
			p.Enter("$ git init -q first")
			p.Await("▸ $ git init -q first", "Allow this command? [y/", "bash(git init:*)", "bash(git:*)")
			if p.Press(key); key != "Escape" {
				p.Press("Enter")
			}
			if key == "s" {
				p.Await("Type all")
				p.Enter("all")
			}
			p.AwaitIdle(map[bool]string{true: "Cancelled.", false: "heard"}[key == "Escape"])
			harness.Lacks(t, p.Text(), "Allow this command?")
			if w.Exists("first") != want.runs || w.Exists(".crucible/settings.json") != (want.saves != "") {
				t.Fatalf("want %+v; the pane shows\n%s", want, p.Text())
			} else if want.saves != "" {
				harness.Contains(t, w.Read(".crucible/settings.json"), want.saves)
			}

			if p.Enter("$ git init -q second"); want.asksAgain {
				p.Await("▸ $ git init -q second", "Allow this command?")
			} else if p.AwaitIdle("▸ $ git init -q second"); w.Exists("second") != want.runs {
				t.Errorf("the answer did not last; the pane shows\n%s", p.Text())
			}
		})
	}
}

func TestInteropTmuxEscEndsAStubbornCommand(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	p := w.Tmux("--auto-approve")
	p.AwaitIdle()
	p.Enter("$ " + tmuxStubborn)
	pids := w.AwaitPids("pids")
	p.Await("● working", "↳ $ trap")
	p.Press("Escape")
	p.AwaitIdle("Cancelled.")
	harness.Eventually(t, "the command and its child to end", func() bool { return !slices.ContainsFunc(pids[:2], harness.IsAlive) })
	p.Enter("still there")
	p.AwaitIdle("heard still there")
}

func TestInteropTmuxResizes(t *testing.T) {
	t.Parallel()
	var lines []string
	for i := 1; i <= 200; i++ {
		lines = append(lines, fmt.Sprintf("line-%03d-%s-end\n", i, strings.Repeat("x", i%100)))
	}
	p := harness.NewWorld(t, llmtest.Sequence(llmtest.Reply{Pieces: append(lines, "**Next:** ship it")})).Tmux()
	p.AwaitIdle()
	p.Enter("count")
	p.AwaitIdle("Next: ship it")
	once := append(slices.Clone(lines), "> count", "project ·", "●", "↳", "> k")
	for i, size := range [][2]int{{40, 24}, {120, 24}, {120, 10}, {120, 40}, {25, 12}, {80, 24}} {
		p.Resize(size[0], size[1])
		p.Write("k") // its echo shows that the block has been drawn for this size
		p.Await("> "+strings.Repeat("k", i+1), "↳ ship it")
		p.AwaitColumn(3 + i)
		tmuxOnce(t, p, once...)
	}
	p.Press("C-l", "!")
	p.Await("k!", "↳ ship it")
	tmuxOnce(t, p, once...)
}

func TestInteropTmuxStormOfWidthsDuringAReply(t *testing.T) {
	t.Parallel()
	var words, pieces []string
	for i := range 3000 {
		words = append(words, fmt.Sprintf("w%04d", i))
		pieces = append(pieces, words[i]+map[bool]string{true: "\n", false: " "}[i%37 == 0 || i%50 == 0])
	}
	pieces[1500], pieces[2000] = words[1500]+"\n```\n", words[2000]+"\n```\n"
	p := harness.NewWorld(t, llmtest.Sequence(llmtest.Reply{Pieces: append(pieces, "\n**Next:** ship it"), Delay: time.Millisecond})).Tmux()
	p.AwaitIdle()
	p.Enter("count")
	random := rand.New(rand.NewPCG(1, 7))
	for !strings.Contains(p.Text(), "w27") {
		p.Do("resize-window", "-x", strconv.Itoa(30+random.IntN(100)), "-y", "24")
	}
	p.Resize(80, 24)
	p.AwaitIdle("Next: ship it")
	tmuxOnce(t, p, append(words, "●", "project ·")...)
}

func TestInteropTmuxWideCharactersInFiveColumns(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	p := w.Tmux()
	p.AwaitIdle()
	p.Write(strings.Repeat("世", 60))
	p.AwaitColumn(2 + 2*22)
	p.Press("BSpace")
	p.AwaitColumn(2 + 2*21)

	p.Resize(5, 24)
	p.Resize(80, 24)
	p.Write("!")
	p.AwaitIdle("世!", "project")
	p.AwaitColumn(2 + 2*21 + 1)
	if tmuxOnce(t, p, "●", "> 世", "/diff shows"); strings.Count(p.Text(), "世") != 59 {
		t.Errorf("a part of the draft is there twice:\n%s", p.Text())
	}

	p.Resize(5, 24)
	p.Write("界")
	p.Await("界", "● y…")
	p.AwaitColumn(4)
	p.Press("Enter")
	p.Await("heard")
	if got := w.LastRequest().Last().Content; got != strings.Repeat("世", 59)+"!界" {
		t.Errorf("the model got %q", got)
	}
}

func TestInteropTmuxPaste(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	pasted := strings.Repeat("y\n/exit\n\tindented\n!touch made\n", 125) + "the end"
	w.Write("pasted", pasted)
	p := w.Tmux()
	p.AwaitIdle()
	p.Do("load-buffer", w.Path("pasted"))
	p.Do("paste-buffer", "-p")
	if p.AwaitIdle("the end"); len(w.Server.Requests()) > 0 {
		t.Fatal("the paste was sent before Enter")
	}
	p.Press("Enter")
	p.AwaitIdle("501 lines in all", "heard")
	if got := w.Prompts(); !slices.Equal(got, []string{pasted}) || w.Exists("made") {
		t.Errorf("the model was asked %q", got)
	}
}

func TestInteropTmuxSuspendAndResume(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	p := w.Tmux()
	p.AwaitIdle()
	p.Write("a draft")
	p.Press("C-z")
	p.Await("Stopped", "shell$")
	harness.Lacks(t, p.Text(), "●")
	p.Enter("fg")
	p.AwaitIdle("Stopped", "> a draft")
	p.Press("BTab") // it counts at once only in raw mode
	p.Await("[plan]")
	p.Enter(" goes on")
	p.AwaitIdle("heard a draft goes on")
	tmuxOnce(t, p, "●", "> a draft")
	p.Press("C-d")
	p.Await("crucible --continue", "shell$")
	p.Enter("stty -a")
	p.Await("stty -a", " icanon ", " echo ")
}

func TestInteropTmuxPlanReview(t *testing.T) {
	t.Parallel()
	writePlan := func(plan string) llmtest.Reply {
		return llmtest.Call("write_file", fmt.Sprintf(`{"path": ".crucible/plan.md", "content": %q}`, plan))
	}
	w := harness.NewWorld(t, llmtest.Sequence(
		harness.Shell("touch early"), writePlan("# Plan\n1. Drop the table\n2. Test\n"), llmtest.Text("first draft"),
		writePlan("# Plan\n1. Back up\n2. Drop the table\n3. Test\n"), llmtest.Text("second draft"),
		harness.Shell("touch made"), llmtest.Text("carried out"),
	))
	p := w.Tmux()
	p.AwaitIdle()
	p.Enter("/plan migrate the table")
	p.Await("first draft", "● your turn", "[plan]")
	p.Enter("/go")
	p.Await("line 1 of 3")
	p.Press("j", "j", "k", "c")
	p.Await("Comment on line 2:")
	p.Enter("keep a copy")
	p.Await("Drop the table", "└ keep a copy")
	p.Enter("s")
	p.Await("second draft", "● your turn", "[plan]")
	harness.Contains(t, w.Prompts()[1], "Drop the table", "keep a copy")

	p.Enter("/go skip the docs")
	p.Await("line 1 of 4", "Back up")
	p.Enter("a")
	p.Await("Plan approved.", "Allow this command? [")
	p.Enter("y")
	p.AwaitIdle("carried out")
	harness.Contains(t, w.Prompts()[2], "skip the docs")
	harness.Lacks(t, p.Text(), "[plan]", "Plan review")
	if w.Exists("early") || !w.Exists("made") {
		t.Errorf("only the command after the approval may run; the pane shows\n%s", p.Text())
	}
}

func TestInteropTmuxYolo(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(
		harness.Shell("touch made"), llmtest.Call("ask_user", `{"question": "Which colour?"}`), llmtest.Text("And which size?"),
		llmtest.Text("noted"),
		harness.Shell("rm made"), llmtest.Text("it stays"),
		harness.Shell(tmuxStubborn),
	))
	w.Write(w.Home+"/workflows/default.yaml", replWorkflow("general one", "general two", "general three", "general never"))
	p := w.Tmux("--yolo", "--deny", "'bash(rm:*)'")
	p.Await("step 1/4", "Which colour?", "answer>", "yolo on")
	p.Enter("blue")
	p.AwaitIdle("And which size?", "Yolo waits")
	p.Enter("large")
	pids := w.AwaitPids("pids")
	p.Await("step 2/4", "▸ $ rm made", "bash(rm:*)", "step 3/4", "● working")
	p.Press("Escape")
	p.Await("Cancelled.", "Enter runs step 3/4", "● your turn", "yolo on")
	harness.Eventually(t, "the command and its child to end", func() bool { return !slices.ContainsFunc(pids[:2], harness.IsAlive) })
	if got := w.Prompts(); !slices.Equal(got, []string{"one", "large", "two", "three"}) || !w.Exists("made") {
		t.Errorf("the model was asked %q; the file exists: %v", got, w.Exists("made"))
	}
}

func TestInteropLongTurnRingsTheBell(t *testing.T) {
	t.Parallel()
	term := harness.NewWorld(t, harness.Parrot).REPL("--auto-approve")
	for _, turn := range []struct {
		seconds string
		bells   int
	}{{"0", 0}, {"10.1", 1}} {
		if term.Run("$ sleep " + turn.seconds); bells(term) != turn.bells {
			t.Errorf("%d bells after a turn of %s s", bells(term), turn.seconds)
		}
	}
}
