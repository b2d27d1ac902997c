package skill

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func runGit(t *testing.T, dir, args string) string {
	t.Helper()
	out, err := git(t.Context(), dir, strings.Fields("-c user.name=t -c user.email=t@example.com -c commit.gpgsign=false -c tag.gpgsign=false "+args)...)
	must(t, err)
	return out
}

func commit(t *testing.T, repo string, files ...string) string {
	t.Helper()
	runGit(t, write(t, repo, files...), "add -A")
	runGit(t, repo, "commit -m change")
	return runGit(t, repo, "rev-parse HEAD")
}

func newRepo(t *testing.T) string {
	repo := t.TempDir()
	runGit(t, repo, "init -b main")
	return repo
}

// tree lists every file under dir with its mode, and its content or target.
func tree(dir string) (text string) {
	filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path != dir {
			info, _ := entry.Info()
			content, err := os.Readlink(path)
			if err != nil {
				data, _ := os.ReadFile(path)
				content = string(data)
			}
			text += path[len(dir)+1:] + " " + info.Mode().String()[:7] + " " + content + "\n"
		}
		return nil
	})
	return text
}

func TestInstallAndUpdateFollowTheRef(t *testing.T) {
	t.Parallel()
	const file = "skills/review/SKILL.md"
	repo := newRepo(t)
	first := commit(t, repo, file, described("first"))
	commit(t, repo, file, described("tagged"))
	runGit(t, repo, "tag -a v1 -m v1")
	commit(t, repo, file, described("old"))
	runGit(t, repo, "branch team/next")
	cases := []struct {
		source, installed, updated string
		p                          Places
	}{
		{source: "file://" + repo, installed: "old", updated: "main"},
		{source: repo, installed: "old", updated: "main"},
		{source: "file://" + repo + "@team/next", installed: "old", updated: "next"},
		{source: repo + "@v1", installed: "tagged", updated: "tagged"},
		{source: "file://" + repo + "@" + first[:8], installed: "first", updated: "first"},
		{source: "file://" + repo + "@" + first, installed: "first", updated: "first"},
	}
	for i, c := range cases {
		cases[i].p = newPlaces(t)
		_, err := cases[i].p.Install(t.Context(), c.source, InstallOptions{})
		if got := summary(cases[i].p); err != nil || got != "review:user:"+c.installed {
			t.Fatalf("%s: got %s, %v", c.source, got, err)
		}
	}
	wantAll(t, tree(cases[4].p.Home), `"commit": "`+first, `"source": "file://`+repo+`"`, `"path": "skills/review"`)
	runGit(t, repo, "checkout team/next")
	commit(t, repo, file, described("next"))
	runGit(t, repo, "checkout main")
	commit(t, repo, file, described("main"))
	for _, c := range cases {
		_, err := c.p.Update(t.Context(), "")
		if got := summary(c.p); err != nil || got != "review:user:"+c.updated {
			t.Errorf("%s: updated to %s, %v", c.source, got, err)
		}
	}
}

func TestInstallCopiesOneFolder(t *testing.T) {
	t.Parallel()
	source := write(t, t.TempDir(), "secret", "SECRET", "other/SKILL.md", described("other"),
		"deep/a/SKILL.md", "---\nname: alias\ndescription: a\n---\n", "deep/a/bin/run", "#!/bin/sh", "deep/a/in", "-> ../a/bin/run",
		"deep/a/up", "-> ../../secret", "deep/a/hop", "-> up", "deep/a/pipe", "fifo", "deep/a/.install.json", "-> ../../secret", "deep/a/.git/config", "x")
	must(t, os.Chmod(source+"/deep/a/bin/run", 0o755|fs.ModeSetuid))
	for _, path := range []string{"a", "alias", "deep/a/", "deep", "deep/a/SKILL.md"} {
		p := newPlaces(t)
		report, err := p.Install(t.Context(), source, InstallOptions{Path: path})
		must(t, err)
		wantAll(t, report, "Installed a in", `Left out "up"`, `Left out "hop"`, `Left out "pipe"`)
		got := tree(p.Home + "/skills")
		wantAll(t, got, "a drwx---", "a/SKILL.md -rw----", "a/bin/run -rwx---", " bin/run\n", "a/.install.json -rw----")
		if strings.Contains(strings.ToLower(got), "secret") || strings.Contains(got, "other") || strings.Contains(got, ".git") {
			t.Error(got)
		}
	}
}

