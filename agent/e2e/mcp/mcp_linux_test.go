package mcp

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
)

func TestMCPInTheREPL(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsInOrder("mcp__notes__look"))
	w.Config(`{"mcpServers": {"absent": {"command": "no-such-mcp-server"}, "notes": ` + w.MCPEntry() + `}}`)
	term := w.REPL()
	term.Enter("/mcp__notes__review tests")
	term.Await("mcp(notes:look)")
	term.Answer("a\r")
	term.Await("finished")
	term.AwaitPrompt()
	harness.Contains(t, w.Read(".crucible/settings.json"), `"mcp(notes:look)"`)
	harness.Contains(t, term.Run("/mcp"), "failed", "was not found", "connected", "2025-06-18", "mcp__notes__look", "note://one", "mcp__notes__review")
}

func TestMCPServerThatHangsDelaysNoPromptAndDiesWithCrucible(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsInOrder())
	w.Config(`{"mcpServers": {"mute": {"command": "sh", "args": ["-c", "echo $$ >pid; mv pid .mark; exec sleep 600"]}}}`)
	term := w.REPL()
	harness.Contains(t, term.Run("/mcp"), "mute", "starting")
	harness.Eventually(t, "the server", func() bool { return w.Exists(".mark") })
	term.Cmd.Process.Kill()
	harness.Eventually(t, "the server to die", func() bool {
		stat, err := os.ReadFile("/proc/" + strings.TrimSpace(w.Read(".mark")) + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
}

func TestMCPSandboxConfinesTheProjectsServersOnly(t *testing.T) {
	w := harness.SandboxWorld(t, harness.CallsInOrder("mcp__project__look", "mcp__own__look"))
	script, mark := w.MCPScript()
	writesHome := func(name string) string {
		args := harness.JSON([]string{"-c", `touch "$HOME/$1"; exec sh "$0"`, script, name})
		return fmt.Sprintf(`%q: {"command": "sh", "args": %s, "env": {"MARK": %q}}`, name, args, mark)
	}
	w.Config(`{"mcpServers": {` + writesHome("own") + `}}`)
	w.Write(".crucible/settings.json", `{"mcpServers": {`+writesHome("project")+`, "web": {"url": "`+w.Server.URL+`"}}}`)
	w.Run("trust", "--yes").Succeeded()
	r := w.Stream("-p", "go", "--auto-approve", "--sandbox", "workspace")
	harness.WantResults(t, r, "looked", "looked")
	harness.Contains(t, r.Stderr, `"web"`, "--sandbox-net")
	if own, project := w.Exists(w.UserHome+"/own"), w.Exists(w.UserHome+"/project"); !own || project {
		t.Errorf("wrote outside the project: the user's server %v, the project's %v", own, project)
	}
}
