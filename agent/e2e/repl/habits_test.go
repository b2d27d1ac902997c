//go:build linux

package repl

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func TestREPLListsCommandsAsOneTypes(t *testing.T) {
	t.Parallel()
	term := harness.NewWorld(t, harness.Parrot).REPL()
	listed := func(want, unwanted string) {
		t.Helper()
		term.Until(want+" without "+unwanted, func() bool {
			_, below := term.AroundCursor()
			return strings.Contains(below, want) && !strings.Contains(below, unwanted)
		})
	}
	term.Send("/")
	listed("/exit", "leave")
	term.Send("re")
	listed("take files or conversation back", "/exit")
	term.Send("wnid")
	listed("/rewind", "/resume")
	term.Send(" ")
	listed("> /rewnid", "/rewind")
}

func TestREPLAltKeysNeverCancel(t *testing.T) {
	t.Parallel()
	goOn := make(chan struct{})
	term := harness.NewWorld(t, llmtest.Sequence(llmtest.Reply{Text: "so far", Wait: goOn})).REPL()
	term.Enter("go")
	term.Await("so far")
	for _, read := range []string{"\x1bx\x1b.\x1b\x1b[A\x1b[99;9X\x1b", "q\x1b[", "15~\x15kept"} {
		term.Send(read)
		time.Sleep(80 * time.Millisecond) // a slow link
	}
	term.Await("> kept")
	close(goOn)
	harness.Lacks(t, term.AwaitPrompt(), "Cancelled")
}

func TestREPLTakesLinesThatComeAtOnceAsOnePaste(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	term := w.REPL()
	term.Send("look at this\r!touch made\r")
	term.Await("> look at this\n  !touch made\n")
	term.Run("")
	if got := w.Prompts(); !slices.Equal(got, []string{"look at this\n!touch made"}) || w.Exists("made") {
		t.Errorf("the model was asked %q", got)
	}
}

func TestREPLWrapsProseAndAlignsTables(t *testing.T) {
	t.Parallel()
	const command = "journalctl -u nginx --since yesterday --no-pager"
	w := harness.NewWorld(t, harness.Always(llmtest.Reply{Pieces: strings.Split(
		"The service stopped because another program holds its port. Run `"+command+"` next.\n\n"+
			"| Port | Program that listens on it | Since |\n|--|--|--|\n| 80 | apache2 | Monday |\n", "")}))
	for width, want := range map[int][]string{
		80: {"Port  Program that listens on it  Since\n", "80    apache2                     Monday\n"},
		40: {"The service stopped because another\nprogram holds its port. Run\n", "• Port: 80\n  Program that listens on it: apache2\n"},
	} {
		term := harness.StartOnTerminal(t, w.Command(), width, 24)
		term.AwaitPrompt()
		harness.Contains(t, term.Run("why"), append(want, command)...)
	}
}

func TestREPLTitleBellAndHost(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	w.Env = append(w.Env, "SSH_CONNECTION=192.0.2.1 50000 192.0.2.2 22")
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	term := w.REPL()
	term.Await("tester@" + host)
	term.Enter("$ until [ -e stop ]; do sleep 0.02; done")
	term.Answer("y\r")
	term.Until("the title", func() bool { return term.Title() == host+": project · working" })
	w.Write("stop", "")
	term.AwaitPrompt()
	term.Send("\x04")
	if term.Wait(); bells(term) != 1 || !strings.Contains(term.Raw(), "\x1b[23;2t") || term.Title() != "" {
		t.Errorf("%d bells, and the title is left as %q", bells(term), term.Title())
	}
}

// bells leaves out the bell characters that end a title.
func bells(term *harness.Terminal) int {
	return strings.Count(term.Raw(), "\a") - strings.Count(term.Raw(), "\x1b]2;")
}

func TestREPLBellCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	w.Config(`{"bell": false}`)
	term := w.REPL()
	term.Enter("$ true")
	term.Answer("n\r")
	if term.AwaitPrompt(); bells(term) != 0 {
		t.Error("the bell rang")
	}
}

func TestREPLStartsWithAPrompt(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	for _, args := range [][]string{{"why is nginx down?"}, {"-m", "other", "why", "is", "nginx", "down?"}} {
		harness.StartOnTerminal(t, w.Command(args...), 80, 24).Await("> why is nginx down?\n", "heard why is nginx down?", "● your turn")
	}
	slip := harness.StartOnTerminal(t, w.Command("modles"), 80, 24)
	if slip.Await("crucible models"); slip.Wait() != 1 || len(w.Server.Requests()) != 2 || w.LastRequest().Model != "other" {
		t.Errorf("the model was asked %q", w.Prompts())
	}
}

func TestREPLSpeaksPortuguese(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	w.Env = append(w.Env, "LC_ALL=pt_BR.UTF-8")
	term := harness.StartOnTerminal(t, w.Command(), 80, 24)
	term.Await("Dicas:", "● sua vez")
	term.Enter("$ touch made")
	term.Await("Permitir este comando?", "nenhuma", "permite \"touch")
	term.Answer("não\r")
	term.Await("o usuário recusou", "heard")
	harness.Contains(t, w.LastRequest().Last().Content, "the user refused")
	harness.Contains(t, w.Run("--help").Stdout, "Uso:")
	harness.Contains(t, w.Run("permissions", "check", "bash", "ls").Stdout, "ask - ")

	fresh := harness.NewWorld(t, nil)
	fresh.Config(`{"language": "pt"}`)
	harness.Contains(t, fresh.Run("audit", "--help").Stdout, "Uso:")
	harness.StartOnTerminal(t, fresh.Command(), 80, 24).Await("Entre em um endpoint")
}
