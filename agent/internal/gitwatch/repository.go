package gitwatch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"crucible/perm"
	"crucible/store"
)

// OutsideFolder returns the git folder that work needs beside the project: that of a repository above it,
// of a worktree or of a submodule. It is "" if there is none. A command may have written the project's
// .git file, so the folder that it names counts only if that names the project in turn.
func OutsideFolder(roots perm.Roots) string {
	above := roots
	if above.Project = store.Repository(roots.Project); above.Project == "" || above.CheckWork() != nil {
		return ""
	}
	entry := filepath.Join(above.Project, ".git")
	if info, err := os.Lstat(entry); err == nil && info.IsDir() && above.Project != roots.Project {
		return entry
	}
	target, _ := strings.CutPrefix(read(entry), "gitdir:")
	dir := resolve(above.Project, target)
	if dir == "" || slices.ContainsFunc(roots.Folders(), func(root string) bool { return perm.Within(root, dir) }) {
		return ""
	}
	common := filepath.Dir(filepath.Dir(dir))
	switch {
	case resolve(dir, read(dir+"/gitdir")) == entry && filepath.Base(filepath.Dir(dir)) == "worktrees" && isGitFolder(common):
		return common
	case isGitFolder(dir) && slices.ContainsFunc(values(read(dir+"/config"), "worktree"), func(tree string) bool { return resolve(dir, tree) == above.Project }):
		return dir
	}
	return ""
}

func isGitFolder(dir string) bool {
	_, err := os.Lstat(dir + "/HEAD")
	return err == nil
}

// resolve returns the real path of a name that git would read in dir, or "".
func resolve(dir, name string) string {
	if name = strings.TrimSpace(name); name == "" {
		return ""
	}
	path, _ := perm.Roots{Project: dir}.Resolve(name)
	return path
}

func read(path string) string {
	data, _, _ := store.ReadHead(path, maxFile)
	return string(data)
}

// values returns what each line "key = value" of a git config sets, in any section.
func values(config, key string) (found []string) {
	for line := range strings.Lines(config) {
		if name, value, ok := strings.Cut(line, "="); ok && strings.EqualFold(strings.TrimSpace(name), key) {
			found = append(found, strings.Trim(strings.TrimSpace(value), `"`))
		}
	}
	return found
}

// plainLines are the sections and keys that git init and naming an author write. None of them runs anything.
const plainLines = `[core] [extensions] [user] repositoryformatversion filemode bare logallrefupdates ignorecase
	precomposeunicode symlinks objectformat refstorage name email`

// isPlain reports whether a file of a new repository, worktree or submodule holds only what git itself puts there.
func isPlain(path, content string) bool {
	if filepath.Base(path) == "commondir" {
		return strings.TrimSpace(content) == "../.." && filepath.Base(filepath.Dir(filepath.Dir(path))) == "worktrees"
	}
	for line := range strings.Lines(content) {
		if name, _, _ := strings.Cut(line, "="); !slices.Contains(strings.Fields(plainLines), strings.TrimSpace(name)) {
			return false
		}
	}
	return filepath.Base(path) == "config"
}