func TestInstallFindsASingleFileByName(t *testing.T) {
	outside := write(t, t.TempDir(), "secret.md", "SECRET")
	source := write(t, t.TempDir(), "skills/a.md", described("one"), "skills/README.md", "x", "docs/b.md", "x", "skills/out.md", "-> "+outside+"/secret.md")
	for path, want := range map[string]string{"": "a:user:one", "a": "a:user:one", "b": "", "out": ""} {
		p := newPlaces(t)
		if _, err := p.Install(t.Context(), source, InstallOptions{Path: path}); summary(p) != want {
			t.Errorf("--path %q installed %q: %v", path, summary(p), err)
		}
	}
}

func TestInstallNamesTheSkill(t *testing.T) {
	t.Parallel()
	repo := newRepo(t)
	commit(t, repo, "SKILL.md", "---\nname: declared\n---\nText")
	dir := write(t, t.TempDir(), "loose.md", "Text", "own/SKILL.md", "---\nname: ../../evil\n---\nText")
	for source, want := range map[string]string{"file://" + repo: "declared", dir + "/loose.md": "loose", dir + "/own": "own", dir + "/own/SKILL.md": "own"} {
		p := Places{Project: dir + "/own"} // the copy lands inside its own source
		_, err := p.Install(t.Context(), source, InstallOptions{})
		must(t, err)
		_, err = p.Update(t.Context(), want)
		if got := summary(p); err != nil || got != want+":project:Text" {
			t.Errorf("%s: got %s, %v", source, got, err)
		}
		_, err = p.Remove(want)
		must(t, err)
	}
}

func TestFailureLeavesWhatWasThere(t *testing.T) {
	t.Parallel()
	repo, p := newRepo(t), newPlaces(t)
	commit(t, repo, "a/SKILL.md", described("a"), "b/SKILL.md", described("b"), "bad/a/SKILL.md", "---\nopen", "link/a/SKILL.md", "-> ../../b/SKILL.md", "out", "-> "+p.Home)
	url := "file://" + repo
	_, err := p.Install(t.Context(), url, InstallOptions{Path: "a"})
	must(t, err)
	huge := write(t, t.TempDir(), "a/SKILL.md", described("huge"), "a/data", "")
	must(t, os.Truncate(huge+"/a/data", maxInstallBytes))
	before := tree(p.Home)
	for _, c := range [][3]string{
		{url, "", "choose one with --path:\n  a\n  b\n"},
		{url, "none", `no skill "none"`},
		{url, "../a", "must stay inside"},
		{url, "out/skills/a", "leads out of the source"},
		{url, "bad/a", "never closed"},
		{url, "link/a", "leads out of the skill"},
		{url + "@nope", "a", "nope"},
		{url + "@abcdef12", "a", "abcdef12"},
		{url + "@--help", "a", "cannot start with a dash"},
		{"--version=a:b", "a", "cannot start with a dash"},
		{"ext::true", "a", "not allowed"},
		{url + "-gone", "a", "git clone"},
		{"./gone", "", "not an existing path"},
		{t.TempDir(), "", "no SKILL.md"},
		{huge, "a", "at most 100 MB"},
	} {
		_, err := p.Install(t.Context(), c[0], InstallOptions{Path: c[1], Force: true})
		wantAll(t, err, c[2])
	}
	_, err = p.Install(t.Context(), url, InstallOptions{Path: "a"})
	wantAll(t, err, "--force")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = p.Update(cancelled, "a")
	wantAll(t, err, "canceled")
	runGit(t, repo, "rm -r a")
	commit(t, repo)
	_, err = p.Update(t.Context(), "a")
	wantAll(t, err, "stays as it was", "no longer has a skill at a")
	if after := tree(p.Home); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
	_, err = p.Install(t.Context(), url, InstallOptions{Path: "b"})
	must(t, err)
	report, err := p.Update(t.Context(), "")
	wantAll(t, report, "Updated b")
	wantAll(t, err, "cannot update a")
}

