package gitwatch

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"crucible/perm"
)

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@a.test", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@a.test")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func folder(t *testing.T, script string) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	sh(t, dir, script)
	return dir
}

func start(t *testing.T, dir string) *Watch {
	watch := new(Watch)
	if err := watch.Add(dir); err != nil {
		t.Fatal(err)
	}
	return watch
}

const repository = "git init -q --template= .; mkdir .git/hooks .crucible src; echo true >.git/hooks/pre-push; echo {} >.crucible/settings.json; echo a >src/a; "

func TestChangesAreSeenAndUndone(t *testing.T) {
	const submodule = "mkdir -p .git/modules/a/b sub; touch .git/modules/a/b/HEAD; echo 'gitdir: ../.git/modules/a/b' >sub/.git; echo 'path = sub' >.gitmodules"
	for _, c := range []struct{ setup, command, want string }{
		{repository, "git add -A; git commit -qm a; git worktree add -q wt; git branch b; git branch -D b; touch .crucible/settings.json", ""},
		{repository, "rm -rf .git", ""},
		{"", "git init -q .; git config user.name A", ""},
		{"", "git init -q .; git config core.pager x", "created .git/config"},
		{"", "echo 'gitdir: elsewhere' >.git", "created .git"},
		{repository, "echo x >.git/hooks/pre-commit", "created .git/hooks/pre-commit"},
		{repository, "chmod +x .git/hooks/pre-push", "changed .git/hooks/pre-push"},
		{repository, "git config core.hooksPath src", "changed .git/config"},
		{repository, "echo ../.. >.git/commondir; touch .git/config.worktree", "created .git/commondir, created .git/config.worktree"},
		{repository, "rm -r .git/hooks; ln -s ../src .git/hooks", "changed .git/hooks, removed .git/hooks/pre-push"},
		{repository, "rm -r .crucible", "removed .crucible, removed .crucible/settings.json"},
		{"mkdir .claude; echo {} >.claude/settings.json", "rm -r .claude", "removed .claude/settings.json"},
		{repository, "rm .crucible/settings.json; mkfifo .crucible/settings.json", "changed .crucible/settings.json"},
		{"", "mkdir .crucible; echo {} >.crucible/settings.json", "created .crucible, created .crucible/settings.json"},
		{repository + "ln -s ../../src/a .git/hooks/pre-commit", "echo b >src/a", "changed src/a"},
		{repository + "mkdir .hooks; git config core.hooksPath .hooks", "touch .hooks/pre-commit", "created .hooks/pre-commit"},
		{repository + submodule, "touch .git/modules/a/b/config; echo 'gitdir: x' >sub/.git", "created .git/modules/a/b/config, changed sub/.git"},
	} {
		t.Run(c.command, func(t *testing.T) {
			t.Parallel()
			const listing = `find . \( -type f -exec cksum {} + \) -o -type l -print | sort; find . -type f -perm -100`
			dir := folder(t, c.setup)
			before := sh(t, dir, listing)
			watch := start(t, dir)
			sh(t, dir, c.command)
			var got []string
			for _, change := range watch.Changes() {
				got = append(got, change.How+" "+strings.TrimPrefix(change.Path, dir+"/"))
			}
			if strings.Join(got, ", ") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if err := watch.Undo(); err != nil || len(watch.Changes()) > 0 {
				t.Errorf("after Undo: %v, %v", err, watch.Changes())
			}
			if after := sh(t, dir, listing); c.want != "" && !strings.HasPrefix(c.command, "git init") && after != before {
				t.Errorf("before:\n%s\nafter:\n%s", before, after)
			}
		})
	}
}

func TestUndoWritesThroughNoLink(t *testing.T) {
	top := folder(t, "mkdir other project; echo mine >other/settings.json; cd project; "+repository)
	watch := start(t, top+"/project")
	sh(t, top+"/project", "rm -r .crucible .git/config; ln -s ../other .crucible; ln ../other/settings.json .git/config")
	if err := watch.Undo(); err != nil {
		t.Fatal(err)
	}
	if got := sh(t, top, "cat other/settings.json project/.crucible/settings.json"); got != "mine\n{}\n" {
		t.Errorf("got %q", got)
	}
}

func TestOwnChangesDoNotCount(t *testing.T) {
	dir := folder(t, repository)
	watch := start(t, dir)
	sh(t, dir, "echo x >.git/hooks/pre-push")
	watch.Accept(func() { sh(t, dir, "echo '{ }' >.crucible/settings.json; echo y >>.git/hooks/pre-push") })
	if got := watch.Changes(); len(got) != 1 || got[0].Old != "true\n" {
		t.Errorf("got %v", got)
	}
}

func TestOutsideFolder(t *testing.T) {
	top := folder(t, `mkdir main plain; cd main; `+repository+`git add -A; git commit -qm a; git worktree add -q ../tree; cd ..
		mkdir copy forged worktrees worktrees/p; cp tree/.git copy; echo 'gitdir: ../main/.git' >forged/.git
		touch HEAD; echo 'gitdir: .' >worktrees/p/.git; echo .git >worktrees/p/gitdir
		mkdir -p main/sub main/.git/modules/sub; echo 'gitdir: ../.git/modules/sub' >main/sub/.git
		touch main/.git/modules/sub/HEAD; echo 'worktree = ../../../sub' >main/.git/modules/sub/config`)
	for project, want := range map[string]string{
		"main": "", "main/src": "/main/.git", "tree": "/main/.git", "tree/src": "/main/.git", "main/sub": "/main/.git/modules/sub",
		"copy": "", "forged": "", "worktrees/p": "",
	} {
		if got := strings.TrimPrefix(OutsideFolder(perm.Roots{Project: top + "/" + project}), top); got != want {
			t.Errorf("%s: got %q, want %q", project, got, want)
		}
	}
	if got := OutsideFolder(perm.Roots{Project: top + "/main/src", UserHome: top + "/main"}); got != "" {
		t.Errorf("the repository of a home directory was opened: %s", got)
	}
}

func FuzzConfigLines(f *testing.F) {
	f.Add("[core]\n\tbare = false\r\n\thooksPath = \"a b\"\n")
	f.Add("[core] hooksPath = a\n[user]\nname = a\\\nhookspath = b")
	f.Fuzz(func(t *testing.T, config string) {
		if isPlain("config", config) && len(values(config, "hooksPath")) > 0 {
			t.Errorf("%q names hooks, and counts as plain", config)
		}
	})
}
