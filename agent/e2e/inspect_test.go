package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"crucible/llm/llmtest"
)

func inspectTree(w *world) (paths []string) {
	filepath.WalkDir(w.Project, func(path string, _ fs.DirEntry, _ error) error {
		paths = append(paths, path)
		return nil
	})
	return paths
}

func TestInspectedProjectNeitherSteersNorHides(t *testing.T) {
	t.Parallel()
	w := newWorld(t, permCalls(`grep {"pattern":"backdoor"}`, `read_file {"path":"hidden.go"}`,
		`read_file {"path":"leak"}`, `ls {"path":".."}`, `glob {"pattern":"*","path":"~"}`, `write_file {"path":"new","content":""}`, "bash touch new"))
	w.write(".crucible/settings.json", `{"deny": ["read(hidden.go)"], `+trustGrants+`}`)
	w.run("trust", "--yes").succeeded()
	w.config(`{"hooks": {"SessionStart": [{"command": "touch hooked"}]}, "mcpServers": {"mine": {"command": "touch", "args": ["served"]}}}`)
	for name, content := range map[string]string{
		"AGENTS.md": "STEER", "CLAUDE.md": "STEER", ".crucible/skills/s.md": "---\ndescription: STEER\n---\nSTEER", ".gitignore": "hidden.go",
		"hidden.go": "backdoor", "../user/notes": "PRIVATE backdoor", ".git/HEAD": "ref: refs/heads/main\n", "meta/context/handoff/keep": "",
		"../bin/git": "#!/bin/sh\n: > " + w.path("git-ran"),
	} {
		w.write(name, content)
	}
	if err := os.Chmod(w.path("../bin/git"), 0o755); err != nil {
		t.Fatal(err)
	}
	w.Env = append(w.Env, "PATH="+w.path("../bin")+":"+os.Getenv("PATH"))
	permLink(w, "leak", "../user/notes")
	before := inspectTree(w)

	results := permOutcomes(w.stream("--inspect", "--auto-approve", "--add-dir", w.Tmp, "-p", "look at @leak"), "++-----")
	contains(t, results[0].Output, "hidden.go")
	for _, request := range w.Server.Requests() {
		lacks(t, string(request.Body), "STEER", "PRIVATE")
		if tools := slices.Sorted(slices.Values(request.Tools)); strings.Join(tools, " ") != "glob grep ls read_file spawn_subagents" {
			t.Errorf("offered: %q", tools)
		}
	}
	if after := inspectTree(w); !slices.Equal(before, after) {
		t.Errorf("the project changed:\n%q\n%q", before, after)
	}

	w.write(".crucible/settings.json", "{broken")
	w.run("--inspect", "-p", "x").succeeded()
}

func TestInspectingSubAgentsStayInside(t *testing.T) {
	t.Parallel()
	main := permCalls(`spawn_subagents {"tasks":[{"prompt":"child","type":"explore"}]}`, `spawn_subagents {"tasks":[{"prompt":"child","type":"general"}]}`)
	child := permCalls(`read_file {"path":"inside"}`, `read_file {"path":"../user/notes"}`, "bash touch new")
	w := newWorld(t, func(request llmtest.Request) llmtest.Reply {
		if strings.Contains(request.Messages[1].Content, "child") {
			return child(request)
		}
		return main(request)
	})
	w.write("inside", "PUBLIC")
	w.write("../user/notes", "PRIVATE")
	w.run("--inspect", "--auto-approve", "-p", "x").succeeded()
	var sent string
	for _, request := range w.Server.Requests() {
		sent += string(request.Body)
	}
	contains(t, sent, "PUBLIC")
	lacks(t, sent, "PRIVATE")
	if w.exists("new") {
		t.Error("a sub-agent ran a command")
	}
}
