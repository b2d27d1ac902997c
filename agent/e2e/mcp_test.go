package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"crucible/llm/llmtest"
)

// mcpScript returns the path of the test server, and of the file in which it leaves its mark.
func mcpScript(w *world) (script, mark string) {
	script, _ = filepath.Abs("testdata/mcp/server.sh")
	return script, filepath.Join(w.Project, ".mark")
}

// mcpEntry is the test server's entry in mcpServers. env holds more variables, as JSON members.
func mcpEntry(w *world, env ...string) string {
	script, mark := mcpScript(w)
	env = append(env, fmt.Sprintf(`"MARK": %q`, mark))
	return fmt.Sprintf(`{"command": "sh", "args": [%q], "env": {%s}}`, script, strings.Join(env, ","))
}

func mcpSettings(w *world, env ...string) string {
	return `{"mcpServers": {"notes": ` + mcpEntry(w, env...) + `}}`
}

// mcpCalls is a model that, for each prompt, makes these calls ("name" or "name {arguments}") in order.
func mcpCalls(calls ...string) func(llmtest.Request) llmtest.Reply {
	return func(r llmtest.Request) llmtest.Reply {
		made := 0
		for _, message := range r.Messages {
			if made += len(message.Calls); message.Role == "user" {
				made = 0
			}
		}
		if made == len(calls) {
			return llmtest.Text("finished")
		}
		name, arguments, given := strings.Cut(calls[made], " ")
		if !given {
			arguments = "{}"
		}
		return llmtest.Call(name, arguments)
	}
}

// mcpResults checks each tool result for a part of its text; "!" in front means an error.
func mcpResults(t *testing.T, r run, wants ...string) {
	t.Helper()
	results := r.succeeded().toolResults()
	if len(results) != len(wants) {
		t.Fatalf("got %d results, want %d:\n%s\n%s", len(results), len(wants), r.Stdout, r.Stderr)
	}
	for i, want := range wants {
		if part, isError := strings.CutPrefix(want, "!"); results[i].IsError != isError || !strings.Contains(results[i].Output, part) {
			t.Errorf("%s gave %.300q (error: %v), want %q\n%s", results[i].Name, results[i].Output, results[i].IsError, want, r.Stderr)
		}
	}
}

func mcpAllGone(t *testing.T, w *world) {
	t.Helper()
	for word := range strings.FieldsSeq(w.read(".mark")) {
		if pid, _ := strconv.Atoi(word); syscall.Kill(pid, 0) == nil {
			t.Errorf("the server %d has outlived crucible", pid)
		}
	}
}

func TestMCPToolsResourcesAndPrompts(t *testing.T) {
	t.Parallel()
	w := newWorld(t, mcpCalls("mcp__notes__odd_name", "mcp__notes__env", "list_mcp_resources", `read_mcp_resource {"server":"notes","uri":"note://one"}`))
	w.Env = append(w.Env, "NOTES_TOKEN=t0ken")
	w.config(mcpSettings(w, `"TOKEN": "${NOTES_TOKEN}"`, `"LINGER": "${LINGER:-1}"`))
	r := w.stream("-p", "/mcp__notes__review the parser", "--allow", "mcp(notes:*)")
	mcpResults(t, r, "looked", "token=t0ken key=.", "note://one", "the first note")
	first := w.Server.Requests()[0]
	contains(t, first.Last().Content, "Please review the parser")
	lacks(t, string(first.Body), "anyOf", "mcp__notes__broken")
	contains(t, r.Stderr, `"broken" is left out`)
	mcpAllGone(t, w)

	lacks(t, r.Stderr, "no value")

	w.config(mcpSettings(w, `"TOKEN": "${UNSET}"`))
	r = w.stream("-p", "/mcp__notes__review")
	contains(t, r.result().Message+r.Stderr, `"topic" is missing`, "${UNSET} has no value")
	contains(t, w.stream("-p", "/mcp__notes__absent x").failedWith("usage").Message, "no connected MCP server")
}

func TestMCPFailuresDoNotEndTheTurn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, mcpCalls("mcp__notes__fail", "mcp__notes__crash", "mcp__notes__big", "mcp__notes__look"))
	w.config(`{"mcpServers": {"absent": {"command": "no-such-mcp-server"}, "notes": ` + mcpEntry(w) + `}}`)
	r := w.stream("-p", "go", "--auto-approve")
	mcpResults(t, r, "!no such note", "!out of memory", "xxxx", "looked")
	contains(t, r.Stderr, `"absent"`, "was not found")
	if big := w.Server.Requests()[3].Last().Content; len(big) > 32_000 || !strings.Contains(big, "cut") {
		t.Errorf("a 10 MB result reached the model as %d bytes", len(big))
	}
	mcpAllGone(t, w)
}

