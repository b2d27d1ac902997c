// Package search finds files by name and lines by content.
//
// It does no I/O of its own: a walk is handed its Disk, and Grep its files. A walk skips .git and
// what .gitignore files exclude. Results come sorted by path. Memory does not grow with a file or a line.
package search

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"crucible/agent/tool/charset"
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
func (t Tree) Walk(ctx context.Context, visit func(path string)) (skipped Skipped) {
	if mode, exists := t.Disk.Mode(t.Root); exists && mode.IsRegular() {
		visit(t.Root)
		return skipped
	}
	rules, names := t.inherited()
	rootDepth := len(names)
	var walk func(dir string, names []string, rules []rule) // dir ends in a slash
	walk = func(dir string, names []string, rules []rule) {
		entries, err := t.Disk.List(dir)
		if err != nil {
			skipped.Unreadable++
		}
		if slices.Contains(entries, ".git/") || slices.Contains(entries, ".git") { // a repository of its own
			rules = t.withIgnoreFile(nil, dir+".git/info/exclude", len(names))
		}
		if slices.Contains(entries, ".gitignore") {
			rules = t.withIgnoreFile(rules, dir+".gitignore", len(names))
		}
		names = append(names, "")
		for _, entry := range entries {
			name, isFolder := strings.CutSuffix(entry, "/")
			names[len(names)-1] = name
			switch below := names[rootDepth:]; {
			case ctx.Err() != nil:
				return
			case name == ".git", isFolder && !t.Glob.enters(below), !isFolder && !t.Glob.selects(below):
			case ignored(rules, names, isFolder):
				skipped.Ignored++
			case isFolder:
				walk(dir+entry, names, rules)
			default:
				visit(dir + name)
			}
		}
	}
	walk(strings.TrimSuffix(t.Root, "/")+"/", names, rules)
	return skipped
}

const maxIgnoreFile = 1 << 20

// A rule is one line of a .gitignore file.
type rule struct {
	pattern    pattern
	depth      int // how many names lead to the folder of its file
	negated    bool
	folderOnly bool
}

func parseIgnore(text string, depth int) (rules []rule) {
	for line := range strings.Lines(strings.TrimPrefix(text, charset.BOM)) {
		line = strings.TrimRight(line, "\r\n")
		trimmed := strings.TrimRight(line, " ")
		if slashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); slashes%2 == 1 && trimmed != line {
			trimmed += " "
		}
		if trimmed == "" || trimmed[0] == '#' {
			continue
		}
		line, negated := strings.CutPrefix(trimmed, "!")
		line, folderOnly := strings.CutSuffix(line, "/")
		if !strings.Contains(line, "/") {
			line = "**/" + line
		}
		if p, err := parsePattern(line); err == nil { // git passes over a malformed line too
			rules = append(rules, rule{p, depth, negated, folderOnly})
		}
	}
	return rules
}

// withIgnoreFile returns rules followed by those in a file, if it can be read.
func (t Tree) withIgnoreFile(rules []rule, file string, depth int) []rule {
	if t.NoIgnore {
		return nil
	}
	return append(slices.Clip(rules), parseIgnore(t.Disk.Head(file, maxIgnoreFile), depth)...)
}

// ignored applies the last rule that matches.
func ignored(rules []rule, names []string, folder bool) bool {
	for _, r := range slices.Backward(rules) {
		if (folder || !r.folderOnly) && r.pattern.matches(names[r.depth:]) {
			return !r.negated
		}
	}
	return false
}

// inherited returns the rules that the folders above the root impose, and the names that lead
// from the topmost of those folders to the root.
func (t Tree) inherited() (rules []rule, names []string) {
	top := t.Root
	for dir, below := t.Root, ""; dir != below; dir, below = path.Dir(dir), dir {
		if _, isRepository := t.Disk.Mode(path.Join(dir, ".git")); isRepository {
			top = dir
			break
		} else if dir == t.Project {
			top = dir
		}
	}
	names = strings.FieldsFunc(t.Root[len(top):], func(r rune) bool { return r == '/' })
	rules = t.withIgnoreFile(nil, path.Join(top, ".git/info/exclude"), 0)
	for depth, name := range names {
		rules = t.withIgnoreFile(rules, path.Join(top, ".gitignore"), depth)
		top = path.Join(top, name)
	}
	return rules, names
}

// Ignores returns a test of paths against .gitignore texts, one for each folder from a root down.
// The test takes the names that lead from that root to a file or a folder.
func Ignores(texts []string) func(names []string, folder bool) bool {
	var rules []rule
	for depth, text := range texts {
		rules = append(rules, parseIgnore(text, depth)...)
	}
	return func(names []string, folder bool) bool { return ignored(rules, names, folder) }
}
