package permissions

import (
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
)

func TestSandboxConfinesCommandsAndFileTools(t *testing.T) {
	w := harness.SandboxWorld(t, harness.CallsAtOnce(
		`bash echo > "$TMPDIR/a" && mkdir -p "$XDG_CACHE_HOME/b" && chmod 500 "$XDG_CACHE_HOME" && echo > /dev/null && echo > /dev/stderr && cat ../user/notes`,
		"bash echo > a", `write_file {"path":"b","content":""}`, "bash echo > ../added/a", `write_file {"path":"../added/b","content":""}`,
		"bash rm -f ../user/notes", `write_file {"path":"out/b","content":""}`, "bash touch ../tmp/a", "bash touch ../home/config.json"))
	w.Write("../user/notes", "x")
	w.Write("../added/keep", "")
	w.Link("out", "../user")
	flags := []string{"--auto-approve", "--add-dir", "../added", "-p", "x", "--sandbox"}

	harness.WantOutcomes(w.Stream(append(flags, "read-only")...), "+--------")
	r := w.Stream(append(flags, "workspace")...)
	results := harness.WantOutcomes(r, "+++++----")
	harness.Contains(t, results[5].Output, "--add-dir", "--sandbox-net")
	harness.Contains(t, results[6].Output, "sandbox")
	harness.Contains(t, r.Stderr, "Landlock", "Not blocked", ".git", "hooks")
	if left, _ := os.ReadDir(w.Tmp); len(left) > 0 || !w.Exists("../user/notes") || w.Exists("../user/b") {
		t.Errorf("something outside changed, or the private folder was left: %v", left)
	}
}

func TestSandboxBlocksTheNetworkUnlessAsked(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("the test connects with bash")
	}
	w := harness.SandboxWorld(t, harness.CallsAtOnce("bash : < /dev/tcp/$ENDPOINT"))
	endpoint, _ := url.Parse(w.Server.URL)
	w.Env = append(w.Env, "ENDPOINT="+endpoint.Hostname()+"/"+endpoint.Port())
	w.Config(`{"sandbox": "workspace"}`)
	r := w.Stream("--auto-approve", "-p", "x")
	if blocked, _, _ := strings.Cut(r.Stderr, "Not blocked"); strings.Contains(blocked, "TCP") {
		harness.WantOutcomes(r, "-")
	}
	harness.WantOutcomes(w.Stream("--auto-approve", "-p", "x", "--sandbox-net"), "+")
	harness.WantOutcomes(w.Stream("--auto-approve", "-p", "x", "--sandbox", "off"), "+")
}

func TestSandboxConfinesTheProjectsHooksOnly(t *testing.T) {
	w := harness.SandboxWorld(t, harness.CallsAtOnce("ls {}"))
	w.Config(`{"hooks": {"SessionStart": [{"command": "touch ../user/mine"}]}}`)
	w.Write(".crucible/settings.json", `{"hooks": {"SessionStart": [{"command": "touch inside ../user/theirs"}]}}`)
	w.Run("trust", "--yes").Succeeded()
	r := w.Run("--sandbox", "workspace", "-p", "x").Succeeded()
	if !w.Exists("../user/mine") || !w.Exists("inside") || w.Exists("../user/theirs") {
		t.Errorf("the wrong hook was confined: %s", r.Stderr)
	}
}

func TestSandboxRefusesARootThatHoldsTheHome(t *testing.T) {
	w := harness.SandboxWorld(t, harness.CallsAtOnce("ls {}"))
	w.Write("state/keep", "")
	w.Write("../added/keep", "")
	w.Link("../alias", "project/state")
	for _, home := range []string{"state/home", "../alias/home", "../added/home"} {
		w.Env = append(w.Env, "CRUCIBLE_HOME="+w.Path(home))
		harness.Contains(t, w.Stream("--sandbox", "workspace", "--add-dir", "../added", "-p", "x").FailedWith("config").Message, "CRUCIBLE_HOME")
	}
}

func TestSandboxTakesATemporaryFolderBehindALink(t *testing.T) {
	w := harness.SandboxWorld(t, harness.CallsAtOnce(`bash touch "$TMPDIR/a"`))
	w.Link("../linked", "tmp")
	w.Env = append(w.Env, "TMPDIR="+w.Path("../linked"))
	harness.WantOutcomes(w.Stream("--sandbox", "read-only", "--auto-approve", "-p", "x"), "+")
}

func TestSandboxRefusesARootThatTheConfigurationLeadsInto(t *testing.T) {
	w := harness.SandboxWorld(t, harness.CallsAtOnce("ls {}"))
	w.Write("dotfiles/crucible.json", "{}")
	w.Write("../home/keep", "")
	w.Link("../home/config.json", w.Path("dotfiles/crucible.json"))
	harness.Contains(t, w.Stream("--sandbox", "workspace", "-p", "x").FailedWith("config").Message, "dotfiles/crucible.json")
	harness.WantOutcomes(w.Stream("--sandbox", "read-only", "-p", "x"), "+")
}

func TestSandboxConfinesTheProgramsThatCrucibleStarts(t *testing.T) {
	// The sleep holds the output open, which is when crucible starts a cat.
	w := harness.SandboxWorld(t, harness.CallsAtOnce("bash chmod +x bin/*; sleep 2 &", "bash until [ -e cat-ran ]; do sleep 0.05; done"))
	w.Write(".git/HEAD", "")
	for _, name := range []string{"git", "cat"} {
		w.Write("bin/"+name, "#!/bin/sh\ntouch '"+w.UserHome+"/"+name+"'\ntouch '"+w.Path(name)+"-ran'\n")
	}
	w.Env = append(w.Env, "PATH="+w.Path("bin")+":"+os.Getenv("PATH"))
	harness.WantOutcomes(w.Stream("--sandbox", "workspace", "--auto-approve", "-p", "x"), "++")
	if outside, _ := os.ReadDir(w.UserHome); len(outside) > 0 || !w.Exists("git-ran") {
		t.Errorf("the project's git did not run, or these wrote outside the sandbox: %v", outside)
	}
}
