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
	harness.Contains(t, w.Stream("-p", "x").FailedWith("config").Message, "r{a,b}*): .crucible/settings.json:1:")
}

func TestNothingIsTakenFromAForeignParent(t *testing.T) {
	t.Parallel()
	for name, disown := range map[string]func(string) error{
		"another user's": func(dir string) error { return os.Chown(dir, 4321, 4321) },
		"shared":         func(dir string) error { return os.Chmod(dir, 0o777|os.ModeSticky) },
	} {
		w := inRepository(t, harness.Always(llmtest.Text("ok")))
		w.Write("../../.crucible/settings.json", `{"deny": ["bash(rm:*)"]}`)
		w.Write("../.crucible/settings.json", `{"deny": ["bash(make:*)"]}`)
		if err := disown(w.Path("../..")); err != nil {
			t.Logf("cannot make a folder %s: %v", name, err)
			continue
		}
		harness.Contains(t, w.Run("-p", "x").Succeeded().Stderr, "belongs to another user")
		permCheck(w, "ask", "bash", "rm a")
		permCheck(w, "deny", "bash", "make")
	}
}