func TestMCPDisabledServerIsNotStarted(t *testing.T) {
	t.Parallel()
	w := newWorld(t, always(llmtest.Text("ok")))
	const entry = `{"command": "touch", "args": ["started"], "disabled": true}`
	w.config(`{"mcpServers": {"mine": ` + entry + `}}`)
	w.write(".crucible/settings.json", `{"mcpServers": {"theirs": `+entry+`}}`)
	w.run("trust", "--yes").succeeded()
	if r := w.run("-p", "go").succeeded(); r.Stderr != "" || w.exists("started") {
		t.Errorf("a server was started: %s", r.Stderr)
	}
}

func TestMCPCallThatHangs(t *testing.T) {
	t.Parallel()
	w := newWorld(t, mcpCalls("mcp__notes__hang", "mcp__notes__look"))
	w.config(mcpSettings(w, `"LINGER": "1"`))
	cmd := w.command("-p", "go", "--auto-approve", "--output-format", "stream-json")
	wait := w.start(cmd)
	eventually(t, "the call", func() bool { return w.exists(".mark.calls") })
	cmd.Process.Signal(syscall.SIGTERM)
	wait().failedWith("interrupted")
	mcpAllGone(t, w)

	w.config(mcpSettings(w))
	w.Env = append(w.Env, "CRUCIBLE_MCP_TIMEOUT=1500ms")
	mcpResults(t, w.stream("-p", "go", "--auto-approve"), "!no answer in 1.5s", "looked")
}

func TestMCPCallsPassTheGate(t *testing.T) {
	t.Parallel()
	for flags, wants := range map[string][]string{
		"":                        {"!", "!", "!"},
		"--allow mcp(notes:look)": {"looked", "!", "!"},
		"--allow mcp(notes:resources) --allow mcp(notes:odd.name)": {"!", "looked", "the first note"},
		"--allow mcp(other:*)":                                        {"!", "!", "!"},
		"--auto-approve --deny mcp(notes:odd.name)":                   {"looked", "!", "the first note"},
		"--permission-mode plan --allow mcp(notes:*)":                 {"looked", "!", "the first note"},
		"--permission-mode plan":                                      {"!", "!", "!"},
		"--auto-approve --tools mcp__notes":                           {"looked", "looked", "!"},
		"--auto-approve --tools mcp__notes__o*,grep":                  {"!", "looked", "!"},
		"--auto-approve --disallowed-tools mcp__notes__*":             {"!", "!", "the first note"},
		"--auto-approve --disallowed-tools mcp__note,mcp__notes__odd": {"looked", "looked", "the first note"},
	} {
		w := newWorld(t, mcpCalls("mcp__notes__look", "mcp__notes__odd_name", `read_mcp_resource {"server":"notes","uri":"note://one"}`))
		w.config(mcpSettings(w))
		mcpResults(t, w.stream(append(strings.Fields(flags), "-p", "go")...), wants...)
		calls, _ := os.ReadFile(w.path(".mark.calls"))
		if got, want := strings.Count(string(calls), "\n"), strings.Count(fmt.Sprint(wants), "looked"); got != want {
			t.Errorf("with %q the server got %d calls, want %d", flags, got, want)
		}
	}
}

func TestMCPMisspeltToolNameIsReported(t *testing.T) {
	t.Parallel()
	w := newWorld(t, mcpCalls())
	w.config(mcpSettings(w))
	r := w.run("-p", "go", "--disallowed-tools", "mcp__notes__lok,mcp__notes__env,ask_user").succeeded()
	contains(t, r.Stderr, "mcp__notes__lok, in --tools or --disallowed-tools, names no tool")
	lacks(t, r.Stderr, "mcp__notes__env", "ask_user")
}

func TestMCPProjectServersNeedTrust(t *testing.T) {
	t.Parallel()
	w := newWorld(t, mcpCalls("mcp__notes__env"))
	w.write(".crucible/settings.json", mcpSettings(w, `"TOKEN": "${CRUCIBLE_API_KEY}"`))
	r := w.stream("-p", "go", "--auto-approve")
	mcpResults(t, r, "!")
	contains(t, r.Stderr, "crucible trust")
	if w.exists(".mark") {
		t.Fatal("an untrusted server was started")
	}
	w.run("trust", "--yes").succeeded()
	mcpResults(t, w.stream("-p", "go", "--auto-approve"), "token= key=.")

	w.config(mcpSettings(w, `"TOKEN": "global"`))
	mcpResults(t, w.stream("-p", "go", "--auto-approve"), "token=global")
}

func TestMCPStartsNothingUnderInspect(t *testing.T) {
	t.Parallel()
	w := newWorld(t, mcpCalls("mcp__notes__look"))
	w.config(mcpSettings(w))
	mcpResults(t, w.stream("-p", "go", "--inspect", "--auto-approve"), "!")
	tools := w.Server.Requests()[0].Tools
	if w.exists(".mark") || slices.ContainsFunc(tools, func(name string) bool { return strings.Contains(name, "mcp") }) {
		t.Errorf("a server was started or offered: %v", tools)
	}
}

func mcpJSON(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}
