package permissions

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func permCheck(w *harness.World, want string, args ...string) harness.Run {
	w.T.Helper()
	r := w.Run(append([]string{"permissions", "check"}, args...)...).Succeeded()
	if !strings.HasPrefix(r.Stdout, want+" ") {
		w.T.Errorf("permissions check %q printed %q, want %s", args, r.Stdout, want)
	}
	return r
}

func TestPermissionsCheckUsesTheFlagsAndFilesOfARun(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, nil)
	w.Config(`{"allow": ["bash(make:*)", "bash(oops"], "deny": ["fetch(a.test)"]}`)
	w.Write(".crucible/settings.json", `{"deny": ["bash(rm:*)"]}`)
	w.Write("../other/a", "")

	harness.Contains(t, permCheck(w, "deny", "bash", "make && rm -r x", "--auto-approve").Stdout, "bash(rm:*)")
	harness.Contains(t, permCheck(w, "allow", "bash", "make all").Stderr, "bash(oops")
	permCheck(w, "ask", "bash", "$x", "--permission-mode", "allow-all")
	permCheck(w, "allow", "bash", "touch ran", "--allow", "bash(touch:*)")
	permCheck(w, "deny", "bash", "make", "--permission-mode=plan")
	permCheck(w, "deny", "bash", "make", "--disallowed-tools", "bash")
	permCheck(w, "deny", "fetch", "https://a.test/x")
	permCheck(w, "deny", "fetch", " https://a.test", "--auto-approve")
	permCheck(w, "deny", "fetch", "ftp://b.test", "--allow", "fetch(b.test)")
	permCheck(w, "allow", "fetch", "b.test/x", "--allow", "fetch(b.test)")
	permCheck(w, "ask", "mcp", "search:web")
	harness.Contains(t, w.Run("permissions", "check", "mcp", "mcp__search__web").Stderr, "SERVER:TOOL")
	permCheck(w, "ask", "write", "../other/a")
	permCheck(w, "allow", "write", "../other/a", "--add-dir", "../other")
	permCheck(w, "deny", "write", "../other/a", "--auto-approve", "--sandbox", "workspace")
	permCheck(w, "ask", "read", "~/.ssh/id_rsa")
	permCheck(w, "deny", "read", w.Home+"/config.json")
	permCheck(w, "deny", "read", "../other/a", "--inspect")
	harness.Lacks(t, permCheck(w, "ask", "write", "a\x1b[2Jb").Stdout, "\x1b")
	if w.Exists("ran") {
		t.Error("the check ran the command")
	}
}

func TestBadGrantsStopTheStart(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsAtOnce())
	harness.Contains(t, w.Stream("-p", "x", "--deny", "bash(rm").FailedWith("usage").Message, "bash(rm")
	for _, dir := range []string{"/", "..", "~", w.UserHome, "missing"} {
		harness.Contains(t, w.Stream("-p", "x", "--add-dir", dir).FailedWith("usage").Message, "cannot add")
	}
	w.Write(".crucible/settings.json", "{\"deny\": [\n\"shell(rm)\"]}")
	harness.Contains(t, w.Stream("-p", "x").FailedWith("config").Message, "settings.json:2", "shell(rm)")
	if len(w.Server.Requests()) > 0 {
		t.Error("the model was called")
	}
}

func TestEachRefusalNamesFlagsThatPermitIt(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsAtOnce("bash touch 'a b' && echo hi > log", `write_file {"path":"it's (1)/*/a","content":""}`,
		`write_file {"path":"../other/new/a","content":""}`))
	w.Write("../other/keep", "")
	refused := w.Stream("-p", "x")
	harness.WantOutcomes(refused, "---")
	if len(refused.Result().Denied) != 3 || strings.Count(refused.Stderr, "\n") != 4 || w.Exists("a b") || w.Exists("../other/new") {
		t.Fatalf("want three refusals, a line each, one that counts them, and no effect:\n%s%s", refused.Stdout, refused.Stderr)
	}
	w.Stream("-p", "x", "--strict").FailedWith("incomplete")

	script := `exec "$0" -p x --output-format stream-json`
	each, _, _ := strings.Cut(refused.Stderr, "crucible: 3 calls were refused")
	for line := range strings.Lines(each) {
		flags, _, _ := strings.Cut(line[strings.Index(line, " --"):], " would permit")
		script += flags
	}
	pasted := w.Command()
	pasted.Path, pasted.Args = "/bin/sh", []string{"sh", "-c", script, w.Binary}
	harness.WantOutcomes(w.Start(pasted)(), "+++")
}

