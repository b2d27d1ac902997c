//go:build interop && linux

package release

import (
	"regexp"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
)

// checkDebs has dpkg install the packages of a finished make dist into an empty root.
func checkDebs(t *testing.T, clone string) {
	w := harness.NewWorld(t, nil)
	version := strings.TrimSpace(releaseRun(t, clone, "./crucible", "--version"))
	for _, arch := range []string{"amd64", "arm64"} {
		root, deb := t.TempDir(), clone+"/.dist/crucible_"+version+"_"+arch+".deb"
		releaseRun(t, root, "mkdir", "-p", "var/lib/dpkg")
		dpkg := []string{"dpkg", "--root", root, "--log", root + "/log", "--force-architecture", "--force-not-root"}
		releaseRun(t, "", append(dpkg, "--install", deb)...)
		if changed := releaseRun(t, "", append(dpkg, "--verify")...); changed != "" {
			t.Errorf("dpkg --verify: %s", changed)
		}
		harness.Contains(t, releaseRun(t, "", "dpkg-deb", "--field", deb), "Architecture: "+arch, "Version: "+version)
		if w.Read(root+"/usr/bin/crucible") != w.Read(clone+"/.dist/crucible-linux-"+arch) {
			t.Errorf("%s holds another binary", deb)
		}
		harness.Contains(t, releaseRun(t, "", "dpkg-deb", "--contents", deb), "-rwxr-xr-x root/root", "man1/crucible.1.gz",
			"zsh/vendor-completions/_crucible", "bash-completion/completions/crucible", "vendor_completions.d/crucible.fish")
		harness.Contains(t, w.Read(root+"/usr/share/doc/crucible/copyright"),
			"Go's standard library", "golang.org/x/net v", "golang.org/x/sys v", "golang.org/x/term v", "Redistribution and use")
	}
}

func TestInteropManPageHasAllOfTheHelp(t *testing.T) {
	prefix := t.TempDir()
	releaseRun(t, releaseClone(t, "clone"), "make", "install", "PREFIX="+prefix)
	page := prefix + "/share/man/man1/crucible.1"
	if complaints := releaseRun(t, "", "mandoc", "-T", "lint", "-W", "error", page); complaints != "" {
		t.Errorf("mandoc: %s", complaints)
	}
	shown := regexp.MustCompile(".\b").ReplaceAllString(releaseRun(t, "", "mandoc", "-T", "ascii", "-O", "width=300", page), "")
	_, help, _ := strings.Cut(harness.NewWorld(t, nil).Run("--help").Stdout, "Usage:")
	for word := range strings.FieldsSeq(help + " --older-than --turn --verify --since --env --header") {
		harness.Contains(t, strings.ToLower(shown), strings.ToLower(strings.TrimSuffix(word, ":")))
	}
}

func TestInteropCompletion(t *testing.T) {
	w := harness.NewWorld(t, nil)
	prefix := t.TempDir()
	releaseRun(t, releaseClone(t, "clone"), "make", "install", "PREFIX="+prefix)
	share := prefix + "/share/"
	w.Write("prompt.txt", "")
	for shell, setUp := range map[string]string{
		"bash --norc": "PS1='ready '; . " + share + "bash-completion/completions/crucible",
		"zsh -f":      "PS1='ready '; fpath+=(" + share + "zsh/site-functions); autoload compinit; compinit -uD",
		"fish -N":     "function fish_prompt; printf 'ready '; end; source " + share + "fish/vendor_completions.d/crucible.fish",
	} {
		t.Run(shell, func(t *testing.T) {
			argv := append([]string{"env", "HOME=" + t.TempDir(), "PATH=" + prefix + "/bin:/usr/bin:/bin"}, strings.Fields(shell)...)
			until := releaseTerminal(t, w.Project, argv...)
			until("\nready", setUp, "Enter")
			for typed, completed := range map[string]string{
				"crucible ses":                "crucible sessions",
				"crucible sessions pr":        "crucible sessions prune",
				"crucible att":                "crucible attach",
				"crucible ss":                 "crucible ssh",
				"crucible mcp lo":             "crucible mcp login",
				"crucible audit --veri":       "crucible audit --verify",
				"crucible --permission-m":     "crucible --permission-mode",
				"crucible --sandbox read":     "crucible --sandbox read-only",
				"crucible --prompt-file prom": "crucible --prompt-file prompt.txt",
			} {
				until(completed+" x", "C-u", typed, "Tab", "x")
			}
		})
	}
}
