package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"crucible/llm/llmtest"
	"crucible/perm/sandbox"
)

// Key is the API key that a world gives crucible.
const Key = "sk-test-0123456789abcdef"

// A World is a project, a home and a scripted endpoint that belong to one test.
type World struct {
	T                            testing.TB
	Binary                       string
	Project, Home, UserHome, Tmp string
	Server                       *llmtest.Server // nil without a script
	Env                          []string        // later entries win
	// turns is touched by the test around each run and by the script around each reply. They do take
	// turns, but through a process, which the race detector cannot see.
	turns atomic.Int64
}

// NewWorld makes an empty world. With a nil script it has no endpoint and no key.
func NewWorld(t testing.TB, script func(llmtest.Request) llmtest.Reply) *World {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	w := &World{T: t, Binary: Binary(t), Project: root + "/project", Home: root + "/home", UserHome: root + "/user", Tmp: root + "/tmp"}
	for _, dir := range []string{w.Project, w.UserHome, w.Tmp} {
		if err := os.Mkdir(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	w.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.UserHome, "CRUCIBLE_HOME=" + w.Home, "TMPDIR=" + w.Tmp, "USER=tester"}
	if script != nil {
		w.Server = llmtest.Start(func(r llmtest.Request) llmtest.Reply {
			w.turns.Add(1)
			defer w.turns.Add(1)
			return script(r)
		})
		t.Cleanup(w.Server.Close)
		w.Env = append(w.Env, "CRUCIBLE_BASE_URL="+w.Server.URL, "CRUCIBLE_API_KEY="+Key)
	}
	return w
}

// Path resolves a name against the project, as all of World's file methods do.
func (w *World) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.Project, name)
}

// Write creates a file and the folders above it.
func (w *World) Write(name, content string) {
	w.T.Helper()
	if err := os.MkdirAll(filepath.Dir(w.Path(name)), 0o755); err != nil {
		w.T.Fatal(err)
	}
	if err := os.WriteFile(w.Path(name), []byte(content), 0o644); err != nil {
		w.T.Fatal(err)
	}
}

func (w *World) Read(name string) string {
	w.T.Helper()
	data, err := os.ReadFile(w.Path(name))
	if err != nil {
		w.T.Fatal(err)
	}
	return string(data)
}

func (w *World) Exists(name string) bool {
	_, err := os.Lstat(w.Path(name))
	return err == nil
}

// Config writes the user's config.json.
func (w *World) Config(text string) { w.Write(filepath.Join(w.Home, "config.json"), text) }

// Command returns crucible's command line in this world, not yet started.
func (w *World) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(w.Binary, args...)
	cmd.Dir, cmd.Env = w.Project, w.Env
	return cmd
}

// Sh runs a shell script in the project, with an identity for git commits.
func (w *World) Sh(script string) {
	w.T.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = w.Project
	cmd.Env = append(w.Env, "GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com")
	if output, err := cmd.CombinedOutput(); err != nil {
		w.T.Fatalf("%v: %s", err, output)
	}
}

// Link makes name a symbolic link to target.
func (w *World) Link(name, target string) {
	w.T.Helper()
	if err := os.Symlink(target, w.Path(name)); err != nil {
		w.T.Fatal(err)
	}
}

// SandboxWorld skips the test where there is no sandbox, once it has seen crucible refuse to start there.
func SandboxWorld(t *testing.T, script func(llmtest.Request) llmtest.Reply) *World {
	t.Parallel()
	w := NewWorld(t, script)
	if _, err := sandbox.Check(false); err != nil {
		w.Stream("--sandbox", "workspace", "-p", "x").FailedWith("config")
		t.Skip(err)
	}
	return w
}
