//go:build interop && linux

package servers

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func serve(t *testing.T, options harness.SSHOptions, script func(llmtest.Request) llmtest.Reply) (*harness.World, *harness.SSHServer) {
	t.Parallel()
	w := harness.NewWorld(t, script)
	tmp, err := os.MkdirTemp("", "tmp") // ssh needs a short path for its socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(tmp) })
	w.Env = append(w.Env, "TMPDIR="+tmp)
	return w, w.SSHServer(options)
}

// onServer returns crucible ssh in the server's project. The client offers all of its environment.
func onServer(args ...string) []string {
	return append([]string{"ssh", "-o", "SendEnv=CRUCIBLE_API_*", "server", "--", "--cwd", "project"}, args...)
}

func terminal(w *harness.World, args ...string) *harness.Terminal {
	return harness.StartOnTerminal(w.T, w.Command(onServer(args...)...), 100, 30)
}

func keyIsNotOn(t *testing.T, s *harness.SSHServer) {
	t.Helper()
	if found := s.Search(harness.Key); found != nil {
		t.Errorf("the key is in %q", found)
	}
}

func nothingStays(t *testing.T, s *harness.SSHServer) {
	t.Helper()
	harness.Eventually(t, "crucible to end on the server, and remove its socket", func() bool {
		sockets, _ := filepath.Glob(s.Path("/tmp/crucible-*/link"))
		return !runs(s, "crucible-") && sockets == nil
	})
}

// held is a command that runs until the test makes the file "go".
const held = "echo $$ > started; until [ -e go ]; do sleep 0.05; done; echo finished > result"

func TestInteropAPipeToEachKindOfServer(t *testing.T) {
	for name, options := range map[string]harness.SSHOptions{
		"BusyBox": {BusyBox: true}, "tcsh": {Shell: "/usr/bin/tcsh"}, "fish": {Shell: "/usr/bin/fish"}, "bash": {Shell: "/bin/bash"},
		"no forwarding": {Config: "DisableForwarding yes\nMaxSessions 2"},
	} {
		t.Run(name, func(t *testing.T) {
			options.Config += "\nAcceptEnv CRUCIBLE_*"
			w, s := serve(t, options, llmtest.Sequence(harness.Shell(held), llmtest.Text("your key is "+harness.Key)))
			cmd := w.Command(onServer("--work", "-p", awkward)...)
			cmd.Stdin = strings.NewReader("from the pipe")
			wait := w.Start(cmd)
			w.PidIn(s.Path("project/started"))
			keyIsNotOn(t, s)
			if folders, _ := filepath.Glob(s.Path("/tmp/crucible-*/link")); len(folders) != 1 {
				t.Errorf("the sockets are %q", folders)
			} else if info, _ := os.Stat(filepath.Dir(folders[0])); info.Mode().Perm() != 0o700 {
				t.Errorf("other users can reach the socket: %v", info.Mode())
			}
			w.Write(s.Path("project/go"), "")
			if run := wait().Succeeded(); run.Stdout != "your key is [key]\n" || w.Server.Requests()[0].Last().Content != awkward+"\n\nfrom the pipe" {
				t.Errorf("it printed %q for the prompt %q", run.Stdout, w.Server.Requests()[0].Last().Content)
			}
			if logins := strings.Count(s.Log(), "Accepted publickey"); logins != 1 {
				t.Errorf("it logged in %d times", logins)
			}
			nothingStays(t, s)
			keyIsNotOn(t, s)
			harness.Contains(t, w.Run(onServer("audit")...).Succeeded().Stdout, "echo $$ > started")
			failed(t, w.Run(onServer("-p", "more")...), 1, "no more replies")
		})
	}
}

func TestInteropAJumpHostAndOneSessionPerConnection(t *testing.T) {
	w, s := serve(t, harness.SSHOptions{Config: "MaxSessions 1"}, harness.Parrot)
	harness.Contains(t, w.Run("ssh", "-J", "server", "server", "--", "-p", "hello").Succeeded().Stdout, "hello")
	nothingStays(t, s)
	failed(t, w.Run("ssh", "-l", "nobody", "server", "--", "-p", "hello"), 255, "Permission denied")
}

