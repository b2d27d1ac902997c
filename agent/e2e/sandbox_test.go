package e2e

import (
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"crucible/llm/llmtest"
	"crucible/perm/sandbox"
)

// sandboxWorld skips the test where there is no sandbox, once it has seen crucible refuse to start there.
func sandboxWorld(t *testing.T, script func(llmtest.Request) llmtest.Reply) *world {
	t.Parallel()
	w := newWorld(t, script)
	if _, err := sandbox.Check(false); err != nil {
		w.stream("--sandbox", "workspace", "-p", "x").failedWith("config")
		t.Skip(err)
	}
	return w
}

func TestSandboxConfinesCommandsAndFileTools(t *testing.T) {
	w := sandboxWorld(t, permCalls(
		`bash echo > "$TMPDIR/a" && mkdir -p "$XDG_CACHE_HOME/b" && chmod 500 "$XDG_CACHE_HOME" && echo > /dev/null && echo > /dev/stderr && cat ../user/notes`,
		"bash echo > a", `write_file {"path":"b","content":""}`, "bash echo > ../added/a", `write_file {"path":"../added/b","content":""}`,
		"bash rm -f ../user/notes", `write_file {"path":"out/b","content":""}`, "bash touch ../tmp/a", "bash touch ../home/config.json"))
	w.write("../user/notes", "x")
	w.write("../added/keep", "")
	permLink(w, "out", "../user")
	flags := []string{"--auto-approve", "--add-dir", "../added", "-p", "x", "--sandbox"}

	permOutcomes(w.stream(append(flags, "read-only")...), "+--------")
	r := w.stream(append(flags, "workspace")...)
	results := permOutcomes(r, "+++++----")
	contains(t, results[5].Output, "--add-dir", "--sandbox-net")
	contains(t, results[6].Output, "sandbox")
	contains(t, r.Stderr, "Landlock", "Not blocked", ".git", "hooks")
	if left, _ := os.ReadDir(w.Tmp); len(left) > 0 || !w.exists("../user/notes") || w.exists("../user/b") {
		t.Errorf("something outside changed, or the private folder was left: %v", left)
	}
}

func TestSandboxBlocksTheNetworkUnlessAsked(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("the test connects with bash")
	}
	w := sandboxWorld(t, permCalls("bash : < /dev/tcp/$ENDPOINT"))
	endpoint, _ := url.Parse(w.Server.URL)
	w.Env = append(w.Env, "ENDPOINT="+endpoint.Hostname()+"/"+endpoint.Port())
	w.config(`{"sandbox": "workspace"}`)
	r := w.stream("--auto-approve", "-p", "x")
	if blocked, _, _ := strings.Cut(r.Stderr, "Not blocked"); strings.Contains(blocked, "TCP") {
		permOutcomes(r, "-")
	}
	permOutcomes(w.stream("--auto-approve", "-p", "x", "--sandbox-net"), "+")
	permOutcomes(w.stream("--auto-approve", "-p", "x", "--sandbox", "off"), "+")
}

func TestSandboxConfinesTheProjectsHooksOnly(t *testing.T) {
	w := sandboxWorld(t, permCalls("ls {}"))
	w.config(`{"hooks": {"SessionStart": [{"command": "touch ../user/mine"}]}}`)
	w.write(".crucible/settings.json", `{"hooks": {"SessionStart": [{"command": "touch inside ../user/theirs"}]}}`)
	w.run("trust", "--yes").succeeded()
	r := w.run("--sandbox", "workspace", "-p", "x").succeeded()
	if !w.exists("../user/mine") || !w.exists("inside") || w.exists("../user/theirs") {
		t.Errorf("the wrong hook was confined: %s", r.Stderr)
	}
}

func TestSandboxRefusesARootThatHoldsTheHome(t *testing.T) {
	w := sandboxWorld(t, permCalls("ls {}"))
	w.write("state/keep", "")
	w.write("../added/keep", "")
	permLink(w, "../alias", "project/state")
	for _, home := range []string{"state/home", "../alias/home", "../added/home"} {
		w.Env = append(w.Env, "CRUCIBLE_HOME="+w.path(home))
		contains(t, w.stream("--sandbox", "workspace", "--add-dir", "../added", "-p", "x").failedWith("config").Message, "CRUCIBLE_HOME")
	}
}

func TestSandboxTakesATemporaryFolderBehindALink(t *testing.T) {
	w := sandboxWorld(t, permCalls(`bash touch "$TMPDIR/a"`))
	permLink(w, "../linked", "tmp")
	w.Env = append(w.Env, "TMPDIR="+w.path("../linked"))
	permOutcomes(w.stream("--sandbox", "read-only", "--auto-approve", "-p", "x"), "+")
}

func TestSandboxRefusesARootThatTheConfigurationLeadsInto(t *testing.T) {
	w := sandboxWorld(t, permCalls("ls {}"))
	w.write("dotfiles/crucible.json", "{}")
	w.write("../home/keep", "")
	permLink(w, "../home/config.json", w.path("dotfiles/crucible.json"))
	contains(t, w.stream("--sandbox", "workspace", "-p", "x").failedWith("config").Message, "dotfiles/crucible.json")
	permOutcomes(w.stream("--sandbox", "read-only", "-p", "x"), "+")
}

func TestSandboxConfinesTheProgramsThatCrucibleStarts(t *testing.T) {
	// The sleep holds the output open, which is when crucible starts a cat.
	w := sandboxWorld(t, permCalls("bash chmod +x bin/*; sleep 2 &", "bash until [ -e cat-ran ]; do sleep 0.05; done"))
	w.write(".git/HEAD", "")
	for _, name := range []string{"git", "cat"} {
		w.write("bin/"+name, "#!/bin/sh\ntouch '"+w.UserHome+"/"+name+"'\ntouch '"+w.path(name)+"-ran'\n")
	}
	w.Env = append(w.Env, "PATH="+w.path("bin")+":"+os.Getenv("PATH"))
	permOutcomes(w.stream("--sandbox", "workspace", "--auto-approve", "-p", "x"), "++")
	if outside, _ := os.ReadDir(w.UserHome); len(outside) > 0 || !w.exists("git-ran") {
		t.Errorf("the project's git did not run, or these wrote outside the sandbox: %v", outside)
	}
}
