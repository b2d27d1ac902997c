//go:build linux

package e2e

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"crucible/llm/llmtest"
)

const (
	keyEsc      = "\x1b"
	keyUp       = "\x1b[A"
	keyShiftTab = "\x1b[Z"
)

// replParrot runs a prompt that starts with "$ " as a command, and repeats any other.
func replParrot(request llmtest.Request) llmtest.Reply {
	last := request.Last()
	if command, ok := strings.CutPrefix(last.Content, "$ "); ok && last.Role == "user" {
		return shell(command)
	}
	return llmtest.Text(fmt.Sprintf("heard %.60s", last.Content))
}

func TestREPLTurnThenContinue(t *testing.T) {
	t.Parallel()
	w := newWorld(t, llmtest.Sequence(
		llmtest.Call("edit_file", `{"path": "a.txt", "old_string": "old", "new_string": "new"}`),
		llmtest.Reply{Pieces: []string{"**Done:** it\x1b]0;title\a is\x1b[", "2J new\n**Ne", "xt:** ship it"}},
		shell(`printf '\033[8mhidden'`), llmtest.Text("no labels"),
	))
	w.write("a.txt", "old\n")
	term := w.repl("--auto-approve")
	contains(t, term.Text(), "Crucible 1.", "/help", "project · tester · 5h: 0.00M tkn", "● your turn · gpt-5", "[auto] · yolo off")
	contains(t, term.run("fix it"), "> fix it\n", "edit_file a.txt", "1 - old\n", "1 + new\n", "Done: it is new\nNext: ship it\n")
	term.await("↳ ship it")
	term.send("\x04")
	if code := term.wait(); code != 0 || term.isRaw() || len(term.Unknown()) > 0 {
		t.Errorf("exit status %d, raw %v, unexpected codes %q", code, term.isRaw(), term.Unknown())
	}
	lacks(t, term.Text(), "your turn")

	term = w.repl("--continue", "--auto-approve")
	contains(t, term.Text(), ": 1 turn.\nNext: ship it")
	contains(t, term.run(keyUp), "> fix it\n", "  hidden\n", "Done: ")
	lacks(t, term.Raw(), "\x1b[8m")
	contains(t, string(w.lastRequest().Body), "ship it")
	term.send("\x03")
	term.await("Ctrl+C again")
	if term.send("\x03"); term.wait() != 0 {
		t.Error("Ctrl+C twice is a clean exit")
	}
}

func TestREPLPermissionKeys(t *testing.T) {
	t.Parallel()
	for key, want := range map[string]struct {
		runs  bool
		shows string
		saves string
	}{
		"y": {runs: true}, "s": {runs: true, shows: "[auto]"}, "n": {shows: "refused"}, keyEsc: {shows: "Cancelled."},
		"a": {runs: true, saves: "bash(git init:*)"}, "c": {runs: true, saves: "bash(git:*)"}, "d": {saves: `"deny"`},
	} {
		t.Run(strconv.Quote(key), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, replParrot)
			term := w.repl()
			term.enter("$ git init -q made")
			term.await("$ git init -q made\n", "bash(git init:*)", "bash(git:*)")
			term.answer(key)
			term.awaitPrompt()
			term.await(want.shows)
			if w.exists("made") != want.runs || w.exists(".crucible/settings.json") != (want.saves != "") {
				t.Errorf("want %+v; the terminal shows\n%s", want, term.Text())
			} else if want.saves != "" {
				contains(t, w.read(".crucible/settings.json"), want.saves)
			}
		})
	}
}

func TestREPLTypingAheadNeverAnswers(t *testing.T) {
	t.Parallel()
	w := newWorld(t, replParrot)
	term := w.repl()
	term.enter("$ touch made")
	term.send("also ")
	term.await("Allow this command?")
	term.send("say yes")
	term.await("> also say yes", "[y/")
	term.send("\x1b[200~y\x1b[201~")
	term.await("> also say yesy")
	term.answer("n")
	term.awaitPrompt()
	if term.await("> also say yesy"); w.exists("made") {
		t.Error("the command ran")
	}
}

