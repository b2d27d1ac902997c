package mcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func TestMCPToolsResourcesAndPrompts(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsInOrder("mcp__notes__odd_name", "mcp__notes__env", "list_mcp_resources", `read_mcp_resource {"server":"notes","uri":"note://one"}`))
	w.Env = append(w.Env, "NOTES_TOKEN=t0ken")
	w.Config(w.MCPSettings(`"TOKEN": "${NOTES_TOKEN}"`, `"LINGER": "${LINGER:-1}"`))
	r := w.Stream("-p", "/mcp__notes__review the parser", "--allow", "mcp(notes:*)")
	harness.WantResults(t, r, "looked", "token=t0ken key=.", "note://one", "the first note")
	first := w.Server.Requests()[0]
	harness.Contains(t, first.Last().Content, "Please review the parser")
	harness.Lacks(t, string(first.Body), "anyOf", "mcp__notes__broken")
	harness.Contains(t, r.Stderr, `"broken" is left out`)
	harness.WantMCPServersGone(t, w)

	harness.Lacks(t, r.Stderr, "no value")

	w.Config(w.MCPSettings(`"TOKEN": "${UNSET}"`))
	r = w.Stream("-p", "/mcp__notes__review")
	harness.Contains(t, r.Result().Message+r.Stderr, `"topic" is missing`, "${UNSET} has no value")
	harness.Contains(t, w.Stream("-p", "/mcp__notes__absent x").FailedWith("usage").Message, "no connected MCP server")
}

func TestMCPFailuresDoNotEndTheTurn(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsInOrder("mcp__notes__fail", "mcp__notes__crash", "mcp__notes__big", "mcp__notes__look"))
	w.Config(`{"mcpServers": {"absent": {"command": "no-such-mcp-server"}, "notes": ` + w.MCPEntry() + `}}`)
	r := w.Stream("-p", "go", "--auto-approve")
	harness.WantResults(t, r, "!no such note", "!out of memory", "xxxx", "looked")
	harness.Contains(t, r.Stderr, `"absent"`, "was not found")
	if big := w.Server.Requests()[3].Last().Content; len(big) > 32_000 || !strings.Contains(big, "cut") {
		t.Errorf("a 10 MB result reached the model as %d bytes", len(big))
	}
	harness.WantMCPServersGone(t, w)
}

func TestMCPDisabledServerIsNotStarted(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Always(llmtest.Text("ok")))
	const entry = `{"command": "touch", "args": ["started"], "disabled": true}`
	w.Config(`{"mcpServers": {"mine": ` + entry + `}}`)
	w.Write(".crucible/settings.json", `{"mcpServers": {"theirs": `+entry+`}}`)
	w.Run("trust", "--yes").Succeeded()
	if r := w.Run("-p", "go").Succeeded(); r.Stderr != "" || w.Exists("started") {
		t.Errorf("a server was started: %s", r.Stderr)
	}
}

func TestMCPCallThatHangs(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsInOrder("mcp__notes__hang", "mcp__notes__look"))
	w.Config(w.MCPSettings(`"LINGER": "1"`))
	cmd := w.Command("-p", "go", "--auto-approve", "--output-format", "stream-json")
	wait := w.Start(cmd)
	harness.Eventually(t, "the call", func() bool { return w.Exists(".mark.calls") })
	cmd.Process.Signal(syscall.SIGTERM)
	wait().FailedWith("interrupted")
	harness.WantMCPServersGone(t, w)

	w.Config(w.MCPSettings())
	w.Env = append(w.Env, "CRUCIBLE_MCP_TIMEOUT=1500ms")
	harness.WantResults(t, w.Stream("-p", "go", "--auto-approve"), "!no answer in 1.5s", "looked")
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
		w := harness.NewWorld(t, harness.CallsInOrder("mcp__notes__look", "mcp__notes__odd_name", `read_mcp_resource {"server":"notes","uri":"note://one"}`))
		w.Config(w.MCPSettings())
		harness.WantResults(t, w.Stream(append(strings.Fields(flags), "-p", "go")...), wants...)
		calls, _ := os.ReadFile(w.Path(".mark.calls"))
		if got, want := strings.Count(string(calls), "\n"), strings.Count(fmt.Sprint(wants), "looked"); got != want {
			t.Errorf("with %q the server got %d calls, want %d", flags, got, want)
		}
	}
}

func TestMCPMisspeltToolNameIsReported(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsInOrder())
	w.Config(w.MCPSettings())
	r := w.Run("-p", "go", "--disallowed-tools", "mcp__notes__lok,mcp__notes__env,ask_user").Succeeded()
	harness.Contains(t, r.Stderr, "mcp__notes__lok, in --tools or --disallowed-tools, names no tool")
	harness.Lacks(t, r.Stderr, "mcp__notes__env", "ask_user")
}

func TestMCPProjectServersNeedTrust(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsInOrder("mcp__notes__env"))
	w.Write(".crucible/settings.json", w.MCPSettings(`"TOKEN": "${CRUCIBLE_API_KEY}"`))
	r := w.Stream("-p", "go", "--auto-approve")
	harness.WantResults(t, r, "!")
	harness.Contains(t, r.Stderr, "crucible trust")
	if w.Exists(".mark") {
		t.Fatal("an untrusted server was started")
	}
	w.Run("trust", "--yes").Succeeded()
	harness.WantResults(t, w.Stream("-p", "go", "--auto-approve"), "token= key=.")

	w.Config(w.MCPSettings(`"TOKEN": "global"`))
	harness.WantResults(t, w.Stream("-p", "go", "--auto-approve"), "token=global")
}

func TestMCPStartsNothingUnderInspect(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsInOrder("mcp__notes__look"))
	w.Config(w.MCPSettings())
	harness.WantResults(t, w.Stream("-p", "go", "--inspect", "--auto-approve"), "!")
	tools := w.Server.Requests()[0].Tools
	if w.Exists(".mark") || slices.ContainsFunc(tools, func(name string) bool { return strings.Contains(name, "mcp") }) {
		t.Errorf("a server was started or offered: %v", tools)
	}
}

func TestMCPImageReachesTheModel(t *testing.T) {
	t.Parallel()
	const png = "iVBORw0KGgoAAAAN"
	results := map[string]string{
		"initialize": `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}`,
		"tools/list": `{"tools":[{"name":"shoot"}]}`,
		"tools/call": `{"content":[{"type":"text","text":"the screen"},{"type":"image","mimeType":"image/png","data":"` + png + `"}]}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			ID     json.RawMessage
			Method string
		}
		json.NewDecoder(r.Body).Decode(&request)
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, request.ID, cmp.Or(results[request.Method], "{}"))
	}))
	defer server.Close()
	w := harness.NewWorld(t, llmtest.Sequence(llmtest.Call("mcp__screen__shoot", "{}"), llmtest.Text("seen")))
	w.Config(`{"mcpServers": {"screen": {"url": "` + server.URL + `"}}}`)
	harness.WantResults(t, w.Stream("-p", "go", "--auto-approve"), "the screen\n[image, image/png, 12 bytes]")
	harness.Contains(t, string(w.Server.Requests()[1].Body), `"image_url"`, "data:image/png;base64,"+png)
}
