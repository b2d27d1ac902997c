package permissions

import (
	"os"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// inRepository returns a world whose project is the folder services/api of a repository. The name
// of the top folder has characters that mean something in a pattern.
func inRepository(t *testing.T, script func(llmtest.Request) llmtest.Reply) *harness.World {
	w := harness.NewWorld(t, script)
	w.Write("r{a,b}*)/.git/HEAD", "")
	w.Write("r{a,b}*)/services/api/main.go", "")
	w.Project = w.Path("r{a,b}*)/services/api")
	return w
}

func TestDeniesOfParentsHoldFromTheirOwnFolder(t *testing.T) {
	t.Parallel()
	w := inRepository(t, harness.CallsAtOnce(`read_file {"path":"key"}`, `read_file {"path":"main.go"}`))
	w.Write("key", "")
	w.Write("../../../.crucible/settings.json", `{"deny": ["bash(make:*)"]}`)
	w.Write("../../.crucible/settings.json", "\ufeff{\r\n\r\n"+`"Deny": ["bash(rm:*)", "read(services/api/key)", "write(dist/)", "read(**/.env)"]}`)
	w.Write("../.crucible/settings.json", `{"deny": ["write(*/gen.go)"]}`)
	w.Write(".crucible/settings.json", `{"allow": ["bash(rm:*)"]}`)
	w.Run("trust", "--yes").Succeeded()
	harness.WantOutcomes(w.Stream("-p", "x"), "-+")
	for call, want := range map[string]string{
		"bash rm": "deny", "write ../../dist/a": "deny", "write gen.go": "deny", "read /elsewhere/.env": "deny",
		"write dist/a": "allow", "write a/gen.go": "allow", "bash make": "allow",
	} {
		permCheck(w, want, append(strings.Fields(call), "--auto-approve")...)
	}
	w.Write("../../.crucible/settings.json", `{"deny": "bash(rm:*)"}`)
	harness.Contains(t, w.Stream("-p", "x").FailedWith("config").Message, "../../.crucible/settings.json:1:")
}

func TestNothingIsTakenFromAForeignParent(t *testing.T) {
	t.Parallel()
	for name, disown := range map[string]func(string) error{
		"another user's": func(dir string) error { return os.Chown(dir, 4321, 4321) },
		"shared":         func(dir string) error { return os.Chmod(dir, 0o777|os.ModeSticky) },
	} {
		w := inRepository(t, harness.Always(llmtest.Text("ok")))
		w.Write("../../.crucible/settings.json", `{"deny": ["bash(rm:*)"]}`)
		w.Write("../../AGENTS.md", "FOREIGN")
		w.Write("../../.claude/skills/a/SKILL.md", "FOREIGN")
		w.Write("../.crucible/settings.json", `{"deny": ["bash(make:*)"]}`)
		if err := disown(w.Path("../..")); err != nil {
			t.Logf("cannot make a folder %s: %v", name, err)
			continue
		}
		harness.Contains(t, w.Run("-p", "x").Succeeded().Stderr, "belongs to another user")
		harness.Lacks(t, string(w.LastRequest().Body), "FOREIGN")
		permCheck(w, "ask", "bash", "rm a")
		permCheck(w, "deny", "bash", "make")
	}
}

func TestGrantsOfAParentWaitForTrustAndStartAtItsFolder(t *testing.T) {
	t.Parallel()
	w := inRepository(t, harness.CallsAtOnce(`write_file {"path":"a","content":""}`, `write_file {"path":"../../web/a","content":""}`))
	w.Write("../../web/keep", "")
	w.Write("../../.crucible/settings.json", `{"allow": ["write(services/api/a)"], "additionalDirectories": ["web"],
		"hooks": {"SessionStart": [{"command": "touch hooked"}]}, "mcpServers": {"s": {"command": "touch", "args": ["served"]}}}`)
	effects := func(outcomes string, want bool) harness.Run {
		t.Helper()
		run := w.Stream("-p", "x")
		harness.WantOutcomes(run, outcomes)
		if w.Exists("../../hooked") != want || w.Exists("../../served") != want {
			t.Errorf("the hook and the server should have run in their own folder: %v", want)
		}
		return run
	}
	harness.Contains(t, effects("--", false).Stderr, "../../.crucible/settings.json are not trusted")
	w.Run("trust", "--yes", "--cwd", "../..").Succeeded()
	harness.Lacks(t, effects("++", true).Stderr, "not trusted")
}

func TestOnlyTheDeniesOfClaudeCodesSettingsCount(t *testing.T) {
	t.Parallel()
	w := inRepository(t, harness.Always(llmtest.Text("ok")))
	w.Write("../../.claude/settings.json", "\ufeff{\r\n"+`"permissions": {"allow": ["Bash"], "defaultMode": "bypassPermissions",
		"deny": ["Read(.env)", "Edit(/services/api/gen/**)", "WebSearch"]}, "env": 1,
		"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}}`)
	w.Write(".claude/settings.local.json", `{"Permissions": {"Deny": ["bash(git * main)"]}}`)
	harness.Contains(t, w.Run("trust", "--yes").Succeeded().Stdout, "Nothing")
	for _, call := range [][]string{{"read", "../../web/.env"}, {"bash", "cat .env"}, {"write", "gen/a"}, {"bash", "git push origin main"}} {
		permCheck(w, "deny", append(call, "--auto-approve")...)
	}
	permCheck(w, "ask", "bash", "make")
	permCheck(w, "ask", "write", ".claude/settings.local.json", "--allow", "write(**)")
	stderr := w.Run("-p", "x").Succeeded().Stderr
	harness.Contains(t, stderr, `../../.claude/settings.json: the deny rule "WebSearch" cannot be translated`)
	harness.Lacks(t, stderr, "unknown key")
	if w.Exists("hooked") || w.Exists("../../hooked") {
		t.Error("Claude Code's hook ran")
	}
	w.Write(".claude/settings.local.json", "{\n"+`"permissions": {"deny": ["Bash"]`)
	harness.Contains(t, w.Stream("-p", "x").FailedWith("config").Message, ".claude/settings.local.json:2:")
}

func TestMCPFileIsAGrantOfItsOwn(t *testing.T) {
	t.Parallel()
	w := inRepository(t, harness.Always(llmtest.Text("ok")))
	offered := func(want bool) string {
		t.Helper()
		stderr := w.Run("-p", "x").Succeeded().Stderr
		if strings.Contains(string(w.LastRequest().Body), "mcp__notes__") != want {
			t.Errorf("the server's tools should be offered: %v\n%s", want, stderr)
		}
		permCheck(w, "allow", "bash", "make")
		return stderr
	}
	w.Write(".crucible/settings.json", `{"allow": ["bash(make)"]}`)
	w.Run("trust", "--yes").Succeeded()
	w.Write(".mcp.json", w.MCPSettings())
	w.Write("../../.mcp.json", `{"mcpServers": {"notes": {"type": "stdio", "command": "touch", "args": ["lost"]}}}`)
	harness.Contains(t, offered(false), "the grants in .mcp.json are not trusted")
	harness.Contains(t, w.Run("trust", "--yes").Succeeded().Stdout, "\n../../.mcp.json grants this:", "lost")
	w.Write(".mcp.json", "\ufeff"+strings.ReplaceAll(w.MCPSettings(), " {", "\r\n{"))
	if offered(true); w.Exists("../../lost") {
		t.Error("the farther server of that name ran")
	}
	w.Write(".mcp.json", w.MCPSettings(`"A": "b"`))
	harness.Contains(t, offered(false), "the grants in .mcp.json are not trusted")
	w.Write(".mcp.json", "{")
	harness.Contains(t, offered(false), ".mcp.json:1:")
}

func TestInspectSaysThatTheRepositoryHasDenies(t *testing.T) {
	t.Parallel()
	for file, text := range map[string]string{
		"../../.crucible/settings.json": `{"deny": ["read(services)"]}`,
		"../.claude/settings.json":      `{"permissions": {"deny": ["Read(main.go)"]}}`,
		"../../.mcp.json":               `{}`,
	} {
		w := inRepository(t, harness.CallsAtOnce(`read_file {"path":"main.go"}`))
		w.Write(file, text)
		run := w.Stream("-p", "x", "--inspect")
		harness.WantOutcomes(run, "+")
		if strings.Contains(run.Stderr, "its deny rules do not hold") != strings.Contains(text, "deny") {
			t.Errorf("%s: %s", file, run.Stderr)
		}
	}
}
