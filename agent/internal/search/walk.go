// Package search finds files by name and lines by content.
//
// It does no I/O of its own: a walk is handed its Disk, and Grep its files. A walk skips .git and
// what .gitignore files exclude. Results come sorted by path. Memory does not grow with a file or a line.
package search

import (
	"context"
	"io/fs"
	"slices"
	"strings"
)

// A Disk is what a walk looks at. None of its methods follows a link.
type Disk interface {
	// List returns the regular files and folders in dir, sorted. A folder's name ends in a slash.
	List(dir string) ([]string, error)
	// Head returns the start of a regular file, or "".
	Head(path string, limit int64) string
	Mode(path string) (mode fs.FileMode, exists bool)
}

// A Tree is the set of files to search.
type Tree struct {
	Root     string // a resolved absolute path; a file is searched whatever the other fields say
	Project  string // outside a repository, .gitignore files count from this folder down
	Glob     Glob
	NoIgnore bool // read no .gitignore
	Disk     Disk
}

// Skipped counts what a search left out.
type Skipped struct {
	Hidden     int // files, by a permission rule
	Ignored    int // files and whole folders, by .gitignore
	Unreadable int // files and whole folders
	UTF16      int // files, by Grep
	Binary     int // other files that are not text, by Grep
}

// Walk calls visit with the path of each file, until ctx ends.
func (t Tree) Walk(ctx context.Context, visit func(path string)) Skipped {
	if mode, exists := t.Disk.Mode(t.Root); exists && mode.IsRegular() {
		visit(t.Root)
		return Skipped{}
	}
	var rules []rule
	var names []string
	if !t.NoIgnore {
		rules, names = t.inherited()
	}
	w := walker{Tree: t, visit: visit, rootDepth: len(names)}
	w.folder(ctx, strings.TrimSuffix(t.Root, "/")+"/", names, rules)
	return w.skipped
}

type walker struct {
	Tree
	visit     func(path string)
	rootDepth int
	skipped   Skipped
}

// folder walks dir, which ends in a slash.
func (w *walker) folder(ctx context.Context, dir string, names []string, rules []rule) {
	entries, err := w.Disk.List(dir)
	if err != nil {
		w.skipped.Unreadable++
	}
	if !w.NoIgnore {
		if slices.Contains(entries, ".git/") || slices.Contains(entries, ".git") { // a repository of its own
			rules = w.withIgnoreFile(nil, dir+".git/info/exclude", len(names))
		}
		if slices.Contains(entries, ".gitignore") {
			rules = w.withIgnoreFile(rules, dir+".gitignore", len(names))
		}
	}
	names = append(names, "")
	for _, entry := range entries {
		name, isFolder := strings.CutSuffix(entry, "/")
		names[len(names)-1] = name
		switch below := names[w.rootDepth:]; {
		case ctx.Err() != nil:
			return
		case name == ".git", isFolder && !w.Glob.enters(below), !isFolder && !w.Glob.selects(below):
		case ignored(rules, names, isFolder):
			w.skipped.Ignored++
		case isFolder:
			w.folder(ctx, dir+entry, names, rules)
		default:
			w.visit(dir + name)
		}
	}
}
