//go:build linux

package repl

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
	"crucible/perm/sandbox"
)

const (
	inLogin = "SSH_CONNECTION=10.0.0.2 50000 10.0.0.1 22"
	// gated runs until the test makes the file gate.
	gated = `echo $PPID > host; until [ -e gate ]; do sleep 0.02; done`
)

// loginWorld is a world in an SSH login, whose model is the parrot unless a script is given.
func loginWorld(t *testing.T, replies ...llmtest.Reply) *harness.World {
	t.Parallel()
	script := harness.Parrot
	if replies != nil {
		script = llmtest.Sequence(replies...)
	}
	w := harness.NewWorld(t, script)
	w.Env = append(w.Env, inLogin)
	t.Cleanup(func() { // a failed test may leave one that waits
		for _, pid := range hostsOf(w) {
			syscall.Kill(pid, syscall.SIGTERM)
			syscall.Kill(pid, syscall.SIGCONT)
		}
		awaitNoHost(w)
	})
	return w
}

// hostsOf returns the processes that run this world's REPLs.
func hostsOf(w *harness.World) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range paths {
		var pid int
		env, _ := os.ReadFile(path)
		fmt.Sscanf(path, "/proc/%d", &pid)
		if strings.Contains(string(env), "TMPDIR="+w.Tmp+"\x00") && strings.Contains(string(env), "CRUCIBLE_HOSTED=") {
			pids = append(pids, pid)
		}
	}
	return pids
}

func awaitNoHost(w *harness.World) {
	w.T.Helper()
	harness.Eventually(w.T, "the REPL's process to end", func() bool { return hostsOf(w) == nil })
}

// attach runs crucible attach in another folder than the project.
func attach(w *harness.World, args ...string) *harness.Terminal {
	cmd := w.Command(append([]string{"attach"}, args...)...)
	cmd.Dir = w.UserHome
	return harness.StartOnTerminal(w.T, cmd, 80, 24)
}

// drop takes the terminal away, and ends the client, which would otherwise wait two seconds for the REPL to end.
func drop(term *harness.Terminal) {
	term.HangUp()
	term.Cmd.Process.Kill()
	term.Wait()
}

func awaitState(w *harness.World, state string) {
	w.T.Helper()
	harness.Eventually(w.T, "the state "+state, func() bool { return strings.Contains(w.Run("attach").Stdout, "  "+state+" ") })
}

func TestWorkGoesOnAndAQuestionWaits(t *testing.T) {
	w := loginWorld(t, harness.Shell(gated), harness.Shell("touch made"), llmtest.Text("all made"))
	term := w.REPL()
	term.Enter("make it")
	term.Answer("y\r")
	w.PidIn("host")
	term.Send("half a thought")
	term.Await("> half a thought")
	drop(term)
	w.Write("gate", "")
	if awaitState(w, "question"); w.Exists("made") {
		t.Fatal("a command was approved for an absent user")
	}

	term = attach(w)
	term.Await("> make it", "[exit status 0]", "$ touch made", "Allow this command?", "> half a thought")
	term.Send("\x15")
	term.Answer("n\r")
	if term.Await("all made", "● your turn"); w.Exists("made") {
		t.Error("the refused command ran")
	}
	if term.Send("\x15\x04"); term.Wait() != 0 || term.IsRaw() || len(term.Unknown()) > 0 {
		t.Errorf("raw %v, unexpected codes %q:\n%s", term.IsRaw(), term.Unknown(), term.Text())
	}
	if left, _ := os.ReadDir(w.Home + "/attach"); len(left) > 0 {
		t.Errorf("a REPL that the user left has left %v", left)
	}
	harness.Contains(t, w.Run("attach").Stderr, "no session to attach to")
}

func TestAHangUpStopsTheWorkOnlyWhereItShould(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, config, env string
		goesOn            bool
	}{
		{"ssh", `{}`, inLogin, true},
		{"local", `{}`, "SSH_CONNECTION=", false},
		{"ssh and stop", `{"onHangup": "stop"}`, inLogin, false},
		{"local and continue", `{"onHangup": "continue"}`, "SSH_CONNECTION=", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := loginWorld(t)
			w.Env = append(w.Env, c.env)
			w.Config(c.config)
			term := w.REPL("--auto-approve")
			term.Enter("$ " + gated + "; touch finished")
			w.PidIn("host")
			term.HangUp()
			term.Wait()
			w.Write("gate", "")
			if awaitNoHost(w); w.Exists("finished") != c.goesOn {
				t.Errorf("the command finished: %v", !c.goesOn)
			}
		})
	}
}

