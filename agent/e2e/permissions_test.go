package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"crucible/llm/llmtest"
)

// permCalls is a script that makes all the calls at once, each a tool's name and its arguments, and then ends.
func permCalls(calls ...string) func(llmtest.Request) llmtest.Reply {
	return func(request llmtest.Request) (reply llmtest.Reply) {
		if request.Last().Role == "tool" {
			return llmtest.Text("done")
		}
		for _, call := range calls {
			name, arguments, _ := strings.Cut(call, " ")
			if name == "bash" {
				arguments = shell(arguments).Calls[0].Arguments
			}
			reply.Calls = append(reply.Calls, llmtest.ToolCall{Name: name, Arguments: arguments})
		}
		return reply
	}
}

// permOutcomes checks the results of a run, given as + for a success and - for an error, and returns them.
func permOutcomes(r run, want string) []event {
	r.t.Helper()
	results, got := r.succeeded().toolResults(), ""
	for _, result := range results {
		got += map[bool]string{false: "+", true: "-"}[result.IsError]
	}
	if got != want {
		r.t.Fatalf("the results are %s, want %s\n%s%s", got, want, r.Stdout, r.Stderr)
	}
	return results
}

func permCheck(w *world, want string, args ...string) run {
	w.t.Helper()
	r := w.run(append([]string{"permissions", "check"}, args...)...).succeeded()
	if !strings.HasPrefix(r.Stdout, want+" ") {
		w.t.Errorf("permissions check %q printed %q, want %s", args, r.Stdout, want)
	}
	return r
}

func permLink(w *world, name, target string) {
	w.t.Helper()
	if err := os.Symlink(target, w.path(name)); err != nil {
		w.t.Fatal(err)
	}
}

func TestPermissionsCheckUsesTheFlagsAndFilesOfARun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.config(`{"allow": ["bash(make:*)", "bash(oops"], "deny": ["fetch(a.test)"]}`)
	w.write(".crucible/settings.json", `{"deny": ["bash(rm:*)"]}`)
	w.write("../other/a", "")

	contains(t, permCheck(w, "deny", "bash", "make && rm -r x", "--auto-approve").Stdout, "bash(rm:*)")
	contains(t, permCheck(w, "allow", "bash", "make all").Stderr, "bash(oops")
	permCheck(w, "ask", "bash", "$x", "--permission-mode", "allow-all")
	permCheck(w, "allow", "bash", "touch ran", "--allow", "bash(touch:*)")
	permCheck(w, "deny", "bash", "make", "--permission-mode=plan")
	permCheck(w, "deny", "bash", "make", "--disallowed-tools", "bash")
	permCheck(w, "deny", "fetch", "https://a.test/x")
	permCheck(w, "deny", "fetch", " https://a.test", "--auto-approve")
	permCheck(w, "deny", "fetch", "ftp://b.test", "--allow", "fetch(b.test)")
	permCheck(w, "allow", "fetch", "b.test/x", "--allow", "fetch(b.test)")
	permCheck(w, "ask", "mcp", "search:web")
	contains(t, w.run("permissions", "check", "mcp", "mcp__search__web").Stderr, "SERVER:TOOL")
	permCheck(w, "ask", "write", "../other/a")
	permCheck(w, "allow", "write", "../other/a", "--add-dir", "../other")
	permCheck(w, "deny", "write", "../other/a", "--auto-approve", "--sandbox", "workspace")
	permCheck(w, "ask", "read", "~/.ssh/id_rsa")
	permCheck(w, "deny", "read", w.Home+"/config.json")
	permCheck(w, "deny", "read", "../other/a", "--inspect")
	lacks(t, permCheck(w, "ask", "write", "a\x1b[2Jb").Stdout, "\x1b")
	if w.exists("ran") {
		t.Error("the check ran the command")
	}
}

func TestBadGrantsStopTheStart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, permCalls())
	contains(t, w.stream("-p", "x", "--deny", "bash(rm").failedWith("usage").Message, "bash(rm")
	for _, dir := range []string{"/", "..", "~", w.UserHome, "missing"} {
		contains(t, w.stream("-p", "x", "--add-dir", dir).failedWith("usage").Message, "cannot add")
	}
	w.write(".crucible/settings.json", "{\"deny\": [\n\"shell(rm)\"]}")
	contains(t, w.stream("-p", "x").failedWith("config").Message, "settings.json:2", "shell(rm)")
	if len(w.Server.Requests()) > 0 {
		t.Error("the model was called")
	}
}

