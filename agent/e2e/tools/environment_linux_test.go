package tools

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/agent/proc"
	"crucible/llm/llmtest"
)

func TestARunningCommandEndsWhenCrucibleIsKilled(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(
		harness.Shell("sleep 60 >/dev/null 2>&1 & echo $! >service"),
		harness.Shell(`env -i timeout 60 sleep 60 & echo $! >own-group
			setsid sh -c 'echo $$ >own-session; exec sleep 60' &
			(setsid sh -c 'echo $$ >daemon; exec sleep 60' >/dev/null 2>&1 &)
			sh -c 'trap "" TERM HUP IO; echo $$ >stubborn; exec sleep 60' | cat`)))
	cmd := w.Command("-p", "go", "--auto-approve")
	wait := w.Start(cmd)
	service, ownGroup, stubborn := w.PidIn("service"), w.PidIn("own-group"), w.PidIn("stubborn")
	defer syscall.Kill(service, syscall.SIGKILL)
	ownSession, daemon := w.PidIn("own-session"), w.PidIn("daemon")
	cmd.Process.Kill()
	wait()
	harness.Eventually(t, "the children to end", func() bool {
		return !slices.ContainsFunc([]int{ownGroup, stubborn, ownSession, daemon}, harness.IsAlive)
	})
	if !harness.IsAlive(service) {
		t.Error("the service of a finished command was ended")
	}
}

func TestProcessOneLeavesNoZombie(t *testing.T) {
	t.Parallel()
	asInit := &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWPID | syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	probe := exec.Command("true")
	if probe.SysProcAttr = asInit; probe.Run() != nil {
		t.Skip("this user cannot make a process namespace")
	}
	// kill -0 finds a zombie too, so the loop ends only once the orphans have been collected.
	w := harness.NewWorld(t, llmtest.Sequence(
		harness.Shell(`sleep 0.05 & echo $! >orphans; setsid sleep 0.05 & echo $! >>orphans; echo parent $PPID`),
		harness.Shell(`for pid in $(cat orphans); do while kill -0 $pid 2>&-; do sleep 0.05; done; done; exit 7`), llmtest.Text("ok")))
	cmd := w.Command("-p", "go", "--auto-approve", "--output-format", "stream-json")
	cmd.SysProcAttr = asInit
	harness.WantResults(t, w.Start(cmd)().Succeeded(), "parent 1\n", "!exit status 7")
}

func TestALoopOverAListKeepsItOrIsTold(t *testing.T) {
	t.Parallel()
	const loop = `while read f; do "$0" -p "check $f"; done`
	for _, c := range []struct{ script, prompts, notice string }{
		{loop + " <list", "check a,check b,check c", "is left to it"},
		{"cat list | " + loop, "check a\n\nb\nc", "add </dev/null"},
		{`"$0" -p review <list`, "review\n\na\nb\nc", ""},
		{`cat list | "$0" -p review`, "review\n\na\nb\nc", ""},
		{`{ read f; "$0" -p review --stdin; } <list`, "review\n\nb\nc", ""},
	} {
		w := harness.NewWorld(t, harness.Always(llmtest.Text("ok")))
		w.Write("list", "a\nb\nc\n")
		cmd := w.Command()
		cmd.Path, cmd.Args = "/bin/sh", []string{"sh", "-c", c.script, w.Binary}
		r := w.Start(cmd)().Succeeded()
		if got := strings.TrimSpace(strings.Join(w.Prompts(), ",")); got != c.prompts || !strings.Contains(r.Stderr, c.notice) || c.notice == "" && r.Stderr != "" {
			t.Errorf("%s: the prompts were %q, and stderr %q", c.script, got, r.Stderr)
		}
	}
}

func init() {
	if os.Getenv(harness.RoleVariable) == "on terminal" {
		p, _ := proc.Shell{Dir: "/"}.OnTerminal(context.Background(), `echo asking >&2; read -r word </dev/tty; echo "${#word} letters"; exit 3`)
		status, _ := p.Exit()
		fmt.Printf("kept %q, %s\n", p.Output(), status)
		os.Exit(0)
	}
}

func TestAScriptOnTheTerminalKeepsItsOutputAndNotTheTyping(t *testing.T) {
	t.Parallel()
	term := harness.StartOnTerminal(t, harness.NewWorld(t, nil).StandIn("on terminal"), 80, 24)
	term.Await("asking")
	term.Send("hunter2\r")
	term.Await("\n7 letters", `kept "asking\n7 letters\n", exit status 3`)
}

func TestAConfinedPipelineReportsItsFailureToo(t *testing.T) {
	w := harness.SandboxWorld(t, harness.CallsInOrder(`bash {"command":"ls missing 2>&1 | tail -1"}`, `bash {"command":"yes | head -1"}`))
	for _, mode := range []string{"--look", "--work"} {
		harness.WantResults(t, w.Stream("-p", "go", mode).Succeeded(), "command 1 of 2 in the last pipeline failed", "y\n[exit status 0]")
	}
}
