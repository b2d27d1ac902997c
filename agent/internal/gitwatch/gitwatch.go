// Package gitwatch notices changes to the files through which a confined command could have something
// run unconfined later: git's hooks and config, and .crucible/. The kernel cannot close these
// inside a writable project, so they are compared afterwards, and can be put back.
package gitwatch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"crucible/perm"
)

// A Watch is the earlier state of the watched files. The zero value watches nothing. It is not safe for concurrent use.
type Watch struct {
	folders []string // nothing outside them is watched or put back
	gits    []string // .git entries and git folders
	trees   []string // the settings, and what links and git's config lead to
	before  map[string]entry
}

// Add records the watched files of a work tree or a git folder, unless it is empty or watched already.
func (w *Watch) Add(folder string) error {
	if folder == "" || w.folderOf(folder) != "" {
		return nil
	}
	added := Watch{folders: []string{folder}}
	for _, name := range []string{".crucible", perm.ClaudeFile, perm.ClaudeLocalFile} {
		added.trees = append(added.trees, filepath.Join(folder, name))
	}
	if isGitFolder(folder) && read(folder+"/config") != "" {
		added.gits = []string{folder}
	}
	added.addWorkTree(folder)
	// What is watched is settled now. A link or a setting that a command adds must not make Undo touch its target.
	for known := -1; known < len(added.gits)+len(added.trees); {
		known, added.before = len(added.gits)+len(added.trees), added.scan()
		for path, e := range added.before {
			added.follow(path, e)
		}
	}
	if len(added.before)+len(w.before) >= maxEntries {
		return fmt.Errorf("git's hooks and .crucible/ hold more than %d files, too many to watch under work; "+
			"move some, or use --look", maxEntries)
	}
	maps.Copy(added.before, w.before)
	*w = Watch{append(w.folders, folder), append(w.gits, added.gits...), append(w.trees, added.trees...), added.before}
	return nil
}

func (w *Watch) folderOf(path string) string {
	if i := slices.IndexFunc(w.folders, func(folder string) bool { return perm.Within(folder, path) }); i >= 0 {
		return w.folders[i]
	}
	return ""
}

func (w *Watch) addWorkTree(top string) {
	if w.watch(&w.gits, filepath.Join(top, ".git")) {
		for _, submodule := range values(read(top+"/.gitmodules"), "path") {
			w.addWorkTree(resolve(top, submodule))
		}
	}
}

// follow watches what an entry leads to.
func (w *Watch) follow(path string, e entry) {
	dir, isLink := filepath.Dir(path), e.mode&fs.ModeSymlink != 0
	switch {
	case path == e.git && (isLink || e.mode.IsRegular()):
		w.watch(&w.gits, resolve(dir, strings.TrimPrefix(e.content, "gitdir:")))
	case isLink:
		w.watch(&w.trees, resolve(dir, e.content))
	case dir == e.git:
		for _, included := range values(e.content, "path") {
			w.watch(&w.trees, resolve(dir, included))
		}
		for _, hooks := range values(e.content, "hooksPath") {
			w.watch(&w.trees, resolve(filepath.Dir(dir), hooks))
		}
	}
}

// watch adds a path that is new and lies inside a watched folder, and reports whether it did.
func (w *Watch) watch(list *[]string, path string) bool {
	if w.folderOf(path) == "" || slices.Contains(w.folders, path) || slices.Contains(*list, path) {
		return false
	}
	*list = append(*list, path)
	return true
}

func (w *Watch) scan() map[string]entry {
	s := scan{entries: map[string]entry{}}
	for _, dir := range w.gits {
		s.gitFolder(dir)
	}
	for _, path := range w.trees {
		s.tree(path, "")
	}
	return s.entries
}

// A Change is one watched file that differs from what it was.
type Change struct {
	Path     string
	How      string // "created", "changed" or "removed"
	Old, New string // the content, where it is kept
	is       entry
}

// Changes returns what differs now, each folder before its content. A repository that is gone can
// run nothing, and one that is new counts only where it has more than git gives it.
func (w *Watch) Changes() (changes []Change) {
	now := w.scan()
	for _, path := range pathsOf(w.before, now) {
		was, is := w.before[path], now[path]
		change := Change{Path: path, How: "changed", Old: was.content, New: is.content, is: is}
		gitIsGone, gitIsNew := w.before[was.git].mode.IsDir() && !now[was.git].exists, !w.before[is.git].exists
		isHarmless := is.mode.IsDir() || gitIsNew && is.mode.IsRegular() && is.stamp == "" && isPlain(path, is.content)
		switch {
		case was.same(is), !is.exists && gitIsGone, !was.exists && is.git != "" && isHarmless:
			continue
		case !was.exists:
			change.How = "created"
		case !is.exists:
			change.How = "removed"
		}
		changes = append(changes, change)
	}
	return changes
}

// Accept runs a change that crucible makes itself, which then does not count. A file that had
// already been changed by then still does.
func (w *Watch) Accept(change func()) {
	earlier := w.scan()
	change()
	later := w.scan()
	for _, path := range pathsOf(earlier, later) {
		if earlier[path].same(w.before[path]) {
			w.before[path] = later[path]
		}
	}
}

// Keep accepts changes that the user has seen.
func (w *Watch) Keep(changes []Change) {
	for _, change := range changes {
		w.before[change.Path] = change.is
	}
}

func pathsOf(a, b map[string]entry) []string {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Undo puts the watched files back as they were. It looks again after each round, since opening a
// folder that was closed can bring more to light. What it cannot undo it keeps, so that it is told once.
func (w *Watch) Undo() (err error) {
	for range 5 {
		changes := w.Changes()
		if len(changes) == 0 {
			return nil
		}
		err = nil
		for _, change := range changes {
			if failure := w.restore(change.Path, w.before[change.Path]); failure != nil {
				err = cmp.Or(err, fmt.Errorf("cannot put %s back: %w", change.Path, failure))
			}
		}
	}
	w.Keep(w.Changes())
	return cmp.Or(err, errors.New("the files keep changing; end the background tasks, and look at them yourself"))
}

// restore acts through an os.Root, so that no link that a command made leads it out of the writable folder.
func (w *Watch) restore(path string, was entry) error {
	root, err := os.OpenRoot(w.folderOf(path))
	if err != nil {
		return err
	}
	defer root.Close()
	name, _ := filepath.Rel(root.Name(), path)
	if was.stamp != "" {
		return errors.New("it was too large to keep a copy of")
	}
	if info, err := root.Lstat(name); err == nil && info.IsDir() && was.mode.IsDir() {
		return root.Chmod(name, was.mode)
	}
	if err := root.RemoveAll(name); err != nil || !was.exists {
		return err
	}
	root.MkdirAll(filepath.Dir(name), 0o755)  // .claude is not watched itself; if this fails, so does the rest
	defer root.Lchown(name, was.uid, was.gid) // only root may, and only root needs to
	switch {
	case was.mode&fs.ModeSymlink != 0:
		return root.Symlink(was.content, name)
	case was.mode.IsDir():
		err = root.Mkdir(name, 0o700)
	default:
		err = root.WriteFile(name, []byte(was.content), 0o600)
	}
	return cmp.Or(err, root.Chmod(name, was.mode))
}
