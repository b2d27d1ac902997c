//go:build linux

package repl

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func TestREPLPermissionAnswers(t *testing.T) {
	t.Parallel()
	for typed, want := range map[string]struct {
		runs         bool
		shows, saves string
	}{
		"y\r": {runs: true}, "Sim\r": {runs: true}, "não\r": {shows: "refuse"}, harness.KeyEsc: {shows: "Cancelled."},
		"a\r": {runs: true, saves: "bash(git init:*)"}, "c\r": {runs: true, saves: "bash(git:*)"}, "d\r": {saves: `"deny"`},
		"don't\r": {shows: "> don't"},
	} {
		t.Run(strconv.Quote(typed), func(t *testing.T) {
			t.Parallel()
			w := harness.NewWorld(t, harness.Parrot)
			term := w.REPL()
			term.Enter("$ git init -q made")
			term.Await("$ git init -q made\n", "bash(git init:*)", "bash(git:*)", "● your turn", "↳ waiting for your answer")
			term.Answer(typed)
			term.AwaitPrompt()
			term.Await(want.shows)
			if w.Exists("made") != want.runs || w.Exists(".crucible/settings.json") != (want.saves != "") {
				t.Errorf("want %+v; the terminal shows\n%s", want, term.Text())
			} else if want.saves != "" {
				harness.Contains(t, w.Read(".crucible/settings.json"), want.saves)
			}
		})
	}
}

func TestREPLEverythingNeedsTheWordAll(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	term := w.REPL()
	term.Enter("$ touch made")
	term.Answer("s\r")
	term.Await("every command", "Type all to agree: ")
	term.Enter("yes")
	term.Await("agree: yes", "Allow this command? [")
	if w.Exists("made") {
		t.Fatal("s and yes ran the command")
	}
	term.Enter("s")
	term.Await("Type all to agree: ")
	term.Run("tudo")
	if term.Await("[auto]"); !w.Exists("made") {
		t.Error("s and tudo did not run the command")
	}
}

func TestREPLTypingAheadNeverAnswers(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	term := w.REPL()
	term.Send("\x05$ touch made\ralso is it read") // Ctrl+E tells these keys from a paste
	term.Answer("y\r")
	term.Await("end of your draft", "> also is it read")
	term.Answer("\x1b[200~y\r\x1b[201~")
	term.Send("\x15\x15n\r")
	term.AwaitPrompt()
	if term.Await("> also is it read"); w.Exists("made") {
		t.Error("the command ran")
	}
}

func TestREPLTrust(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	w.Write(".crucible/settings.json", `{"allow": ["bash(touch:*)"]}`)
	for _, typed := range []string{"you must be joking\r", "s\r", "sim\r"} {
		term := harness.StartOnTerminal(t, w.Command(), 80, 24)
		term.Await("bash(touch:*)")
		term.Answer(typed)
		term.AwaitPrompt()
	}
	if w.REPL().Run("$ touch made"); !w.Exists("made") {
		t.Error("the trusted rule did not hold")
	}
}

func TestREPLQuestionShowsAPageOfAChange(t *testing.T) {
	t.Parallel()
	var old strings.Builder
	for i := range 300 {
		fmt.Fprintf(&old, "server %d listens on 8080\n", i)
	}
	w := harness.NewWorld(t, llmtest.Sequence(
		harness.CallWith("edit_file", "path", "a.conf", "old_string", "8080", "new_string", "8443", "replace_all", true), llmtest.Text("changed")))
	w.Write("a.conf", old.String())
	term := w.REPL()
	term.Enter("move the port")
	term.Await("- server 0 listens on 8080", "m  show more")
	harness.Lacks(t, term.Text(), "server 100 ")
	harness.Contains(t, term.Raw(), "\x1b[7m8080")
	term.Answer("m\r")
	term.Await("+ server 299 listens on 8443")
	term.Answer("y\r")
	harness.Contains(t, term.AwaitPrompt(), "changed, +300 -300")
}

func TestREPLLeavingWithATaskAsks(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(harness.CallWith("bash", "command", "sleep 300", "background", true), llmtest.Text("started")))
	term := w.REPL("--auto-approve")
	term.Run("start it")
	term.Send("\x04")
	term.Await("Leaving ends", "t1: sleep 300")
	term.Answer("you wait\r")
	term.Await("The tasks go on")
	term.Enter("/exit")
	if term.Answer("y\r"); term.Wait() != 0 {
		t.Error("leaving is a clean exit")
	}
}

func TestREPLOtherTextRefusesAndTellsTheModelWhy(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	w.Write("data/a", "kept")
	term := w.REPL()
	term.Enter("$ rm -r data")
	term.Answer("stop, wrong\r")
	harness.Contains(t, term.AwaitPrompt(), "heard")
	harness.Contains(t, w.LastRequest().Last().Content, "stop, wrong")
	if harness.Lacks(t, term.Recent(), "[auto]"); !w.Exists("data/a") {
		t.Error("the command ran")
	}
}

func TestREPLEditedCommandPassesTheGateAgain(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	w.Write("kept", "")
	term := w.REPL("--deny", "bash(rm:*)")
	for _, added := range []string{"-too", "; rm kept"} {
		term.Enter("$ touch made")
		term.Answer("e\r")
		term.Await("\n$ touch made\n")
		if term.Send(added + "\r"); added == "-too" {
			term.Await("▸ $ touch made-too")
			term.Answer("y\r")
		}
		term.AwaitPrompt()
	}
	harness.Contains(t, harness.Conversation(w.LastRequest()), "touch made-too", "bash(rm:*)")
	if w.Exists("made") || !w.Exists("made-too") || !w.Exists("kept") {
		t.Errorf("the terminal shows\n%s", term.Text())
	}
}

func TestREPLCommandOnTheTerminalKeepsWhatIsTyped(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	term := w.REPL()
	term.Enter(`$ stty -echo; printf 'pass%s: ' word > /dev/tty; read -r p < /dev/tty; stty echo; read -r name; echo "got ${#p} and ${#name}"; exit 5`)
	term.Answer("t\r")
	term.Await("password: ")
	term.Send("hunter2\rana-maria\rleftover-line\rleftover-rest")
	harness.Contains(t, term.AwaitPrompt(), "got 7 and 9\n", "[exit status 5")
	harness.Contains(t, w.LastRequest().Last().Content, "got 7 and 9", "exit status 5")
	harness.Lacks(t, string(w.LastRequest().Body)+w.Read(w.SessionFile()), "hunter2", "ana-maria", "leftover")
	harness.Lacks(t, term.Text(), "> leftover")
}

func TestREPLOffersTheTerminalForAWriteThatLacksRights(t *testing.T) {
	t.Parallel()
	if os.Geteuid() == 0 {
		t.Skip("root lacks no rights")
	}
	w := harness.NewWorld(t, harness.CallsInOrder(`write_file {"path": "locked/a.conf", "content": "new"}`))
	w.Sh(`mkdir locked bin; chmod 555 locked; printf '#!/bin/sh\n[ -w locked ] || { printf "pass%%s: " word; read p; }; chmod 755 locked; exec "$@"' > bin/sudo; chmod +x bin/sudo`)
	w.Env = append(w.Env, "PATH="+w.Path("bin")+":"+os.Getenv("PATH"))
	term := w.REPL("--auto-approve")
	term.Enter("write it")
	term.Await("▸ $ sudo ")
	term.Answer("t\r")
	term.Await("password: ")
	term.Send("hunter2\r")
	if term.AwaitPrompt(); w.Read("locked/a.conf") != "new" {
		t.Errorf("the terminal shows\n%s", term.Text())
	}
}