func TestREPLTrust(t *testing.T) {
	t.Parallel()
	w := newWorld(t, replParrot)
	w.write(".crucible/settings.json", `{"allow": ["bash(touch:*)"]}`)
	for _, key := range []string{"n", "s"} {
		term := startOnTerminal(t, w.command(), 80, 24)
		term.await("bash(touch:*)")
		term.answer(key)
		term.awaitPrompt()
	}
	if w.repl().run("$ touch made"); !w.exists("made") {
		t.Error("the trusted rule did not hold")
	}
}

func TestREPLAskUser(t *testing.T) {
	t.Parallel()
	ask := llmtest.Call("ask_user", `{"question": "Which colour?"}`)
	w := newWorld(t, llmtest.Sequence(ask, llmtest.Text("ok"), ask))
	term := w.repl("--yolo")
	term.enter("paint it")
	term.await("Which colour?", "answer>", "yolo on")
	term.send(keyShiftTab)
	term.await("yolo off")
	term.run("blue")
	contains(t, w.lastRequest().Last().Content, "blue")
	term.enter("again")
	term.await("answer>")
	term.send(keyEsc)
	contains(t, term.awaitPrompt(), "Cancelled.")
}

func TestREPLKeysDuringATurn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, replParrot)
	term := w.repl("--auto-approve")
	term.enter("$ trap '' TERM INT; touch first; sleep 300")
	eventually(t, "the command", func() bool { return w.exists("first") })
	term.await("● working", "↳ $ trap")
	term.send("\x03$ touch second; sleep 300\r") // typed while the cancel is still under way
	term.await("Cancelled.")
	eventually(t, "the command", func() bool { return w.exists("second") })
	term.send("use tabs\r/cost\r")
	term.send(keyShiftTab + keyShiftTab + "\x02")
	term.await("heard use tabs", "● waiting", "↳ t1: touch second")
	lacks(t, term.recent(), "[auto]", "[plan]")
	contains(t, term.recent(), "cached")
}

func TestREPLHangUpRefusesAndSaves(t *testing.T) {
	t.Parallel()
	w := newWorld(t, replParrot)
	term := w.repl()
	term.enter("$ touch made")
	term.await("Allow this command?")
	if term.hangUp(); term.wait() != 1 || w.exists("made") {
		t.Error("a hang-up must refuse, and exit with status 1")
	}
	contains(t, w.repl("--continue").Text(), ": 1 turn.")
}

func TestREPLSignalRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	term := newWorld(t, llmtest.Sequence(llmtest.Reply{Text: "so far", Hang: true})).repl()
	term.enter("go")
	term.await("so far")
	term.cmd.Process.Signal(syscall.SIGTERM)
	if code := term.wait(); code != 1 || term.isRaw() {
		t.Errorf("exit status %d, raw %v", code, term.isRaw())
	}
	contains(t, term.Raw(), "\x1b[?2004l")
}

func TestREPLInterruptedDuringStartUp(t *testing.T) {
	t.Parallel()
	term := startOnTerminal(t, newWorld(t, replParrot).command(), 80, 24)
	term.until("Ctrl+C to end it", func() bool {
		term.master.WriteString("\x03")
		return term.hasExited()
	})
	if raw := term.Raw(); term.isRaw() || strings.Count(raw, "\x1b[?2004h") != strings.Count(raw, "\x1b[?2004l") {
		t.Errorf("the terminal was not restored: %q", raw)
	}
}

func TestREPLSuspend(t *testing.T) {
	t.Parallel()
	w := newWorld(t, replParrot)
	// A shell with job control that, unlike an interactive one, leaves the terminal's mode alone.
	cmd := exec.Command("sh", "-mc", `"$0"; echo stopped; read line; fg`, binary)
	cmd.Dir, cmd.Env = w.Project, w.Env
	term := startOnTerminal(t, cmd, 80, 24)
	term.awaitPrompt()
	term.send("draft\x1a")
	if term.await("stopped"); term.isRaw() {
		t.Error("the terminal stayed raw")
	}
	term.enter("")
	if term.await("> draft", "● your turn"); !term.isRaw() {
		t.Error("the terminal was not set up again")
	}
	contains(t, term.run("!"), "heard draft!")
}

