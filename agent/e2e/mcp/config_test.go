package mcp

import (
	"path/filepath"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
)

func TestMCPAddListAndRemove(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsInOrder("mcp__notes__env"))
	const before = "\ufeff{\r\n  // mine\r\n  \"mcpServers\": {\r\n    \"old\": {\"command\": \"x\", \"disabled\": true} // off\r\n  }\r\n}\r\n"
	w.Config(before)
	script, mark := w.MCPScript()
	w.Run("mcp", "add", "--env", "MARK="+mark, "notes", "--env=TOKEN=t0=ken", "sh", script, "-m", "--help").Succeeded()
	harness.WantResults(t, w.Stream("-p", "go", "--auto-approve"), "token=t0=ken")

	w.Run("mcp", "add", "web", "https://${HOST}/mcp", "--header", "Authorization: Bearer ${T0KEN}").Succeeded()
	w.Run("mcp", "add", "local", "--", "./serve", "--").Succeeded()
	w.Write(".crucible/settings.json", `{"mcpServers": {"theirs": {"command": "touch", "args": ["started\u001b"]}}}`)
	list := strings.Join(strings.Fields(w.Run("mcp", "list").Succeeded().Stdout), " ")
	harness.Contains(t, list, "notes user sh "+script+" -m --help", "old user, disabled x", "web user https://${HOST}/mcp",
		"theirs project, not trusted touch")
	harness.Lacks(t, list, "t0=ken", "T0KEN", "./serve", "\x1b")
	config := filepath.Join(w.Home, "config.json")
	harness.Contains(t, w.Read(config), `"Authorization": "Bearer ${T0KEN}"`)

	for line, want := range map[string]string{
		"add OLD x":            "already",
		"add a/b x":            "name",
		"add a":                "usage: crucible mcp add",
		"add a ftp://h":        "no http or https URL",
		"add a http://h more":  "no arguments",
		"add a --header A:b x": "--header needs a URL",
		"add a --env A x":      "NAME=VALUE",
		"add a --inspect x":    "--inspect",
		"remove theirs":        "has no MCP server",
	} {
		harness.Contains(t, w.Run(strings.Fields("mcp "+line)...).Stderr, want)
	}
	for _, name := range []string{"web", "notes", "local"} {
		w.Run("mcp", "remove", name).Succeeded()
	}
	if after := w.Read(config); after != before {
		t.Errorf("the config is now %q", after)
	}
}

func TestMCPListHasEveryFileAndNoSecret(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, nil)
	w.Sh("git init -q")
	w.Write(".mcp.json", `{"mcpServers": {"top": {"url": "https://mcp.test/?api_key=secret-1-Zq7"}}}`)
	w.Write("api/.crucible/settings.json", `{"mcpServers": {"own": {"command": "b"}}}`)
	w.Run("--cwd", "api", "trust", "--yes").Succeeded()
	w.Write("api/.mcp.json", `{"mcpServers": {"near": {"command": "a"}}}`)
	added := w.Run("mcp", "add", "mine", "serve", "--token", "secret-2-Zq7").Succeeded().Stdout
	list := strings.Join(strings.Fields(w.Run("--cwd", "api", "mcp", "list").Succeeded().Stdout), " ")
	harness.Contains(t, list, "mine user serve --token", "own project b", "near .mcp.json, not trusted a", "top ../.mcp.json https://mcp.test/")
	harness.Lacks(t, added+list, "secret-")
	harness.Lacks(t, w.Run("--cwd", "api", "--inspect", "mcp", "list").Succeeded().Stdout, ".mcp.json")
}
