package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestMCPInTheREPL(t *testing.T) {
	t.Parallel()
	w := newWorld(t, mcpCalls("mcp__notes__look"))
	w.config(`{"mcpServers": {"absent": {"command": "no-such-mcp-server"}, "notes": ` + mcpEntry(w) + `}}`)
	term := w.repl()
	term.enter("/mcp__notes__review tests")
	term.await("mcp(notes:look)")
	term.answer("a")
	term.await("finished")
	term.awaitPrompt()
	contains(t, w.read(".crucible/settings.json"), `"mcp(notes:look)"`)
	contains(t, term.run("/mcp"), "failed", "was not found", "connected", "2025-06-18", "mcp__notes__look", "note://one", "mcp__notes__review")
}

func TestMCPServerThatHangsDelaysNoPromptAndDiesWithCrucible(t *testing.T) {
	t.Parallel()
	w := newWorld(t, mcpCalls())
	w.config(`{"mcpServers": {"mute": {"command": "sh", "args": ["-c", "echo $$ >pid; mv pid .mark; exec sleep 600"]}}}`)
	term := w.repl()
	contains(t, term.run("/mcp"), "mute", "starting")
	eventually(t, "the server", func() bool { return w.exists(".mark") })
	term.cmd.Process.Kill()
	eventually(t, "the server to die", func() bool {
		stat, err := os.ReadFile("/proc/" + strings.TrimSpace(w.read(".mark")) + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
}

func TestMCPSandboxConfinesTheProjectsServersOnly(t *testing.T) {
	w := sandboxWorld(t, mcpCalls("mcp__project__look", "mcp__own__look"))
	script, mark := mcpScript(w)
	writesHome := func(name string) string {
		args := mcpJSON([]string{"-c", `touch "$HOME/$1"; exec sh "$0"`, script, name})
		return fmt.Sprintf(`%q: {"command": "sh", "args": %s, "env": {"MARK": %q}}`, name, args, mark)
	}
	w.config(`{"mcpServers": {` + writesHome("own") + `}}`)
	w.write(".crucible/settings.json", `{"mcpServers": {`+writesHome("project")+`, "web": {"url": "`+w.Server.URL+`"}}}`)
	w.run("trust", "--yes").succeeded()
	r := w.stream("-p", "go", "--auto-approve", "--sandbox", "workspace")
	mcpResults(t, r, "looked", "looked")
	contains(t, r.Stderr, `"web"`, "--sandbox-net")
	if own, project := w.exists(w.UserHome+"/own"), w.exists(w.UserHome+"/project"); !own || project {
		t.Errorf("wrote outside the project: the user's server %v, the project's %v", own, project)
	}
}
