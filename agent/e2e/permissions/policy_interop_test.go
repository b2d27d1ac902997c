//go:build interop && linux

package permissions

import (
	"net"
	"os"
	"os/exec"
	"testing"
	"time"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// onOwnMachine runs crucible in a mount namespace, where the world's etc and dev folders stand for
// /etc and /dev. A user other than root counts as root there.
func onOwnMachine(w *harness.World, args ...string) harness.Run {
	const script = `mount --bind /dev/null ../dev/null && mount --rbind ../dev /dev && mount --bind ../etc /etc && mount -t tmpfs none /var/run && exec "$@"`
	flags := "-m"
	if os.Geteuid() != 0 {
		flags = "-rm"
	}
	w.Write("../dev/null", "")
	cmd := exec.Command("unshare", append([]string{flags, "sh", "-c", script, "sh", w.Binary}, args...)...)
	cmd.Dir, cmd.Env = w.Project, w.Env
	return w.Start(cmd)()
}

func TestInteropSystemPolicyMustBeRoots(t *testing.T) {
	w := harness.NewWorld(t, nil)
	w.Write("../etc/crucible/policy.json", `{"deny": ["bash(rm:*)"]}`)
	w.Sh("chmod -R go-w ../etc")
	check := append(policies(w, `{"deny": []}`), "--auto-approve", "permissions", "check", "bash", "rm x")
	harness.Contains(t, onOwnMachine(w, check...).Succeeded().Stdout, "deny", "the policy /etc/crucible/policy.json")
	for _, c := range []struct{ change, want string }{
		{"chmod g+w policy.json", "other than root can write /etc/crucible/policy.json"},
		{"chmod g-w policy.json; chmod o+w .", "other than root can write /etc/crucible;"},
		{"chmod o-w .; mkdir -m 777 ../open; mv policy.json ../open; ln -s ../open/policy.json", "other than root can write /etc/open;"},
		{"rm -r ../open", "no such file"},
	} {
		w.Sh("cd ../etc/crucible; " + c.change)
		harness.Contains(t, onOwnMachine(w, check...).Stderr, "cannot use the policy /etc/crucible/policy.json", c.want)
	}
	if os.Geteuid() == 0 {
		w.Sh("cd ../etc/crucible; rm policy.json; echo {} > policy.json; chown 1234 policy.json")
		harness.Contains(t, onOwnMachine(w, check...).Stderr, "other than root can write")
	}
}

func TestInteropNothingRunsUnlessTheSystemLogHasItsVerdict(t *testing.T) {
	var log net.PacketConn
	var logged string
	var w *harness.World
	w = harness.NewWorld(t, harness.CallsThenAnswer(2, func(step int) llmtest.Reply {
		if !w.Exists("first") {
			return harness.Shell("mkdir first")
		}
		log.SetReadDeadline(time.Now().Add(5 * time.Second))
		for range 2 { // the start, and the verdict
			line := make([]byte, 8<<10)
			n, _, _ := log.ReadFrom(line)
			logged += string(line[:n])
		}
		log.Close()
		return harness.Shell("mkdir second")
	}))
	w.Write("../etc/crucible/policy.json", `{"syslog": true}`)
	w.Sh("chmod -R go-w ../etc")
	args := []string{"--auto-approve", "--output-format", "stream-json", "-p", "x"}
	if onOwnMachine(w, args...).FailedWith("storage"); len(w.Prompts()) > 0 {
		t.Error("it started without a system log")
	}

	log, err := net.ListenPacket("unixgram", w.Path("../dev/log"))
	if err != nil {
		t.Fatal(err)
	}
	run := onOwnMachine(w, args...)
	run.FailedWith("storage")
	harness.Contains(t, run.Stderr, "the policy /etc/crucible/policy.json requires the system log")
	harness.Contains(t, logged, "<86>", "crucible[", `"target":"mkdir first","verdict":"allow","by":"approve-all"`, `"project":"`+w.Project, `"auditHash":"`)
	if !w.Exists("first") || w.Exists("second") {
		t.Error("only the command that was logged may run")
	}
}

// A script stands for ssh here. Its server is this machine without the policy.
func TestInteropTheLaptopsPolicyBindsCrucibleSSH(t *testing.T) {
	w := harness.NewWorld(t, harness.Parrot)
	w.Write("../bin/source", `#!/bin/sh
		touch called; for command; do :; done
		exec env -i PATH="$PATH" HOME="$PWD/../server" unshare -m sh -c "mount -t tmpfs none /etc/crucible; $command"`)
	w.Write("../etc/crucible/policy.json", `{"endpoints": ["http://127.0.0.1:1"]}`)
	w.Sh("chmod -R go-w ../etc; mkdir ../server; install ../bin/source ../bin/ssh")
	w.Env = append(w.Env, "PATH="+w.Path("../bin")+":"+os.Getenv("PATH"))
	args := []string{"ssh", "web1", "--", "--auto-approve", "--output-format", "stream-json", "-p", "$ touch made"}
	harness.Contains(t, onOwnMachine(w, args...).FailedWith("config").Message, "/etc/crucible/policy.json does not allow the endpoint")
	if w.Exists("called") || len(w.Server.Requests()) > 0 {
		t.Error("ssh was started, or the endpoint was contacted")
	}

	w.Write("../etc/crucible/policy.json", `{"endpoints": ["`+w.Server.URL+`"], "deny": ["bash(touch:*)"]}`)
	run := onOwnMachine(w, args...)
	harness.WantResults(t, run, "!bash(touch:*)")
	harness.Lacks(t, run.Stdout, "set by the policy") // the rule has come from the laptop
}