func TestNothingIsWrittenThroughAProjectsLink(t *testing.T) {
	t.Parallel()
	source := write(t, t.TempDir(), "s/SKILL.md", described("new"))
	outside := write(t, t.TempDir(), "skills/s/SKILL.md", described("old"), "skills/s/.install.json", `{"source": "`+source+`/s"}`)
	before := tree(outside)
	for link, target := range map[string]string{".crucible": "", ".crucible/skills": "/skills", ".crucible/skills/s": "/skills/s"} {
		p := Places{Project: write(t, t.TempDir(), link, "-> "+outside+target)}
		_, err := p.Update(t.Context(), "s")
		wantAll(t, err, "leads out of the project")
		p.Install(t.Context(), source, InstallOptions{Force: true})
		p.Remove("s")
		if after := tree(outside); after != before {
			t.Fatalf("%s:\n%s", link, after)
		}
	}
}

func TestRemove(t *testing.T) {
	p := newPlaces(t)
	write(t, p.Home+"/skills", "a.md", "file", "a/SKILL.md", "folder", "keep/notes", "x")
	write(t, p.Project, ".crucible/skills/a.md", "project")
	report, err := p.Remove("a")
	if wantAll(t, report, "--project"); err != nil || summary(p) != "a:project:project" || exists(p.Home+"/skills/a.md") {
		t.Errorf("%v\n%s", err, tree(p.Home))
	}
	for _, name := range []string{"", ".", "..", "../skills", "keep", "none"} {
		if report, err := p.Remove(name); err == nil {
			t.Errorf("%q: %s", name, report)
		}
	}
}

func TestParseSource(t *testing.T) {
	for source, want := range map[string]origin{
		"owner/repo":                           {Source: "https://github.com/owner/repo.git"},
		"owner/repo@feature/x":                 {Source: "https://github.com/owner/repo.git", Ref: "feature/x"},
		"git@example.com:o/r.git":              {Source: "git@example.com:o/r.git"},
		"git@example.com:o/r.git@v1":           {Source: "git@example.com:o/r.git", Ref: "v1"},
		"https://u:p@example.com/@team/r":      {Source: "https://u:p@example.com/@team/r"},
		"ssh://git@example.com:22/r@abc123":    {Source: "ssh://git@example.com:22/r", Ref: "abc123"},
		"https://github.com/o/r/tree/main/a/b": {Source: "https://github.com/o/r", Ref: "main", Path: "a/b"},
	} {
		if got, err := parseSource(source); got != want || err != nil || strings.Contains(got.String(), "u:p") {
			t.Errorf("%s: got %#v, %v", source, got, err)
		}
	}
}

func TestInstallIgnoresTheCallersRepositoryAndHooks(t *testing.T) {
	mine, mirrors := newRepo(t), t.TempDir()
	repo := write(t, mirrors+"/owner/repo.git", "SKILL.md", "Text")
	runGit(t, repo, "init")
	commit(t, repo)
	write(t, mirrors, "hooks/post-checkout", "#!/bin/sh\ntouch "+mine+"/ran\n",
		"config", "[core]\nhooksPath = "+mirrors+"/hooks\n[url \"file://"+mirrors+"/\"]\ninsteadOf = https://github.com/\n")
	must(t, os.Chmod(mirrors+"/hooks/post-checkout", 0o755))
	t.Setenv("GIT_CONFIG_GLOBAL", mirrors+"/config")
	t.Setenv("GIT_ALLOW_PROTOCOL", "file")
	t.Setenv("GIT_DIR", mine+"/.git")
	t.Setenv("GIT_INDEX_FILE", mine+"/.git/index")
	before, p := tree(mine), newPlaces(t)
	_, err := p.Install(t.Context(), "owner/repo", InstallOptions{})
	if err != nil || summary(p) != "repo:user:Text" || tree(mine) != before {
		t.Errorf("got %s, %v\n%s", summary(p), err, tree(mine))
	}
}
