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
		harness.Contains(t, releaseRun(t, "", "dpkg-deb", "--contents", deb), "-rwxr-xr-x root/root", "man1/crucible.1.gz")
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
	for word := range strings.FieldsSeq(help + " --older-than --turn") {
		harness.Contains(t, strings.ToLower(shown), strings.ToLower(strings.TrimSuffix(word, ":")))
	}
}