func TestOnHangupIsChecked(t *testing.T) {
	w := loginWorld(t)
	w.Config("{\n\"onHangup\": \"detach\"}")
	term := harness.StartOnTerminal(t, w.Command(), 80, 24)
	if term.Await(`config.json:2: "onHangup" must be "continue" or "stop"`); term.Wait() != 1 || term.IsRaw() {
		t.Error("a wrong setting must end the REPL with status 1, and restore the terminal")
	}
}

func TestADetachedProcessEndsWithItsWorkAndAttachShowsHow(t *testing.T) {
	w := loginWorld(t, harness.CallWith("bash", "command", gated+"; exit 3", "background", true), llmtest.Text("it runs"),
		harness.Shell("pwd"), llmtest.Text("still here"))
	w.Env = append(w.Env, "SSH_CONNECTION=")
	term := w.REPL("--auto-approve")
	term.Run("start it")
	host := w.PidIn("host")
	if term.Enter("/detach"); term.Wait() != 0 || term.IsRaw() || !harness.IsAlive(host) {
		t.Fatalf("/detach must restore the terminal, and leave the task running:\n%s", term.Text())
	}
	harness.Contains(t, term.Text(), "> /detach\n", "Detached. crucible attach")
	harness.Lacks(t, term.Text(), "● waiting")
	awaitState(w, "waiting")
	w.Write("gate", "")
	awaitNoHost(w)

	term = attach(w, "--auto-approve")
	term.Await("> start it", "it runs", "exit status 3", "while you were away", ": 1 turn.", "● your turn")
	harness.Contains(t, term.Run("where"), w.Project, "still here")
}

func TestAnIdleREPLEndsWithItsLinkAndKeepsTheDraft(t *testing.T) {
	w := loginWorld(t, llmtest.Fail(400, "no such luck"))
	term := w.REPL()
	term.Run("try")
	term.Send("the key is " + harness.Key)
	term.Await("> the key is sk-")
	drop(term)
	awaitNoHost(w)
	notes, _ := filepath.Glob(w.Home + "/attach/*")
	if len(notes) != 1 {
		t.Fatalf("one note should be left: %v", notes)
	}
	harness.Lacks(t, w.Read(notes[0]), harness.Key)
	term = attach(w)
	term.Await("no such luck", "> the key is ")

	drop(term)
	awaitNoHost(w)
	w.Run("sessions", "delete", strings.TrimSuffix(filepath.Base(notes[0]), ".json")).Succeeded()
	if w.Exists(notes[0]) {
		t.Error("the last lines of a deleted session are still stored")
	}
}

func TestNoSessionLeavesNothingToAttachTo(t *testing.T) {
	w := loginWorld(t)
	term := w.REPL("--no-session", "--auto-approve")
	term.Enter("$ " + gated)
	w.PidIn("host")
	drop(term)
	term = attach(w)
	term.Await("● working")
	drop(term)
	w.Write("gate", "")
	awaitNoHost(w)
	if left, _ := os.ReadDir(w.Home + "/attach"); len(left) > 0 {
		t.Errorf("--no-session has left %v", left)
	}
}