func TestEachRefusalNamesFlagsThatPermitIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, permCalls("bash touch 'a b' && echo hi > log", `write_file {"path":"it's (1)/*/a","content":""}`,
		`write_file {"path":"../other/new/a","content":""}`))
	w.write("../other/keep", "")
	refused := w.stream("-p", "x")
	permOutcomes(refused, "---")
	if len(refused.result().Denied) != 3 || strings.Count(refused.Stderr, "\n") != 3 || w.exists("a b") || w.exists("../other/new") {
		t.Fatalf("want three refusals, a line each, and no effect:\n%s%s", refused.Stdout, refused.Stderr)
	}
	w.stream("-p", "x", "--strict").failedWith("incomplete")

	script := `exec "$0" -p x --output-format stream-json`
	for line := range strings.Lines(refused.Stderr) {
		flags, _, _ := strings.Cut(line[strings.Index(line, " --"):], " would permit")
		script += flags
	}
	pasted := w.command()
	pasted.Path, pasted.Args = "/bin/sh", []string{"sh", "-c", script, binary}
	permOutcomes(w.start(pasted)(), "+++")
}

func TestDeniesHoldUnderApproveAll(t *testing.T) {
	t.Parallel()
	w := newWorld(t, permCalls("bash env A=1 rm kept", "bash x=rm; $x kept", `read_file {"path":"alias"}`, "bash cat < .env",
		`read_file {"path":"../home/config.json"}`, `write_file {"path":"../home/AGENTS.md","content":"x"}`,
		`grep {"pattern":"TOKEN"}`, `grep {"pattern":"TOKEN","path":".."}`, "bash cat kept",
		`edit_file {"path":".env","old_string":"TOKEN=h?","new_string":""}`))
	w.config(`{"deny": ["bash(rm:*)", "read(**/.env)"]} // TOKEN=hush`)
	w.write(".env", "TOKEN=hush")
	w.write("../user/.netrc", "TOKEN=hush")
	w.write("kept", "TOKEN is "+testKey)
	permLink(w, "alias", ".env")
	results := permOutcomes(w.stream("-p", "see @.env and @alias", "--auto-approve"), "------+++-")
	contains(t, results[6].Output, "kept")
	for _, request := range w.Server.Requests() {
		lacks(t, string(request.Body), "hush", testKey)
	}
}

func TestAuditListsEveryCall(t *testing.T) {
	t.Parallel()
	main := permCalls(`read_file {"path":"whole"}`, `read_file {"path":"long","limit":1}`, `write_file {"path":"new","content":"x"}`,
		"bash false", "bash rm x\n\x1b[2Jforged", "bash make", `spawn_subagents {"tasks":[{"prompt":"child","type":"explore"}]}`)
	child := permCalls(`write_file {"path":"other","content":"x"}`)
	w := newWorld(t, func(request llmtest.Request) llmtest.Reply {
		if strings.Contains(request.Messages[1].Content, "child") {
			return child(request)
		}
		return main(request)
	})
	w.write("whole", "a\n")
	w.write("long", "a\nb\n")
	if r := w.run("audit"); r.Code != 1 {
		t.Errorf("an audit without a session gave %+v", r)
	}
	id := w.stream("-p", "x", "--allow", "write(*)", "--allow", "bash(false)", "--allow", "spawn", "--deny", "bash(rm:*)").result().SessionID

	var got []string
	for line := range strings.Lines(w.run("audit", id, "--json").succeeded().Stdout) {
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
	w.write(".crucible/settings.json", "{broken")
	table := w.run("audit").succeeded().Stdout
	contains(t, table, id, "sub-agent", "changed:\n  new\n", "whole:\n  whole\n", "in part:\n  long\n")
	lacks(t, table, "\x1b", "\nforged")
}

func TestVerdictIsOnDiskBeforeItsAction(t *testing.T) {
	t.Parallel()
	w := newWorld(t, permCalls("bash "+filepath.Base(binary)+" audit --json"))
	w.Env = append(w.Env, "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
	results := permOutcomes(w.stream("-p", "x", "--allow", "bash(crucible audit:*)"), "+")
	contains(t, results[0].Output, `"verdict":"allow"`, `"by":"bash(crucible audit:*)"`)
}

// A wrapper script sets a mode, and its caller adds another.
func TestTheLastPermissionModeWins(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	for flags, want := range map[string]string{
		"--permission-mode allow-all --permission-mode settings": "ask",
		"--permission-mode allow-all --permission-mode plan":     "ask",
		"--permission-mode plan --permission-mode allow-all":     "allow",
		"--auto-approve --permission-mode plan":                  "allow",
	} {
		verdict := w.run(strings.Fields("permissions check fetch example.test " + flags)...).succeeded().Stdout
		if !strings.HasPrefix(verdict, want) {
			t.Errorf("with %s the verdict is %q, want %s", flags, verdict, want)
		}
	}
}
