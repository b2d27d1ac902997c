//go:build linux

package repl

import (
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func TestREPLTurnThenContinue(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(
		llmtest.Call("edit_file", `{"path": "a.txt", "old_string": "old", "new_string": "new"}`),
		llmtest.Reply{Pieces: []string{"**Done:** it\x1b]0;title\a is\x1b[", "2J new\n**Ne", "xt:** ship it"}},
		harness.Shell(`printf '\033[8mhidden'`), llmtest.Text("no labels"),
	))
	w.Write("a.txt", "old\n")
	term := w.REPL("--auto-approve")
	harness.Contains(t, term.Text(), "Crucible 1.", "/help", "project · tester · 5h: 0.00M tkn", "● your turn · gpt-5", "[auto] · yolo off")
	harness.Contains(t, term.Run("fix it"), "> fix it\n", "edit_file a.txt", "1 - old\n", "1 + new\n", "Done: it is new\nNext: ship it\n")
	term.Await("↳ ship it")
	term.Send("\x04")
	if code := term.Wait(); code != 0 || term.IsRaw() || len(term.Unknown()) > 0 {
		t.Errorf("exit status %d, raw %v, unexpected codes %q", code, term.IsRaw(), term.Unknown())
	}
	harness.Lacks(t, term.Text(), "your turn")

	term = w.REPL("--continue", "--auto-approve")
	harness.Contains(t, term.Text(), ": 1 turn.\n\n> fix it\n\nDone: it is new\nNext: ship it\n")
	harness.Contains(t, term.Run(harness.KeyUp), "> fix it\n", "  hidden\n", "Done: ")
	harness.Lacks(t, term.Raw(), "\x1b[8m")
	harness.Contains(t, string(w.LastRequest().Body), "ship it")
	term.Send("\x03")
	term.Await("Ctrl+C again")
	if term.Send("\x03"); term.Wait() != 0 {
		t.Error("Ctrl+C twice is a clean exit")
	}
}

func TestREPLAskUser(t *testing.T) {
	t.Parallel()
	ask := llmtest.Call("ask_user", `{"question": "Which colour?"}`)
	w := harness.NewWorld(t, llmtest.Sequence(ask, llmtest.Text("ok"), ask))
	term := w.REPL("--yolo")
	term.Enter("paint it")
	term.Await("Which colour?", "answer>", "yolo on")
	term.Send(harness.KeyShiftTab)
	term.Await("yolo off")
	term.Run("blue")
	harness.Contains(t, w.LastRequest().Last().Content, "blue")
	term.Enter("again")
	term.Await("answer>")
	term.Send(harness.KeyEsc)
	harness.Contains(t, term.AwaitPrompt(), "Cancelled.")
}

func TestREPLKeysDuringATurn(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	term := w.REPL("--auto-approve")
	term.Enter("$ trap '' TERM INT; touch first; sleep 300")
	harness.Eventually(t, "the command", func() bool { return w.Exists("first") })
	term.Await("● working", "↳ $ trap")
	term.Send("\x03$ touch second; sleep 300\r") // typed while the cancel is still under way
	term.Await("Cancelled.")
	harness.Eventually(t, "the command", func() bool { return w.Exists("second") })
	term.Send("use tabs\r")
	term.Await("at its next step")
	term.Send("/cost\r")
	term.Send(harness.KeyShiftTab + harness.KeyShiftTab + "\x02")
	term.Await("heard use tabs", "● waiting", "↳ t1: touch second")
	harness.Lacks(t, term.Recent(), "[auto]", "[plan]")
	harness.Contains(t, term.Recent(), "cached")
}

func TestREPLHangUpRefusesAndSaves(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	term := w.REPL()
	term.Enter("$ touch made")
	term.Await("Allow this command?")
	if term.HangUp(); term.Wait() != 1 || w.Exists("made") {
		t.Error("a hang-up must refuse, and exit with status 1")
	}
	harness.Contains(t, w.REPL("--continue").Text(), ": 1 turn.", "$ touch made\n  not run")
}

func TestREPLSignalRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	term := harness.NewWorld(t, llmtest.Sequence(llmtest.Reply{Text: "so far", Hang: true})).REPL()
	term.Enter("go")
	term.Await("so far")
	term.Cmd.Process.Signal(syscall.SIGTERM)
	if code := term.Wait(); code != 1 || term.IsRaw() {
		t.Errorf("exit status %d, raw %v", code, term.IsRaw())
	}
	harness.Contains(t, term.Raw(), "\x1b[?2004l")
}

func TestREPLInterruptedDuringStartUp(t *testing.T) {
	t.Parallel()
	term := harness.StartOnTerminal(t, harness.NewWorld(t, harness.Parrot).Command(), 80, 24)
	term.Until("Ctrl+C to end it", func() bool {
		term.Master.WriteString("\x03")
		return term.HasExited()
	})
	if raw := term.Raw(); term.IsRaw() || strings.Count(raw, "\x1b[?2004h") != strings.Count(raw, "\x1b[?2004l") {
		t.Errorf("the terminal was not restored: %q", raw)
	}
}

