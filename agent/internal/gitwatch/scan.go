package gitwatch

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"crucible/store"
)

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
		e.stamp = fmt.Sprint(info.Size(), info.ModTime().UnixNano())
		if info.Size() > maxFile || s.size+info.Size() > maxContent {
			break
		}
		if data, _, err := store.ReadHead(path, maxFile); err == nil {
			e.content, e.stamp, s.size = string(data), "", s.size+info.Size()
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