func TestDeniesHoldUnderApproveAll(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsAtOnce("bash env A=1 rm kept", "bash x=rm; $x kept", `read_file {"path":"alias"}`, "bash cat < .env",
		`read_file {"path":"../home/config.json"}`, "bash cat kept",
		`grep {"pattern":"TOKEN"}`, `grep {"pattern":"TOKEN","path":".."}`, `write_file {"path":"../home/AGENTS.md","content":"x"}`,
		`edit_file {"path":".env","old_string":"TOKEN=h?","new_string":""}`))
	w.Config(`{"deny": ["bash(rm:*)", "read(**/.env)"]} // TOKEN=hush`)
	w.Write(".env", "TOKEN=hush")
	w.Write("../user/.netrc", "TOKEN=hush")
	w.Write("kept", "TOKEN is "+harness.Key)
	w.Link("alias", ".env")
	results := harness.WantOutcomes(w.Stream("-p", "see @.env and @alias", "--auto-approve"), "-----+++--")
	harness.Contains(t, results[6].Output, "kept")
	for _, request := range w.Server.Requests() {
		harness.Lacks(t, string(request.Body), "hush", harness.Key)
	}
}

func TestAuditListsEveryCall(t *testing.T) {
	t.Parallel()
	main := harness.CallsAtOnce(`read_file {"path":"whole"}`, `read_file {"path":"long","limit":1}`, `write_file {"path":"new","content":"x"}`,
		"bash false", "bash rm x\n\x1b[2Jforged", "bash make", `spawn_subagents {"tasks":[{"prompt":"child","type":"explore"}]}`)
	child := harness.CallsAtOnce(`write_file {"path":"other","content":"x"}`)
	w := harness.NewWorld(t, func(request llmtest.Request) llmtest.Reply {
		if strings.Contains(request.Messages[1].Content, "child") {
			return child(request)
		}
		return main(request)
	})
	w.Write("whole", "a\n")
	w.Write("long", "a\nb\n")
	if r := w.Run("audit"); r.Code != 1 {
		t.Errorf("an audit without a session gave %+v", r)
	}
	id := w.Stream("-p", "x", "--allow", "write(*)", "--allow", "bash(false)", "--allow", "spawn", "--deny", "bash(rm:*)").Result().SessionID

	var got []string
	for line := range strings.Lines(w.Run("audit", id, "--json").Succeeded().Stdout) {
		var entry struct {
			Time                               time.Time
			Tool, Target, Verdict, By, Outcome string
		}
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Time.IsZero() || entry.Target == "" {
			t.Errorf("%v in %s", err, line)
		}
		got = append(got, strings.Join([]string{entry.Tool, entry.Verdict, entry.By, entry.Outcome}, "/"))
	}
	want := []string{"read_file/allow/local read/ok", "read_file/allow/local read/ok", "write_file/allow/write(*)/ok", "bash/allow/bash(false)/error",
		"bash/deny/bash(rm:*)/refused", "bash/deny/nobody to ask/refused", "spawn_subagents/allow/spawn/ok", "write_file/deny/read-only/refused"}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	w.Write(".crucible/settings.json", "{broken")
	table := w.Run("audit").Succeeded().Stdout
	harness.Contains(t, table, id, "sub-agent", "changed:\n  new\n", "whole:\n  whole\n", "in part:\n  long\n")
	harness.Lacks(t, table, "\x1b", "\nforged")
}

func TestVerdictIsOnDiskBeforeItsAction(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsAtOnce("bash "+filepath.Base(harness.Binary(t))+" audit --json"))
	w.Env = append(w.Env, "PATH="+filepath.Dir(w.Binary)+":"+os.Getenv("PATH"))
	results := harness.WantOutcomes(w.Stream("-p", "x", "--allow", "bash(crucible audit:*)"), "+")
	harness.Contains(t, results[0].Output, `"verdict":"allow"`, `"by":"bash(crucible audit:*)"`)
}

// A wrapper script sets a mode, and its caller adds another.
func TestTheLastPermissionModeWins(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, nil)
	for flags, want := range map[string]string{
		"--permission-mode allow-all --permission-mode settings": "ask",
		"--permission-mode allow-all --permission-mode plan":     "ask",
		"--permission-mode plan --permission-mode allow-all":     "allow",
		"--auto-approve --permission-mode plan":                  "allow",
	} {
		verdict := w.Run(strings.Fields("permissions check fetch example.test " + flags)...).Succeeded().Stdout
		if !strings.HasPrefix(verdict, want) {
			t.Errorf("with %s the verdict is %q, want %s", flags, verdict, want)
		}
	}
}