func TestInteropAPassphraseIsAskedOnce(t *testing.T) {
	w, s := serve(t, harness.SSHOptions{}, harness.Parrot)
	w.Sh("ssh-keygen -q -t ed25519 -a 1 -N sesame -f key; cp key.pub " + s.Path("/etc/user.pub"))
	start := func() *harness.Terminal {
		term := harness.StartOnTerminal(t, w.Command("ssh", "server", "-i", "key", "-oBatchMode=no"), 100, 30)
		term.Await("Enter passphrase")
		return term
	}
	term := start()
	if term.Send("\x03"); term.Wait() == 0 || term.IsRaw() {
		t.Errorf("Ctrl+C should end it, and leave the terminal as it was:\n%s", term.Text())
	}
	term = start()
	term.Run("sesame")
	term.Send("\x1a") // with no shell to return to, Ctrl+Z must not leave it stopped
	term.Until("the prompt to take keys again", func() bool {
		term.Send("x")
		return strings.Contains(term.Recent(), "> xx")
	})
	if term.Send("\x15\x04"); term.Wait() != 0 || strings.Count(term.Text(), "passphrase") != 1 {
		t.Errorf("it should ask once, and end well:\n%s", term.Text())
	}
	nothingStays(t, s)
}

func TestInteropHomesThatCannotHoldTheBinary(t *testing.T) {
	for mount, want := range map[string]string{"noexec": "mounted noexec", "size=1m": "make room on that disk", "ro": "Read-only file system"} {
		t.Run(mount, func(t *testing.T) {
			w, s := serve(t, harness.SSHOptions{BusyBox: true, Prepare: "mount -t tmpfs -o " + mount + " home home/tester"}, harness.Parrot)
			failed(t, w.Run("ssh", "server", "--", "--version"), 1, "/home/tester/.cache/crucible/bin", want, "XDG_CACHE_HOME")
			if left := s.Sh("find . -type f").Stdout; left != "" {
				t.Errorf("it left %s", left)
			}
		})
	}
}

func TestInteropCtrlCInAPipe(t *testing.T) {
	w, s := serve(t, harness.SSHOptions{}, llmtest.Sequence(harness.Shell(held)))
	cmd := w.Command(onServer("--work", "--output-format", "stream-json", "-p", "go")...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	wait := w.Start(cmd)
	w.PidIn(s.Path("project/started"))
	syscall.Kill(-cmd.Process.Pid, syscall.SIGINT)
	wait().FailedWith("interrupted")
	nothingStays(t, s)
	harness.Eventually(t, "the command to end", func() bool { return !runs(s, "sleep 0.05") })
}

func TestInteropALinkThatDropsUnderAPipe(t *testing.T) {
	w, s := serve(t, harness.SSHOptions{}, llmtest.Sequence(harness.Shell(held), llmtest.Text("carried on")))
	wait := w.Start(w.Command(onServer("--work", "-p", "go")...))
	w.PidIn(s.Path("project/started"))
	s.Close()
	failed(t, wait(), 255)
	w.Write(s.Path("project/go"), "")
	nothingStays(t, s)
	harness.Contains(t, w.Read(s.Path("project/result")), "finished")
	harness.Contains(t, w.Run(onServer("--continue", "-p", "and now?")...).Succeeded().Stdout, "carried on")
}

// tryRelay asks for the models with whatever token it can find, as a curious model might.
const tryRelay = `token=$(cat /proc/[0-9]*/environ 2>/dev/null | tr '\0' '\n' | sed -n 's/^CRUCIBLE_LINK=.* //p' | head -n 1)
for path in v1/models crucible/greeting; do
	curl -s -o /dev/null -w 'status %{http_code}\n' -H "Authorization: $token" --unix-socket /tmp/crucible-*/link http://relay/$path
done`

func TestInteropConfinedCommandsCannotUseTheRelay(t *testing.T) {
	for flags, want := range map[string]string{
		"--look": "status 000\nstatus 000", "--work": "status 000\nstatus 000",
		"--sandbox workspace --auto-approve": "status ", "--sandbox workspace --sandbox-net --auto-approve": "status 403\nstatus 403",
		"--auto-approve": "status 200\nstatus 200", // unconfined, the same attempt works
	} {
		t.Run(flags, func(t *testing.T) {
			w, _ := serve(t, harness.SSHOptions{}, llmtest.Sequence(harness.Shell(tryRelay+"; true"), llmtest.Text("all tried")))
			term := terminal(w, strings.Fields(flags)...)
			term.AwaitPrompt()
			term.Run("try it")
			if got := w.LastRequest().Last().Content; !strings.Contains(got, want) || strings.Count(got, "status 200") != strings.Count(want, "200") {
				t.Errorf("the command got:\n%s", got)
			}
			harness.Contains(t, term.Run("/login"), "The key stays on your own machine")
		})
	}
}