func TestSeveralAreListedAndContinueAttaches(t *testing.T) {
	w := loginWorld(t)
	first := w.REPL()
	first.Run("one")
	second := w.REPL()
	second.Enter("$ touch made")
	awaitState(w, "question")
	list := attach(w)
	list.Wait()
	rows := regexp.MustCompile(`(?m)^(\S+)  (your turn|question) +for \d+s +`+regexp.QuoteMeta(w.Project)+`$`).FindAllStringSubmatch(list.Text(), -1)
	if len(rows) != 2 {
		t.Fatalf("two should be listed:\n%s", list.Text())
	}
	ids := map[string]string{rows[0][2]: rows[0][1], rows[1][2]: rows[1][1]}

	for _, args := range [][]string{{"--continue"}, {"--resume", ids["question"]}, {"attach", ids["question"][:20]}} {
		next := harness.StartOnTerminal(t, w.Command(args...), 80, 24)
		next.Await("> $ touch made", "Allow this command?")
		if second.Await("another terminal has attached"); second.Wait() != 1 || second.IsRaw() {
			t.Errorf("%v: the old terminal was not restored", args)
		}
		harness.Lacks(t, second.Text(), "Allow this command?")
		second = next
	}
	second.Answer("y\r")
	harness.Eventually(t, "the command", func() bool { return w.Exists("made") })
	harness.Contains(t, first.Run("two"), "heard two")
	// A run with a prompt of its own is not turned into an attach.
	harness.Contains(t, w.Run("--resume", ids["your turn"], "-p", "three").Stderr, "another")
}

func TestAttachShowsTheLast200Lines(t *testing.T) {
	var reply strings.Builder
	for i := range 30_000 {
		fmt.Fprintf(&reply, "- point %d.\n", i)
	}
	w := loginWorld(t, llmtest.Text(reply.String()+"\n**Done:** listed"))
	w.REPL().Run("list")
	term := attach(w)
	term.Await("● your turn")
	if shown := strings.Count(term.Text(), " point "); shown < 195 || shown > 200 {
		t.Errorf("%d points are shown", shown)
	}
	harness.Contains(t, term.Text(), "point 29999.\n")
}

func TestAStalledTerminalBlocksNothing(t *testing.T) {
	flood := llmtest.Reply{Text: strings.Repeat("many words on a line\n\n", 20_000), Calls: harness.Shell("touch made").Calls}
	w := loginWorld(t, harness.Shell(gated), flood, llmtest.Text("all done"))
	term := w.REPL("--auto-approve")
	term.Enter("go")
	w.PidIn("host")
	term.Send("!touch queued\r")
	term.Await("when the turn ends")
	term.Cmd.Process.Signal(syscall.SIGSTOP)
	w.Write("gate", "")
	// The queued line needs the goroutine that draws.
	harness.Eventually(t, "the work", func() bool { return w.Exists("made") && w.Exists("queued") })
	term.Cmd.Process.Signal(syscall.SIGCONT)
	term.Await("all done", "● your turn")
}

func TestAnotherTerminalWorksAsTheFirstDid(t *testing.T) {
	w := loginWorld(t)
	w.Write("editor", "#!/bin/sh\necho \"edited on $TERM\" > \"$1\"\n")
	w.Sh("chmod +x editor")
	w.Env = append(w.Env, "EDITOR=./editor")
	w.REPL().Run("hello")

	// A shell with job control that, unlike an interactive one, leaves the terminal's mode alone.
	cmd := exec.Command("sh", "-mc", `"$0" attach; for i in 1 2 3; do echo stopped $i; read line; fg; done`, w.Binary)
	cmd.Dir, cmd.Env = w.UserHome, append(w.Env, "TERM=vt220", "NO_COLOR=1", "SSH_AUTH_SOCK=/new/agent")
	term := harness.StartOnTerminal(t, cmd, 100, 30)
	term.Await("heard hello", "● your turn")
	if colour := regexp.MustCompile(`\x1b\[3\dm`).FindString(term.Raw()); colour != "" {
		t.Errorf("NO_COLOR got %q", colour)
	}
	harness.Contains(t, term.Run("!echo $TERM $SSH_AUTH_SOCK $(stty size)"), "vt220 /new/agent 30 100")
	term.Resize(60, 20)
	term.Enter("!until [ \"$(stty size)\" = '20 60' ]; do sleep 0.02; done; echo re''sized")
	term.Await("resized", "● your turn")

	// This is how sudo asks for a password.
	term.Enter(`!stty -echo </dev/tty; echo pass''word: >/dev/tty; read word </dev/tty; stty echo; echo got ${#word}`)
	term.Await("password:")
	term.Send("sesame\r")
	term.Await("got 6", "● your turn")
	harness.Lacks(t, term.Text(), "sesame")

	resume := func(n int) {
		t.Helper()
		if term.Await(fmt.Sprint("stopped ", n)); term.IsRaw() {
			t.Error("the terminal stayed raw")
		}
		harness.Contains(t, w.Read(fmt.Sprintf("/proc/%d/status", hostsOf(w)[0])), "T (stopped)")
		term.Enter("")
		term.Until("raw mode", term.IsRaw)
	}
	term.Send("\x07")
	term.Await("> edited on vt220")
	term.Send("\x1a")
	resume(1)
	term.Await("> edited on vt220")
	term.Enter("\x15!echo wai''ting; read line; echo read $line")
	term.Await("waiting")
	term.Send("\x1a")
	resume(2)
	term.Send("on\r")
	term.Await("read on", "● your turn")
	term.Enter("!kill -STOP 0; echo wo''ken") // as nano suspends itself
	resume(3)
	term.Await("woken", "● your turn")
}

