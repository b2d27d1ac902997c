package sessions

import (
	"os"
	"strings"
	"testing"
	"time"

	"crucible/agent/e2e/internal/harness"
)

func TestVerify(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	var result struct{ AuditHash string }
	w.Stream("-p", "$ echo one", "--auto-approve").Succeeded().Result().Decode(t, &result)
	harness.Contains(t, w.Run("audit", "--verify", "--expect", result.AuditHash).Succeeded().Stdout, "the chain holds", result.AuditHash, "0 line(s)")
	whole := w.Read(w.SessionFile())
	for text, want := range map[string]string{
		strings.Replace(whole, "echo one", "echo two", 1):       "line 2 was changed",
		whole[:strings.LastIndex(whole[:len(whole)-1], "\n")+1]: "its end was removed",
	} {
		w.Write(w.SessionFile(), text)
		if r := w.Run("audit", "--verify", "--expect", result.AuditHash); r.Code != 1 || !strings.Contains(r.Stderr, want) {
			t.Errorf("want %q: %+v", want, r)
		}
	}
	w.Write(w.SessionFile(), whole+`{"type":"mess`)
	harness.Contains(t, w.Run("audit", "--verify").Succeeded().Stdout, "is torn")
	harness.Lacks(t, w.Stream("-p", "a", "--no-session").Succeeded().Stdout, "auditHash")
}

func TestRunsModesAndTypedCommandsAreRecorded(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	w.Write("policy.json", `{"deny": ["bash(rm:*)"]}`)
	repl := w.REPL("--allow", "bash(echo:*)", "--policy", "policy.json", "--model", "m1")
	repl.Run("!false # " + strings.Repeat("x", 50))
	repl.Run("/plan")
	repl.Run("/plan off")
	repl.Run("hello")
	repl.Enter("/exit")
	repl.Wait()
	host, _ := os.Hostname()
	audit := w.Run("audit").Succeeded().Stdout
	harness.Contains(t, audit, "the user (free)  error    false #", `"host":"`+host, `"folder":"`+w.Project, `"endpoint":"http://127.0.0.1:`,
		`"model":"m1"`, `"sandbox":"off"`, `"allow":["bash(echo:*)"]`, `policy.json":{"deny":["bash(rm:*)"]`)
	if strings.Count(audit, `"mode":"settings"`) != 2 || strings.Count(audit, `"mode":"plan"`) != 1 {
		t.Errorf("each change of mode must stand once in\n%s", audit)
	}
	w.Run("audit", "--verify").Succeeded()
}

func TestTheSandboxOfACommandIsRecorded(t *testing.T) {
	w := harness.SandboxWorld(t, harness.Parrot)
	w.Run("-p", "$ true", "--auto-approve", "--sandbox", "read-only").Succeeded()
	harness.Contains(t, w.Run("audit").Succeeded().Stdout, "(confined: read-only)", `"mode":"allow-all"`)
}

func TestAuditOfEveryProject(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	w.Write("other/f", "")
	w.Run("-p", "$ echo old", "--auto-approve").Succeeded()
	old := w.SessionFile()
	w.Run("-p", "$ echo elsewhere", "--auto-approve", "--cwd", "other").Succeeded()
	harness.Contains(t, w.Run("audit", "--all", "--json").Succeeded().Stdout, "echo old", "echo elsewhere", `"project":"`+w.Path("other"))
	w.Write(old, strings.Replace(w.Read(old), "echo old", "echo OLD", 1))
	if r := w.Run("audit", "--all", "--verify"); r.Code != 1 || !strings.Contains(r.Stderr, "was changed") || !strings.Contains(r.Stdout, "holds") {
		t.Errorf("one of two is changed: %+v", r)
	}
	os.Chtimes(old, time.Time{}, time.Now().AddDate(0, 0, -8))
	recent := w.Run("audit", "--all", "--since", "7d").Succeeded().Stdout
	harness.Contains(t, recent, "echo elsewhere")
	harness.Lacks(t, recent, "echo old")
	harness.Contains(t, w.Run("audit", "--since", "soon").Stderr, "such as 12h")
}

func TestAForkCarriesTheChainOn(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	var original, fork struct{ SessionID, AuditHash string }
	w.Stream("-p", "$ echo one", "--auto-approve").Succeeded().Result().Decode(t, &original)
	file := w.SessionFile()
	w.Write(file, w.Read(file)+`{"type":"mess`) // as a kill leaves it
	before := w.Read(file)
	w.Stream("-p", "$ echo two", "--auto-approve", "--continue", "--fork").Succeeded().Result().Decode(t, &fork)
	for _, hash := range []string{original.AuditHash, fork.AuditHash} {
		harness.Contains(t, w.Run("audit", fork.SessionID, "--verify", "--expect", hash).Succeeded().Stdout, "the chain holds", fork.AuditHash)
	}
	if r := w.Run("audit", original.SessionID, "--verify", "--expect", fork.AuditHash); r.Code != 1 || w.Read(file) != before {
		t.Errorf("the original has changed: %+v", r)
	}

	w.Write(file, strings.Replace(before, "echo one", "echo ONE", 1))
	w.Stream("-p", "again", "--resume", original.SessionID, "--fork").Succeeded().Result().Decode(t, &fork)
	harness.Contains(t, w.Run("audit", fork.SessionID, "--verify").Stderr, "line 2 was changed") // a fork hides no change
}
