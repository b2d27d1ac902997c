package gitwatch

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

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
	isProject := func(tree string) bool { return resolve(dir, tree) == above.Project }
	switch common := filepath.Dir(filepath.Dir(dir)); {
	case resolve(dir, read(dir+"/gitdir")) == entry && filepath.Base(filepath.Dir(dir)) == "worktrees" && isGitFolder(common):
		return common
	case isGitFolder(dir) && slices.ContainsFunc(values(read(dir+"/config"), "worktree"), isProject):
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

const (
	maxFile    = 1 << 20  // a larger file is compared by size and time, and cannot be brought back
	maxContent = 16 << 20 // and so are the files beyond this total
	maxEntries = 10_000
)

// An entry is a file, a folder or a link, as it was found. The zero value is none.
type entry struct {
	exists   bool
	mode     fs.FileMode
	content  string // of a link, its target
	stamp    string // in place of a content that is not kept
	uid, gid int
	git      string // the git folder that it belongs to, if any
}

func (e entry) same(other entry) bool {
	return e.exists == other.exists && e.mode == other.mode && e.content == other.content && e.stamp == other.stamp
}

// A scan is the watched entries, by path. It follows no link.
type scan struct {
	entries map[string]entry
	size    int64
}

// add records one entry, and reports whether it is a folder.
func (s *scan) add(path, git string) bool {
	info, err := os.Lstat(path)
	if _, known := s.entries[path]; err != nil || known || len(s.entries) >= maxEntries {
		return false
	}
	owner := info.Sys().(*syscall.Stat_t)
	e := entry{exists: true, mode: info.Mode(), uid: int(owner.Uid), gid: int(owner.Gid), git: git}
	switch {
	case info.IsDir():
	case info.Mode()&fs.ModeSymlink != 0:
		e.content, _ = os.Readlink(path)
	default:
		if info.Size() <= min(maxFile, maxContent-s.size) {
			e.content = read(path)
		}
		if s.size += int64(len(e.content)); int64(len(e.content)) != info.Size() {
			e.stamp = fmt.Sprint(info.Size(), info.ModTime().UnixNano())
		}
	}
	s.entries[path] = e
	return info.IsDir()
}

// tree records an entry and all under it, but for git's sample hooks, which never run.
func (s *scan) tree(path, git string) {
	if !s.add(path, git) {
		return
	}
	for _, child := range children(path) {
		if git == "" || !strings.HasSuffix(child, ".sample") {
			s.tree(child, git)
		}
	}
}

// gitFolder records a .git entry, and what in it can make git run a program, in its worktrees and submodules too.
func (s *scan) gitFolder(dir string) {
	if !s.add(dir, dir) {
		return
	}
	for _, name := range []string{"config", "config.worktree", "commondir", "hooks"} {
		s.tree(filepath.Join(dir, name), dir)
	}
	s.gitFoldersIn(dir + "/worktrees")
	s.gitFoldersIn(dir + "/modules")
}

// gitFoldersIn goes as deep as it must, since the name of a submodule can have slashes.
func (s *scan) gitFoldersIn(dir string) {
	if isGitFolder(dir) && filepath.Base(dir) != "modules" && filepath.Base(dir) != "worktrees" {
		s.gitFolder(dir)
	} else if info, err := os.Lstat(dir); err == nil && !info.Mode().IsRegular() && s.add(dir, dir) {
		for _, child := range children(dir) {
			s.gitFoldersIn(child)
		}
	}
}

func children(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // a folder that a command has closed shows as a change of its own
	for _, child := range entries {
		paths = append(paths, filepath.Join(dir, child.Name()))
	}
	return paths
}