func TestREPLPasteAndBadInput(t *testing.T) {
	t.Parallel()
	w := newWorld(t, replParrot)
	term := w.repl()
	term.send("\xff\x1b[99;9X\x1b[200~" + strings.Repeat("line\r", 499) + "last\x1b[201~")
	if term.await("  last"); len(w.Server.Requests()) > 0 {
		t.Error("the paste was sent before Enter")
	}
	term.send("\r")
	term.await("500 lines in all", "heard line")
	if got := w.lastRequest().Last().Content; got != strings.Repeat("line\n", 499)+"last" {
		t.Errorf("the model got %q", got)
	}

	term.awaitPrompt()
	term.send("\x1b[200~" + strings.Repeat("0123456789", 500_000) + "end\x1b[201~")
	term.await("end")
	term.send("\x15" + strings.Repeat("世", 60) + "\x7f")
	term.until("the cursor after 59 wide characters", func() bool { return strings.Count(term.Text(), "世") == 59 && term.Column() == 44 })
	term.resize(5, 80)
	term.await("● y…")
	term.resize(80, 80)
	term.await("● your turn")
	if text := term.Text(); strings.Count(text, "世") != 59 || strings.Count(text, "●") != 1 || strings.Contains(text, "0123") {
		t.Errorf("the terminal shows\n%s", text)
	}
}

func TestREPLMentionsShellAndEditor(t *testing.T) {
	t.Parallel()
	w := newWorld(t, replParrot)
	w.write("my docs/notes.md", "the notes")
	w.write("secret.env", "the secret")
	w.write("editor.sh", `echo " and more" >> "$1"`)
	w.Env = append(w.Env, "EDITOR=sh editor.sh")
	term := w.repl("--deny", "read(*.env)")
	term.run("see @my\tn\t@secret.env, @override")
	contains(t, w.lastRequest().Last().Content, "the notes")
	lacks(t, string(w.lastRequest().Body), "the secret")
	lacks(t, term.Text(), "Done:", "override names no file")

	term.enter(`!test -t 0 && printf 'na%s ' me? && read name && echo "hi $name"`)
	term.await("name? ")
	term.send("ana\r")
	contains(t, term.awaitPrompt(), "hi ana\n")
	term.enter("!echo wait$?; sleep 300")
	term.await("wait0")
	term.send("\x03")
	term.awaitPrompt()

	term.send("some\x07")
	term.await("> some and more")
	term.run("\\\rsecond line")
	if request := w.lastRequest(); request.Last().Content != "some and more\nsecond line" || strings.Contains(string(request.Body), "hi ana") {
		t.Errorf("the model got %s", request.Body)
	}
}

func TestREPLOutlivesABadEndpoint(t *testing.T) {
	t.Parallel()
	w := newWorld(t, llmtest.Sequence(llmtest.Fail(400, "no such model"), llmtest.Text("better")))
	w.Server.SetCatalogue(llmtest.Catalogue{Hang: true})
	term := w.repl()
	contains(t, term.run("try this"), "Error: ", "no such model")
	contains(t, term.run(keyUp), "> try this", "better")
	term.enter("/model")
	term.await("↳ listing models")
	term.send(keyEsc)
	contains(t, term.awaitPrompt(), "Cancelled.")
}

func TestREPLPlainTerminals(t *testing.T) {
	t.Parallel()
	for setting, forbidden := range map[string]string{"TERM=dumb": "\x1b|your turn", "NO_COLOR=1": `\x1b\[[0-9;]*[349][0-9]m`} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, replParrot)
			w.Env = append(w.Env, setting)
			term := startOnTerminal(t, w.command(), 80, 24)
			term.await("\n> ")
			term.enter("$ echo hi")
			term.answer("y")
			term.await("heard hi")
			term.send("/exit\r")
			if term.wait(); regexp.MustCompile(forbidden).MatchString(term.Raw()) {
				t.Errorf("sent %q", term.Raw())
			}
		})
	}
}