func TestREPLSuspend(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	// A shell with job control that, unlike an interactive one, leaves the terminal's mode alone.
	cmd := exec.Command("sh", "-mc", `"$0"; echo stopped; read line; fg`, w.Binary)
	cmd.Dir, cmd.Env = w.Project, w.Env
	term := harness.StartOnTerminal(t, cmd, 80, 24)
	term.AwaitPrompt()
	term.Send("draft\x1a")
	if term.Await("stopped"); term.IsRaw() {
		t.Error("the terminal stayed raw")
	}
	term.Enter("")
	if term.Await("> draft", "● your turn"); !term.IsRaw() {
		t.Error("the terminal was not set up again")
	}
	harness.Contains(t, term.Run("!"), "heard draft!")
}

func TestREPLPasteAndBadInput(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	term := w.REPL()
	term.Send("\xff\x1b[99;9X\x1b[200~" + strings.Repeat("line\r", 499) + "last\x1b[201~")
	if term.Await("  last"); len(w.Server.Requests()) > 0 {
		t.Error("the paste was sent before Enter")
	}
	term.Send("\r")
	term.Await("500 lines in all", "heard line")
	if got := w.LastRequest().Last().Content; got != strings.Repeat("line\n", 499)+"last" {
		t.Errorf("the model got %q", got)
	}

	term.AwaitPrompt()
	term.Send("\x1b[200~" + strings.Repeat("0123456789", 500_000) + "end\x1b[201~")
	term.Await("end")
	term.Send("\x15" + strings.Repeat("世", 60) + "\x7f")
	term.Until("the cursor after 59 wide characters", func() bool { return strings.Count(term.Text(), "世") == 59 && term.Column() == 44 })
	term.Resize(5, 80)
	term.Await("● y…")
	term.Resize(80, 80)
	term.Await("● your turn")
	if text := term.Text(); strings.Count(text, "世") != 59 || strings.Count(text, "●") != 1 || strings.Contains(text, "0123") {
		t.Errorf("the terminal shows\n%s", text)
	}
}

func TestREPLMentionsShellAndEditor(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	w.Write("my docs/notes.md", "the notes")
	w.Write("secret.env", "the secret")
	w.Write("editor.sh", `echo " and more" >> "$1"`)
	w.Env = append(w.Env, "EDITOR=sh editor.sh")
	term := w.REPL("--deny", "read(*.env)")
	term.Run("see @my\tn\t@secret.env, @override")
	harness.Contains(t, w.LastRequest().Last().Content, "the notes")
	harness.Lacks(t, string(w.LastRequest().Body), "the secret")
	harness.Lacks(t, term.Text(), "Done:", "override names no file")

	term.Enter(`!test -t 0 && printf 'na%s ' me? && read name && echo "hi $name"`)
	term.Await("name? ")
	term.Send("ana\r")
	harness.Contains(t, term.AwaitPrompt(), "hi ana\n")
	term.Enter("!echo wait$?; sleep 300")
	term.Await("wait0")
	term.Send("\x03")
	term.AwaitPrompt()

	term.Send("some\x07")
	term.Await("> some and more")
	term.Send("\\\r")
	term.Await("> some and more\n  \n")
	term.Run("second line")
	if request := w.LastRequest(); request.Last().Content != "some and more\nsecond line" || strings.Contains(string(request.Body), "hi ana") {
		t.Errorf("the model got %s", request.Body)
	}
}

func TestREPLOutlivesABadEndpoint(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(llmtest.Fail(400, "no such model"), llmtest.Text("better")))
	w.Server.SetCatalogue(llmtest.Catalogue{Hang: true})
	term := w.REPL()
	harness.Contains(t, term.Run("try this"), "Error: ", "no such model")
	harness.Contains(t, term.Run(harness.KeyUp), "> try this", "better")
	term.Enter("/model")
	term.Await("↳ listing models")
	term.Send(harness.KeyEsc)
	harness.Contains(t, term.AwaitPrompt(), "Cancelled.")
}

func TestREPLPlainTerminals(t *testing.T) {
	t.Parallel()
	for setting, forbidden := range map[string]string{"TERM=dumb": "\x1b|your turn", "NO_COLOR=1": `\x1b\[[0-9;]*[349][0-9]m`} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			w := harness.NewWorld(t, harness.Parrot)
			w.Env = append(w.Env, setting)
			term := harness.StartOnTerminal(t, w.Command(), 80, 24)
			term.Await("\n> ")
			term.Enter("$ echo hi")
			term.Answer("y\r")
			term.Await("heard hi")
			term.Send("/exit\r")
			if term.Wait(); regexp.MustCompile(forbidden).MatchString(term.Raw()) {
				t.Errorf("sent %q", term.Raw())
			}
		})
	}
}
