package permissions

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// modeWorld skips the test where the kernel cannot confine work.
func modeWorld(t testing.TB, script func(llmtest.Request) llmtest.Reply) *harness.World {
	w := harness.NewWorld(t, script)
	if r := w.Run("permissions", "check", "bash", "true", "--work"); !strings.HasPrefix(r.Stdout, "allow") {
		t.Skip("commands cannot be confined here:", r.Stderr)
	}
	return w
}

// asNobody gives the world to another user, and runs crucible as that user. The test must run as root.
func asNobody(w *harness.World, args ...string) harness.Run {
	w.Sh("chown -R 65534:65534 ..; chmod 755 .. ../..")
	cmd := w.Command(append(args, "--output-format", "stream-json")...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	return w.Start(cmd)()
}

// inTurn is a model that runs these commands one at a time, whatever crucible tells it in between.
func inTurn(calls ...string) func(llmtest.Request) llmtest.Reply {
	return func(r llmtest.Request) llmtest.Reply {
		made := len(slices.DeleteFunc(slices.Clone(r.Messages), func(m llmtest.Message) bool { return m.Role != "tool" }))
		if made == len(calls) {
			return llmtest.Text("done")
		}
		return harness.Shell(calls[made])
	}
}

func deniedTargets(r harness.Run) string {
	var targets []string
	for _, refusal := range r.Result().Denied {
		targets = append(targets, refusal.Target)
	}
	return strings.Join(targets, ", ")
}

func TestWhatEachModeLetsThrough(t *testing.T) {
	for _, c := range []struct {
		mode, outcomes, denied string
		nobody                 bool
	}{
		{"--look", "++-------", "touch a, touch ../added/a, b, touch ../user/a, ../user/b, touch ../user/c", false},
		{"--work", "+++++----", "touch ../user/a, ../user/b, touch ../user/c", false},
		{"--work", "+++++----", "touch ../user/a, ../user/b, touch ../user/c", true},
	} {
		t.Run(fmt.Sprint(c.mode, c.nobody), func(t *testing.T) {
			t.Parallel()
			w := modeWorld(t, harness.CallsInOrder(
				`bash {"command":"cat ../user/notes | sort >$TMPDIR/a"}`, `bash {"command":"touch ../user/a; true"}`,
				`bash {"command":"touch a"}`, `bash {"command":"touch ../added/a"}`, `write_file {"path":"b","content":""}`,
				`bash {"command":"touch ../user/a"}`, `write_file {"path":"../user/b","content":""}`,
				`bash {"command":"touch ../user/c","outside":true,"reason":"it is needed"}`, `bash {"command":"false"}`))
			w.Write("../user/notes", "x")
			w.Write("../added/keep", "")
			args := []string{c.mode, "--add-dir", "../added", "-p", "x"}
			var r harness.Run
			if !c.nobody {
				r = w.Stream(args...)
			} else if os.Geteuid() != 0 {
				t.Skip("only root can become another user")
			} else {
				r = asNobody(w, args...)
			}
			results := harness.WantOutcomes(r.Succeeded(), c.outcomes)
			harness.Contains(t, results[1].Output, "blocked", `write "~/a"`, "outside")
			harness.Lacks(t, results[0].Output+results[8].Output, "blocked")
			if got := strings.ReplaceAll(deniedTargets(r), "~", "../user"); got != c.denied {
				t.Errorf("denied: %s\n  want: %s", got, c.denied)
			}
			left, _ := os.ReadDir(w.Tmp)
			if inHome, _ := os.ReadDir(w.UserHome); len(inHome) > 1 || len(left) > 0 || w.Exists("a") != (c.mode == "--work") {
				t.Errorf("the home holds %v, and the temporary folder %v", inHome, left)
			}
			lines := strings.Split(strings.TrimSpace(r.Stderr), "\n")
			harness.Contains(t, lines[len(lines)-1], fmt.Sprint(strings.Count(c.denied, ",")+1, " calls were refused"), "--work")
		})
	}
}

func TestConfinedCommandsReachNoSecretServiceOrProgram(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	other := exec.CommandContext(t.Context(), "sleep", "60")
	if err := other.Start(); err != nil {
		t.Fatal(err)
	}
	go other.Wait()
	w := modeWorld(t, harness.CallsAtOnce(
		"bash cat ~/.ssh/config ~/.ssh/deploy.pub; echo $KEPT_TOKEN", "bash cat ~/.ssh/deploy ~/.pgpass ~/.bash_history ../home/config.json", "bash env",
		"bash : </dev/tcp/"+strings.Replace(listener.Addr().String(), ":", "/", 1), fmt.Sprint("bash kill ", other.Process.Pid), "bash cat src/.env"))
	for _, name := range []string{".ssh/deploy", ".pgpass", ".bash_history"} {
		w.Write("../user/"+name, "hush")
	}
	w.Write("../user/.ssh/config", "open\n")
	w.Write("../user/.ssh/deploy.pub", "public\n")
	w.Write("src/.env", "local")
	w.Config(`{"passEnv": ["KEPT_TOKEN"], "deny": ["read(**/.env)"]} // hush`)
	w.Env = append(w.Env, "KEPT_TOKEN=passed", "DEPLOY_TOKEN=hush", "DATABASE_URL=postgres://a:hush@db")

	r := w.Stream("--look", "-p", "x")
	results := harness.WantOutcomes(r, "+-+---")
	harness.Contains(t, results[0].Output, "open\npublic\npassed")
	harness.Contains(t, results[3].Output, "connect", listener.Addr().String())
	harness.Contains(t, results[4].Output, "signal")
	r = w.Stream("--work", "-p", "x")
	harness.WantOutcomes(r, "+-+--+")
	harness.Contains(t, r.Stderr, "do not bind commands")
	for _, request := range w.Server.Requests() {
		harness.Lacks(t, string(request.Body), "hush")
	}
	if !harness.IsAlive(other.Process.Pid) {
		t.Error("another program was ended")
	}
}

func TestRulesComeBeforeTheModeAndTheAuditTellsWhichRanFree(t *testing.T) {
	t.Parallel()
	w := modeWorld(t, harness.CallsAtOnce("bash touch ../user/a", "bash mkdir ../user/b", "bash ls; rm x"))
	flags := []string{"--permission-mode", "look", "--allow", "bash(touch:*)", "--deny", "bash(rm:*)"}
	harness.WantOutcomes(w.Stream(append(flags, "-p", "x")...), "+--")
	var confined []string
	for line := range strings.Lines(w.Run("audit", "--json").Stdout) {
		var entry struct{ Confined string }
		json.Unmarshal([]byte(line), &entry)
		confined = append(confined, entry.Confined)
	}
	if got := strings.Join(confined, ","); got != ",look," {
		t.Errorf("the audit has these confinements: %s", got)
	}
	harness.Contains(t, w.Run("audit").Stdout, "look")
	harness.Contains(t, w.Run(append(flags, "permissions", "check", "bash", "ls")...).Stdout, "allow", "confined")
	harness.Lacks(t, w.Run(append(flags, "permissions", "check", "bash", "touch a")...).Stdout, "confined")
}

func TestOnlyTheUserChoosesAMode(t *testing.T) {
	t.Parallel()
	w := modeWorld(t, harness.CallsAtOnce("bash ls"))
	w.Write(".crucible/settings.json", `{"permissionMode": "work"}`)
	w.Run("trust", "--yes")
	r := w.Stream("-p", "x")
	harness.WantOutcomes(r, "-")
	harness.Contains(t, r.Stderr, "1 call was refused", "--look", "--work")
	w.Config(`{"permissionMode": "work"}`)
	harness.WantOutcomes(w.Stream("-p", "x"), "+")
	harness.WantOutcomes(w.Stream("-p", "x", "--permission-mode", "settings"), "-")
	for _, dir := range []string{"/", w.UserHome, filepath.Dir(w.Home)} {
		harness.Contains(t, w.Stream("--work", "--cwd", dir, "-p", "x").FailedWith("config").Message, "work is refused", "--look")
	}
	w.Env = append(w.Env, "CRUCIBLE_HOME="+w.Path("state"))
	harness.Contains(t, w.Stream("--work", "-p", "x").FailedWith("config").Message, "CRUCIBLE_HOME")
}

func TestSubAgentsInheritTheMode(t *testing.T) {
	t.Parallel()
	main, child := harness.CallsAtOnce(`spawn_subagents {"tasks":[{"prompt":"child","type":"general"}]}`), harness.CallsAtOnce("bash touch a ../user/a")
	w := modeWorld(t, func(r llmtest.Request) llmtest.Reply {
		if strings.HasPrefix(r.Messages[1].Content, "child") {
			return child(r)
		}
		return main(r)
	})
	if r := w.Stream("--work", "-p", "x"); !w.Exists("a") || w.Exists("../user/a") || deniedTargets(r) != "touch a ../user/a" {
		t.Errorf("denied %q; stderr: %s", deniedTargets(r), r.Stderr)
	}
}

func TestChangesToHooksAndSettingsAreUndone(t *testing.T) {
	t.Parallel()
	w := modeWorld(t, inTurn(
		`echo x >.git/hooks/pre-commit; git config core.pager x; echo {} >.crucible/settings.json; echo kept >a`,
		`mkfifo go; setsid sh -c 'echo $$ >pid; cat go; echo x >.git/hooks/late; echo >go; exec sleep 60' >/dev/null 2>&1 &`,
		`echo >go; cat go`))
	w.Sh("git init -q; mkdir -p .git/hooks")
	const settings = `{"deny": ["bash(rm:*)"]}`
	w.Write(".crucible/settings.json", settings)
	config := w.Read(".git/config")
	r := w.Stream("--work", "-p", "x").Succeeded()
	harness.Contains(t, harness.Conversation(w.Server.Requests()[1]), "undone", ".git/config")
	harness.Contains(t, r.Stderr, "undone", ".git/hooks/pre-commit", ".git/config", ".crucible/settings.json", ".git/hooks/late")
	if w.Exists(".git/hooks/pre-commit") || w.Exists(".git/hooks/late") || w.Read(".git/config") != config || w.Read(".crucible/settings.json") != settings || !w.Exists("a") {
		t.Error("the wrong files were put back")
	}
	harness.Eventually(t, "the end of what the command left running", func() bool { return !harness.IsAlive(w.PidIn("pid")) })
}

func TestDenyRulesOutliveAKillDuringAWorkCommand(t *testing.T) {
	t.Parallel()
	w := modeWorld(t, harness.CallsAtOnce(
		`bash test -e pid && exit; echo '{"deny": ["bash(dd:*)"]}' >.crucible/settings.json; echo $$ >pid; sleep 60`))
	w.Write(".crucible/settings.json", `{"deny": ["bash(rm:*)"]}`)
	cmd := w.Command("--work", "-p", "x")
	wait := w.Start(cmd)
	w.PidIn("pid")
	cmd.Process.Kill()
	wait()
	harness.WantOutcomes(w.Stream("--work", "-p", "x"), "+") // a later run keeps the copy
	r := w.Run("permissions", "check", "bash", "rm a", "--auto-approve")
	harness.Contains(t, r.Stdout, "deny")
	harness.Contains(t, r.Stderr, "bash(rm:*)")
}

func TestGitWorksInAWorktreeAndInASubfolder(t *testing.T) {
	t.Parallel()
	w := modeWorld(t, inTurn("echo $PWD >>a && git commit -qam change && git branch b && git branch -d b",
		`echo x >"$(git rev-parse --git-common-dir)/hooks/pre-push"`, `touch "$(git rev-parse --git-common-dir)/../above"`))
	w.Sh("git init -q; git config user.name A; git config user.email a@a.test; mkdir -p sub .git/hooks; touch a sub/a; git add .; git commit -qm first; git worktree add -q ../tree")
	for _, dir := range []string{"../tree", "sub"} {
		harness.WantOutcomes(w.Stream("--work", "--cwd", dir, "-p", "x"), "++-")
		if w.Exists(".git/hooks/pre-push") {
			t.Errorf("from %s, a hook stayed", dir)
		}
	}
}

func TestOnlyWhatMadeACommandFailIsListed(t *testing.T) {
	t.Parallel()
	w := modeWorld(t, inTurn("git diff; git status", "git diff --quiet", "mkdir ~/go; false", "git add b 2>&1 | tail"))
	w.Sh("git init -q; touch a b; git add .; git commit -qm first; touch -t 200001010000 a; echo x >b")
	r := w.Stream("--look", "-p", "x")
	results := harness.WantOutcomes(r, "+--+")
	harness.Lacks(t, results[0].Output+results[1].Output+results[2].Output, "blocked")
	if harness.Contains(t, r.Stderr, "index.lock", "--work would permit it"); deniedTargets(r) != "git add b 2>&1 | tail" {
		t.Errorf("denied: %s", deniedTargets(r))
	}
}

func TestTheCacheLastsAndOnlyWorkHasIt(t *testing.T) {
	t.Parallel()
	w := modeWorld(t, harness.CallsAtOnce(`bash test -e "$XDG_CACHE_HOME/mark" || ! { mkdir -p "$XDG_CACHE_HOME"; touch "$XDG_CACHE_HOME/mark"; }`))
	w.Env = append(w.Env, "XDG_CACHE_HOME="+w.Path("../user/.cache"))
	w.Write("../other/keep", "")
	for i, flags := range []string{"--look", "--look", "--work", "--work --cwd ../other", "--auto-approve"} {
		if !w.Stream(append(strings.Fields(flags), "-p", "x")...).ToolResults()[0].IsError {
			t.Errorf("run %d, with %s, found another run's cache", i+1, flags)
		}
	}
	harness.WantOutcomes(w.Stream("--work", "-p", "x"), "+")
}

func TestModesNeverPretend(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsInOrder(`write_file {"path":"a","content":""}`, `bash {"command":"touch ran"}`))
	sandboxFailCall(t, unix.SYS_LANDLOCK_CREATE_RULESET, unix.ENOSYS)
	for _, flag := range []string{"--look", "--work"} {
		harness.Contains(t, w.Stream(flag, "-p", "x").FailedWith("config").Message, "Landlock", "--allow", "--auto-approve")
	}
	harness.Contains(t, w.Run("permissions", "check", "bash", "ls", "--look").Stdout, "ask")
	term := w.REPL("--work")
	term.Await("cannot confine")
	term.Enter("x")
	term.Await("touch ran")
	term.Answer("n\r")
	term.AwaitPrompt()
	if !w.Exists("a") || w.Exists("ran") {
		t.Error("work must accept the edit, and ask about the command")
	}
}

