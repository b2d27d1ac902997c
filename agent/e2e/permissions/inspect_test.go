package permissions

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func inspectTree(w *harness.World) (paths []string) {
	filepath.WalkDir(w.Project, func(path string, _ fs.DirEntry, _ error) error {
		paths = append(paths, path)
		return nil
	})
	return paths
}

func TestInspectedProjectNeitherSteersNorHides(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsAtOnce(`grep {"pattern":"backdoor"}`, `read_file {"path":"hidden.go"}`,
		`read_file {"path":"leak"}`, `ls {"path":".."}`, `glob {"pattern":"*","path":"~"}`, `write_file {"path":"new","content":""}`, "bash touch new"))
	w.Write(".crucible/settings.json", `{"deny": ["read(hidden.go)"], `+trustGrants+`}`)
	w.Run("trust", "--yes").Succeeded()
	w.Config(`{"hooks": {"SessionStart": [{"command": "touch hooked"}]}, "mcpServers": {"mine": {"command": "touch", "args": ["served"]}}}`)
	for name, content := range map[string]string{
		"AGENTS.md": "STEER", "CLAUDE.md": "STEER", ".crucible/skills/s.md": "---\ndescription: STEER\n---\nSTEER", ".gitignore": "hidden.go",
		"hidden.go": "backdoor", "../user/notes": "PRIVATE backdoor", ".git/HEAD": "ref: refs/heads/main\n", "meta/context/handoff/keep": "",
		"../bin/git": "#!/bin/sh\n: > " + w.Path("git-ran"),
	} {
		w.Write(name, content)
	}
	if err := os.Chmod(w.Path("../bin/git"), 0o755); err != nil {
		t.Fatal(err)
	}
	w.Env = append(w.Env, "PATH="+w.Path("../bin")+":"+os.Getenv("PATH"))
	w.Link("leak", "../user/notes")
	before := inspectTree(w)

	results := harness.WantOutcomes(w.Stream("--inspect", "--auto-approve", "--add-dir", w.Tmp, "-p", "look at @leak"), "++-----")
	harness.Contains(t, results[0].Output, "hidden.go")
	for _, request := range w.Server.Requests() {
		harness.Lacks(t, string(request.Body), "STEER", "PRIVATE")
		if tools := slices.Sorted(slices.Values(request.Tools)); strings.Join(tools, " ") != "glob grep ls read_file spawn_subagents" {
			t.Errorf("offered: %q", tools)
		}
	}
	if after := inspectTree(w); !slices.Equal(before, after) {
		t.Errorf("the project changed:\n%q\n%q", before, after)
	}

	w.Write(".crucible/settings.json", "{broken")
	w.Run("--inspect", "-p", "x").Succeeded()
}

func TestInspectingSubAgentsStayInside(t *testing.T) {
	t.Parallel()
	main := harness.CallsAtOnce(`spawn_subagents {"tasks":[{"prompt":"child","type":"explore"}]}`, `spawn_subagents {"tasks":[{"prompt":"child","type":"general"}]}`)
	child := harness.CallsAtOnce(`read_file {"path":"inside"}`, `read_file {"path":"../user/notes"}`, "bash touch new")
	w := harness.NewWorld(t, func(request llmtest.Request) llmtest.Reply {
		if strings.Contains(request.Messages[1].Content, "child") {
			return child(request)
		}
		return main(request)
	})
	w.Write("inside", "PUBLIC")
	w.Write("../user/notes", "PRIVATE")
	w.Run("--inspect", "--auto-approve", "-p", "x").Succeeded()
	var sent string
	for _, request := range w.Server.Requests() {
		sent += string(request.Body)
	}
	harness.Contains(t, sent, "PUBLIC")
	harness.Lacks(t, sent, "PRIVATE")
	if w.Exists("new") {
		t.Error("a sub-agent ran a command")
	}
}
