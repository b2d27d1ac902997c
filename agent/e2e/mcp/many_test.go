package mcp

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// withManyTools gives the test server so many tools, each with a schema of about that size. The
// even ones only read, and two are create_issue and look.
func withManyTools(w *harness.World, count, size int) {
	var tools []string
	for i := range count - 2 {
		tools = append(tools, fmt.Sprintf(`{"name":"t%d","annotations":{"readOnlyHint":%v},"inputSchema":{"type":"object","title":%q}}`,
			i, i%2 == 0, strings.Repeat("x", size)))
	}
	tools = append(tools, `{"name":"create_issue","description":"Report a Bug"}`, `{"name":"look"}`)
	w.Write("tools.json", `{"tools":[`+strings.Join(tools, ",")+`]}`)
	w.Config(w.MCPSettings(`"TOOLS": "tools.json"`))
}

func remoteTools(r llmtest.Request) string {
	remote := slices.DeleteFunc(slices.Clone(r.Tools), func(name string) bool { return !strings.HasPrefix(name, "mcp__") })
	return strings.ReplaceAll(strings.Join(remote, " "), "mcp__notes__", "")
}

func TestManyToolsAreLoadedOnDemand(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsInOrder(`search_mcp_tools {"query":"bugs"}`, "mcp__notes__look",
		`search_mcp_tools {"query":"mcp__notes__t14"}`, `search_mcp_tools {"query":"weather"}`))
	withManyTools(w, 150, 1000)
	r := w.Stream("-p", "go", "--allow", "mcp(notes:look)")
	harness.WantResults(t, r, "mcp__notes__create_issue", "looked", "tools: mcp__notes__t14 mcp__notes__t140", "!no MCP tool matches")
	requests := w.Server.Requests()
	if size := len(requests[0].Body); size >= 30_000 {
		t.Errorf("the first request has %d bytes", size)
	}
	harness.Contains(t, requests[0].Messages[0].Content, "mcp__notes__t147\n", "mcp__notes__look\n")
	const all = "create_issue look t14 t140 t141 t142 t143 t144 t145 t146"
	for i, want := range []string{"", "create_issue", "create_issue look", all} {
		if got := remoteTools(requests[i]); got != want {
			t.Errorf("request %d offers %q, not %q", i, got, want)
		}
	}
	w.Run("-p", "again", "--continue").Succeeded()
	if got := remoteTools(w.Server.Requests()[len(requests)]); got != all {
		t.Errorf("a resume offers %q", got)
	}
}

func TestLoadedToolsKeepTheirRulesAndTheirLimit(t *testing.T) {
	t.Parallel()
	var calls []string
	for i := range 5 {
		calls = append(calls, fmt.Sprintf(`search_mcp_tools {"query":"t%d"}`, 5+i))
	}
	w := harness.NewWorld(t, harness.CallsInOrder(append(calls, "mcp__notes__t9")...))
	withManyTools(w, 150, 10)
	results := w.Stream("-p", "go", "--tools", "mcp__notes").ToolResults()
	if offered := w.LastRequest().Tools; len(offered) != 33 || !slices.Contains(offered, "mcp__notes__t96") || slices.Contains(offered, "mcp__notes__t5") {
		t.Errorf("the last request offers %q", offered)
	}
	if len(results) != 6 || w.Exists(".mark.calls") {
		t.Errorf("a loaded tool ran without a rule: %+v", results)
	}
}

func TestWhenToolsGoByName(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		count, size int
		flags       string
		whole       int
		search      bool
	}{
		{12, 1000, "", 12, false},
		{20, 1000, "", 0, true},
		{20, 1000, "--permission-mode plan", 9, false},
		{20, 1000, "--disallowed-tools search_mcp_tools", 20, false},
		{128, 0, "--tools mcp__notes", 128, false},
		{129, 0, "--tools mcp__notes", 0, true},
		{129, 0, "--disallowed-tools search_mcp_tools", 0, false},
		{3000, 0, "", 0, true},
	} {
		w := harness.NewWorld(t, harness.Always(llmtest.Text("ok")))
		withManyTools(w, c.count, c.size)
		w.Run(append(strings.Fields(c.flags), "-p", "go")...).Succeeded()
		r := w.LastRequest()
		if len(strings.Fields(remoteTools(r))) != c.whole || slices.Contains(r.Tools, "search_mcp_tools") != c.search || len(r.Body) > 30_000 {
			t.Errorf("%+v: %d bytes, with %q", c, len(r.Body), r.Tools)
		}
	}
}