func TestAttachWakesASuspendedREPLAndTakesADumbTerminal(t *testing.T) {
	w := loginWorld(t)
	cmd := exec.Command("sh", "-mc", `"$0"; echo stopped; read line; fg`, w.Binary)
	cmd.Dir, cmd.Env = w.Project, w.Env
	first := harness.StartOnTerminal(t, cmd, 80, 24)
	first.AwaitPrompt()
	first.Run("hello")
	first.Send("\x1a")
	first.Await("stopped")

	w.Env = append(w.Env, "TERM=dumb")
	term := attach(w)
	term.Await("heard hello")
	term.Enter("again")
	term.Await("heard again")
	harness.Lacks(t, term.Raw(), "\x1b")
	first.Enter("")
	first.Await("another terminal has attached")
}

func TestAttachWhileACommandHasTheTerminal(t *testing.T) {
	w := loginWorld(t, harness.Shell("echo $PPID > host; read word </dev/tty; echo got $word"), llmtest.Text("thanks"))
	term := w.REPL()
	term.Enter("ask me")
	term.Answer("t\r")
	w.PidIn("host")
	drop(term)
	term = attach(w)
	term.Await("> ask me")
	term.Send("sesame\r")
	term.Await("got sesame", "thanks", "● your turn")

	// The user's own program is no work to stay for.
	term.Enter("!echo $$ > own; exec sleep 300")
	own := w.PidIn("own")
	drop(term)
	awaitNoHost(w)
	harness.Eventually(t, "the program to end", func() bool { return !harness.IsAlive(own) })
}

func TestAKilledREPLInALongHomeAndAttachesAtOnce(t *testing.T) {
	w := loginWorld(t)
	w.Home += "/" + strings.Repeat("long-", 45)
	w.Env = append(w.Env, "CRUCIBLE_HOME="+w.Home)
	term := w.REPL()
	term.Run("hello")
	awaitState(w, "your turn")
	for _, state := range []string{"alive", "killed"} {
		if state == "killed" {
			syscall.Kill(hostsOf(w)[0], syscall.SIGKILL)
			if term.Await("has ended or does not answer"); term.Wait() != 1 || term.IsRaw() {
				t.Error("the terminal of a killed REPL was not restored")
			}
			awaitState(w, "ended")
		}
		one, other := attach(w), attach(w)
		if one.Until("one to give way", func() bool { return one.HasExited() || other.HasExited() }); one.HasExited() {
			one, other = other, one
		}
		harness.Contains(t, other.Text(), "another terminal has attached")
		one.Await("heard hello", "● your turn")
		term = one
		term.Enter("hello " + state)
		term.Await("heard hello "+state, "● your turn")
		term.Run("hello")
	}
}

func TestACrashOfTheREPLReachesTheUser(t *testing.T) {
	w := loginWorld(t)
	term := w.REPL()
	syscall.Kill(hostsOf(w)[0], syscall.SIGABRT)
	if term.Await("SIGABRT"); term.Wait() != 1 || term.IsRaw() {
		t.Error("the terminal was not restored")
	}
}

func TestAREPLDoesNotAttachToItself(t *testing.T) {
	w := loginWorld(t)
	term := w.REPL()
	awaitState(w, "your turn")
	harness.Contains(t, term.Run("!"+w.Binary+" attach"), "inside that session")
}

