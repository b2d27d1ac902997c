//go:build interop && linux

package repl

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
	words "crucible/perm/shell"
)

// sshServe runs sshd as the only user of namespaces of its own. So it needs no root and no
// account, and reads nobody's keys or start-up files.
const sshServe = `mount --bind passwd /etc/passwd && mount --bind group /etc/group &&
mount -t devpts -o newinstance,ptmxmode=666 devpts /dev/pts &&
exec unshare --map-user=1000 --map-group=1000 /usr/sbin/sshd -i -f config -E log`

// ssh logs in to a new OpenSSH server on loopback, and returns the client's terminal at a shell prompt.
// The server gets its one connection from the test, as from inetd, so no port has to be guessed.
func ssh(w *harness.World) (*harness.Terminal, *net.TCPConn) {
	w.T.Helper()
	must := func(err error) {
		if w.T.Helper(); err != nil {
			w.T.Fatal(err)
		}
	}
	dir := w.T.TempDir()
	for _, key := range []string{"host", "user"} {
		must(exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", dir+"/"+key).Run())
	}
	w.Write(dir+"/passwd", "tester:*:1000:1000::"+w.UserHome+":/bin/sh\n")
	w.Write(dir+"/group", "tester:*:1000:\n")
	w.Write(dir+"/known", "server "+w.Read(dir+"/host.pub"))
	w.Write(dir+"/config", fmt.Sprintf("HostKey %[1]s/host\nAuthorizedKeysFile %[1]s/user.pub\nStrictModes no\nUsePAM no\n", dir))

	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(err)
	defer listener.Close()
	remote := "cd " + words.Quote(w.Project) + " && exec env 'PS1=shell$ '"
	for _, setting := range w.Env {
		remote += " " + words.Quote(setting)
	}
	client := exec.Command("ssh", "-tt", "-F", "none", "-i", dir+"/user", "-o", "IdentitiesOnly=yes", "-o", "BatchMode=yes",
		"-o", "HostKeyAlias=server", "-o", "UserKnownHostsFile="+dir+"/known",
		"-p", strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), "tester@127.0.0.1", remote+" bash --norc --noediting")
	client.Env = w.Env
	term := harness.StartOnTerminal(w.T, client, 80, 24)

	listener.SetDeadline(term.Started.Add(harness.Patience))
	connection, err := listener.AcceptTCP()
	if err != nil {
		w.T.Fatalf("%v; ssh said: %s", err, term.Text())
	}
	socket, err := connection.File()
	must(err)
	defer socket.Close()
	var complaints strings.Builder
	server := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", sshServe)
	server.Dir, server.Stdin, server.Stdout, server.Stderr = dir, socket, socket, &complaints
	must(server.Start())
	w.T.Cleanup(func() {
		sshCut(connection)
		server.Wait()
		if log, _ := os.ReadFile(dir + "/log"); w.T.Failed() {
			w.T.Logf("sshd said: %s%s", &complaints, log)
		}
	})
	term.Await("shell$ ")
	return term, connection
}

// sshCut ends the connection under both programs, without a word of their protocol.
func sshCut(connection *net.TCPConn) {
	connection.CloseRead()
	connection.CloseWrite()
	connection.Close()
}

func TestInteropSSHConnectionCutInATurn(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(
		llmtest.Text("it is teal"),
		llmtest.Call("bash", `{"command": "echo $$ > task; exec sleep 300", "background": true}`), harness.Shell(tmuxStubborn),
		llmtest.Text("back again"),
	))
	term, connection := ssh(w)
	term.Run(w.Binary + " --auto-approve")
	harness.Contains(t, term.Run("pick a colour"), "it is teal")
	term.Enter("start the work")
	pids := append(w.AwaitPids("pids"), w.AwaitPids("task")...)
	if term.Await("↳ $ trap"); len(pids) != 4 || slices.ContainsFunc(pids, func(pid int) bool { return !harness.IsAlive(pid) }) {
		t.Fatalf("crucible, its task, its command and that one's child should all be running: %v", pids)
	}

	if sshCut(connection); term.Wait() != 255 {
		t.Errorf("ssh did not lose its connection:\n%s", term.Text())
	}
	harness.Eventually(t, "crucible and all that it started to end", func() bool { return !slices.ContainsFunc(pids, harness.IsAlive) })

	term, _ = ssh(w)
	harness.Contains(t, term.Run(w.Binary+" --continue"), ": 2 turns.")
	harness.Contains(t, term.Run("where were we"), "back again")
	harness.Contains(t, string(w.LastRequest().Body), "pick a colour", "it is teal", "start the work", "interrupted")
	if got := w.AwaitPids("pids"); !slices.Equal(got, pids[:3]) {
		t.Error("the interrupted command ran again")
	}
	term.Send("\x04")
	term.Await("crucible --continue\nshell$ ")
}