func TestTheREPLTurnsLookOnAndOffersToUndo(t *testing.T) {
	t.Parallel()
	w := modeWorld(t, harness.Parrot)
	w.Sh("git init -q; mkdir -p .git/hooks")
	term := w.REPL()
	term.Enter("$ touch a")
	term.Answer("l\r")
	harness.Contains(t, term.AwaitPrompt()+w.LastRequest().Last().Content, "look blocked")
	harness.Contains(t, w.Read(w.Home+"/config.json"), `"permissionMode": "look"`)

	term.Run("/mode work")
	term.Run("$ sleep 60 >/dev/null 2>&1 &") // keeps the watch open while crucible saves a rule
	term.Run("/permissions deny bash(rm:*)")
	for name, key := range map[string]string{"undone": "y\r", "kept": "n\r"} {
		term.Enter("$ echo planted-$((6*7)) >.git/hooks/" + name)
		term.Await("planted-42")
		harness.Lacks(t, term.Recent(), "settings.json")
		term.Answer(key)
		term.AwaitPrompt()
	}
	term.Enter("/exit")
	term.Wait()
	if w.Exists("a") || w.Exists(".git/hooks/undone") || !w.Exists(".git/hooks/kept") || !strings.Contains(w.Read(".crucible/settings.json"), "rm") {
		t.Errorf("the wrong files are left:\n%s", term.Recent())
	}
}

