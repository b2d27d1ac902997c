package perm

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

func TestResolve(t *testing.T) {
	r := scratch(t, "loop -> loop", "one -> two", "two -> src/out/new", "file", "~/", "root -> /")
	top := filepath.Dir(r.Project)
	for name, want := range map[string]string{
		"": "project", "./a//b/": "project/a/b", r.Project + "/é x": "project/é x", "~": "user", "~/a": "user/a", "~a": "project/~a",
		"./~/a": "project/~/a", "one": "outside/new", "src/out/../a": "a", "no/../one/b": "outside/new/b", "file/a": "project/file/a",
		"root/.." + top + "/a": "a",
	} {
		got, err := r.Resolve(name)
		if err != nil || got != top+"/"+want {
			t.Errorf("Resolve(%q) = %q, %v; want %s", name, got, err, want)
		}
		if back, _ := r.Resolve(r.Show(got)); back != got {
			t.Errorf("%q is shown as %q, which is %q", got, r.Show(got), back)
		}
	}
	for _, name := range []string{"loop", "loop/a", "a\x00b", strings.Repeat("a/", maxPath), strings.Repeat("a", 300)} {
		if got, err := r.Resolve(name); err == nil {
			t.Errorf("Resolve(%.20q) = %q, want an error", name, got)
		}
	}
	if _, err := (Roots{Project: r.Project}).Resolve("~/a"); err == nil {
		t.Error("~ was resolved without a home")
	}
}

func TestCheckAdd(t *testing.T) {
	r := scratch(t, "up -> ..", "mine -> ../user", "file", "../user/work/")
	for _, dir := range []string{"../outside", "src/out", "~/work", "src"} {
		if got, err := r.CheckAdd(dir); err != nil || !isDir(got) {
			t.Errorf("CheckAdd(%q) = %q, %v", dir, got, err)
		}
	}
	for _, dir := range []string{"", "/", "~", "~/", "~/work/..", "..", "../..", "up", "mine", "src/out/..", "file", r.Home, r.Home + "/skills"} {
		if got, err := r.CheckAdd(dir); err == nil || got != "" {
			t.Errorf("CheckAdd(%q) = %q, %v; want a refusal", dir, got, err)
		}
	}
	if got, err := r.CheckAdd("../new"); got == "" || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing folder gave %q, %v", got, err)
	}
}

func TestLinksOut(t *testing.T) {
	r := scratch(t, "in -> src", "../alias -> project", "../other -> outside")
	for name, want := range map[string]bool{
		"src/out": true, "in/out/a/": true, "src/out/../user": true, "../alias/src/out": true,
		"in": false, ".": false, "../outside": false, "../other": false, "~/a": false, "/": false,
	} {
		if r.LinksOut(name) != want {
			t.Errorf("LinksOut(%q) = %v", name, !want)
		}
	}
}

func TestOwn(t *testing.T) {
	r := scratch(t, "AGENTS.md", "CLAUDE.md -> AGENTS.md", "../user/.bashrc", "rc -> ../user/.bashrc", "gone -> ../nothing")
	if got, err := r.Own("CLAUDE.md"); err != nil || got != r.Project+"/AGENTS.md" {
		t.Errorf("a link inside the project gave %q, %v", got, err)
	}
	if _, err := r.Own("missing"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	for _, name := range []string{"rc", "gone", "src", "src/out/a"} {
		if _, err := r.Own(name); err == nil || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("Own(%q) gave %v, want a refusal", name, err)
		}
	}
}