func TestCommandsInheritNoWayToTheTerminal(t *testing.T) {
	w := loginWorld(t)
	w.REPL("--auto-approve").Run("hello")
	term := attach(w)
	term.Await("● your turn")
	term.Run("$ ls -l /proc/self/fd/")
	open := w.LastRequest().Last().Content
	harness.Contains(t, open, "0 -> /dev/null")
	harness.Lacks(t, open, "ptmx", "/dev/pts", "socket:", "/attach/")
}

func TestDetachStaysIfThereIsNoWayBack(t *testing.T) {
	w := loginWorld(t)
	w.Write(w.Home+"/attach", "in the way")
	term := w.REPL()
	harness.Contains(t, term.Run("/detach"), "Nothing runs and nothing is saved")
	harness.Contains(t, term.Run("hello"), "heard hello")
	harness.Contains(t, term.Run("/detach"), "/detach needs")
}

func TestAConfinedCommandCannotAttach(t *testing.T) {
	t.Parallel()
	if _, err := sandbox.Probe(); err != nil {
		t.Skip(err)
	}
	// With --sandbox-net no kernel closes Unix sockets, so that case stands for the old ones.
	for _, flags := range []string{"--look", "--work", "--auto-approve --sandbox workspace --sandbox-net", "--auto-approve"} {
		t.Run(flags, func(t *testing.T) {
			w := loginWorld(t)
			term := w.REPL(strings.Fields(flags)...)
			awaitState(w, "your turn")
			doors, _ := filepath.Glob(w.Home + "/attach/*.door")
			w.Write("knock", fmt.Sprintf("(: >%s) 2>/dev/null && echo door=open || echo door=shut\n", doors[0]))
			want := map[bool]string{true: "door=open", false: "door=shut"}[flags == "--auto-approve"]
			harness.Contains(t, term.Run("$ sh knock"), want)
		})
	}
}

func TestAnotherUsersPipesAreNotAdmitted(t *testing.T) {
	w := loginWorld(t)
	term := w.REPL()
	awaitState(w, "your turn")
	if info, err := os.Stat(w.Home + "/attach"); err != nil || info.Mode().Perm() != 0o700 {
		t.Fatalf("the folder is not private: %v, %v", info, err)
	}
	dir := w.Home + "/attach/client-1"
	w.Sh(fmt.Sprintf("mkdir %[1]s; mkfifo %[1]s/keys %[1]s/output", dir))
	for _, name := range []string{"/output", "/keys"} {
		if err := os.Chown(dir+name, 12345, 12345); err != nil {
			t.Skip("only root can make another user's files")
		}
		pipe, _ := os.OpenFile(dir+name, os.O_RDWR, 0)
		defer pipe.Close()
		pipe.WriteString(`{"Kind": "stop", "Text": "by a stranger"}`)
	}
	w.Sh(fmt.Sprintf("for door in %s/attach/*.door; do echo client-1 >$door; done", w.Home))
	next := attach(w) // knocks are answered in order
	next.Await("● your turn")
	term.Await("another terminal has attached")
	if harness.Contains(t, next.Run("hello"), "heard hello"); !w.Exists(dir) {
		t.Error("the stranger was admitted")
	}
}

func TestAPolicyHoldsAfterAttaching(t *testing.T) {
	w := loginWorld(t, harness.Shell(gated), harness.Shell("touch made"), llmtest.Text("all done"))
	w.Write("../policy.json", `{"modes": ["settings"]}`)
	flag := "--policy=" + w.Path("../policy.json")
	term := w.REPL(flag)
	term.Enter("make it")
	term.Answer("y\r")
	w.PidIn("host")
	drop(term)
	// None of these can be given to the process that runs, so none may lead to it.
	for _, args := range [][]string{{"attach", flag}, {"--continue", flag}, {"--continue", "--fork"}} {
		if term = harness.StartOnTerminal(t, w.Command(args...), 80, 24); term.Wait() != 1 {
			t.Errorf("%q:\n%s", args, term.Text())
		}
	}
	w.Write("gate", "")
	term = attach(w, "--auto-approve")
	term.Await("$ touch made", "Allow this command?", "refuse")
	harness.Lacks(t, term.Text(), "allow everything")
	term.Answer("n\r")
	term.Await("all done", "● your turn")
	term.Enter("/yolo on")
	term.Await("/yolo on", "does not allow")
}