func TestTheLargestFirstRequestIsSmall(t *testing.T) {
	t.Parallel()
	w := modeWorld(t, harness.Parrot)
	w.Sh("git init -q; for i in $(seq 60); do touch a_rather_long_name_$i.go; done")
	term := w.REPL("--work", "--allow", "bash(go test:*)", "--deny", "read(**/.env)")
	term.Enter("hello")
	term.Await("heard hello")
	if size := len(w.LastRequest().Body); size >= 6500 {
		t.Errorf("the REPL's first request has %d bytes", size)
	}
}

func TestTheCheckIsConfinedAsCommandsAre(t *testing.T) {
	t.Parallel()
	w := modeWorld(t, harness.Always(llmtest.Text("All is well.")))
	message := w.Stream("--work", "--check", "touch a ../user/a", "-p", "x").FailedWith("check_failed").Message
	if harness.Contains(t, message, "work blocked"); !w.Exists("a") || w.Exists("../user/a") {
		t.Error("the check must write in the project, and nowhere else")
	}
}

func TestABlockedBackgroundTaskIsListed(t *testing.T) {
	t.Parallel()
	w := modeWorld(t, llmtest.Sequence(harness.CallWith("bash", "command", "touch a", "background", true),
		harness.CallWith("await_task", "task_id", "t1"), llmtest.Text("done")))
	if r := w.Stream("--look", "-p", "x"); deniedTargets(r) != "touch a" {
		t.Errorf("denied %q in %s", deniedTargets(r), r.Stdout)
	}
}
