package headless

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func TestJSONPrintsTheResultAlone(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsInOrder("ls"))
	r := w.Run("-p", "x", "--output-format", "json").Succeeded()
	harness.Contains(t, r.Result().Line, `"subtype":"success"`, `"changed":[]`)
	harness.Lacks(t, r.Stdout, "structured")
	if r.Stdout != r.Result().Line || r.Result().SessionID == "" {
		t.Errorf("stdout is %s", r.Stdout)
	}
	w.Run("--output-format", "json", "--nonsense").FailedWith("usage")
}

func TestEventsTellOfTimeStatusAndChanges(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsInOrder(`write_file {"path":"z/new","content":"x"}`, `edit_file {"path":"absent","old_string":"a","new_string":"b"}`,
		`bash {"command":"rm gone; touch made brief; rm brief; sleep 0.02; exit 3"}`, `bash {"command":"true"}`))
	w.Write("gone", "x")
	r := w.Stream("-p", "x", "--auto-approve").Succeeded()
	for i, want := range []string{"null", "null", "3", "0"} {
		var e struct {
			DurationMs *int
			ExitCode   json.RawMessage
		}
		if r.ToolResults()[i].Decode(t, &e); string(e.ExitCode) != want || e.DurationMs == nil || want == "3" && *e.DurationMs < 20 {
			t.Errorf("want the exit code %s in %s", want, r.ToolResults()[i].Line)
		}
	}
	harness.Contains(t, r.Result().Line, `"changed":["gone","made","z/new"]`)
	harness.Contains(t, w.Stream("-p", "x", "--continue").Result().Line, `"changed":[]`)
	w.Sh("rm -r z")
	harness.Contains(t, w.Stream("-p", "x", "--auto-approve", "--no-session").Result().Line, `"changed":["z/new"]`)
}

func TestJSONSchema(t *testing.T) {
	t.Parallel()
	const schema = `{"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}`
	world := func(answers ...string) *harness.World {
		w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
			return llmtest.Text(answers[min(strings.Count(string(r.Body), `"role":"assistant"`), len(answers)-1)])
		})
		w.Write("s.json", "\ufeff"+strings.ReplaceAll(schema, ", ", ",\r\n\r\n"))
		return w
	}
	args := []string{"-p", "count", "--json-schema", "s.json"}

	w := world("Four.", `{"n": "4"}`, "```json\n{\n\"n\": 4\n}\n```")
	if r := w.Run(args...).Succeeded(); r.Stdout != `{"n":4}`+"\n" {
		t.Errorf("stdout is %q", r.Stdout)
	}
	harness.Contains(t, w.Server.Requests()[0].Last().Note, `"integer"`)
	harness.Contains(t, w.LastRequest().Last().Content, `$["n"] must be of type integer`)
	harness.Contains(t, w.Stream(args...).Succeeded().Result().Line, `"structured":{"n":4}`, `"turns":1`)
	w.Stream(append(args, "--max-turns", "2")...).FailedWith("incomplete")

	w = world(`{}`)
	if r := w.Run(args...); r.Code != 1 || r.Stdout != "" || len(w.Server.Requests()) != 3 {
		t.Errorf("status %d and %q after %d requests", r.Code, r.Stdout, len(w.Server.Requests()))
	}
	failure := w.Stream(args...).FailedWith("incomplete")
	harness.Contains(t, failure.Message, `the property "n"`)
	harness.Lacks(t, failure.Line, "structured")

	w = world(`{"n": 1, "name": "bash", "arguments": {}}`) // which only looks like a call
	w.Stream(args...).Succeeded()
	for content, cause := range map[string]string{`{"items": {"oneOf": []}}`: "oneOf", "{\n\"type\"": "s.json:2", "": "s.json"} {
		w.Write("s.json", content)
		harness.Contains(t, w.Stream(args...).FailedWith("usage").Message, cause)
	}
	harness.Contains(t, w.Stream("-p", "x", "--json-schema", "absent").FailedWith("usage").Message, "absent")
	harness.Contains(t, w.Stream("agent", "stdio", "--json-schema", "s.json").FailedWith("usage").Message, "ends by itself")
	if len(w.Server.Requests()) != 1 {
		t.Error("the model was called with a bad schema")
	}
}

func TestAppendSystemPrompt(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Always(llmtest.Text("a")))
	w.Run("-p", "x").Succeeded()
	usual := w.LastRequest().System()
	if w.Run("-p", "x", "--append-system-prompt", "Answer in Latin.").Succeeded(); w.LastRequest().System() != usual+"\n\nAnswer in Latin." {
		t.Errorf("the system message is %s", w.LastRequest().System())
	}
}

func TestMCPConfig(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsInOrder("mcp__notes__env", "mcp__more__look"))
	w.Env = append(w.Env, "NOTES_TOKEN=t0ken")
	w.Config(`{"mcpServers": {"notes": {"command": "false"}}}`)
	w.Write("a.json", "\ufeff"+w.MCPSettings(`"TOKEN": "${NOTES_TOKEN}"`)+"\r\n")
	w.Write("b.json", fmt.Sprintf(`{"mcpservers": {"more": %s}}`, w.MCPEntry()))
	harness.WantResults(t, w.Stream("-p", "x", "--mcp-config", "a.json", "--mcp-config", "b.json", "--auto-approve"), "token=t0ken", "looked")
	harness.Lacks(t, w.Read(w.Home+"/config.json"), "more")
	w.Write("a.json", `{"servers": {}}`)
	harness.Contains(t, w.Stream("-p", "x", "--mcp-config", "a.json").FailedWith("usage").Message, `a.json has no "mcpServers"`)
}
