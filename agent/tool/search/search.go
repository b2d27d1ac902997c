// Package search finds files by name and lines by content.
//
// Deprecated: the agent searches through its guard. This package is kept for programs that were
// written against it.
package search

import (
	"context"
	"io"
	"slices"

	"crucible/agent/internal/disk"
	"crucible/agent/internal/search"
)

type (
	// A Glob selects paths. The zero Glob selects every path.
	Glob = search.Glob
	// A Query is what to look for in each line.
	Query = search.Query
	// A Line is a match, or context for one.
	Line = search.Line
	// Skipped counts what a search left out.
	Skipped = search.Skipped
)

// ParseGlob reads a glob that is matched against the whole path below the root.
func ParseGlob(text string) (Glob, error) { return search.ParseGlob(text) }

// ParseFilter is like ParseGlob, but text without a slash matches a name at any depth.
func ParseFilter(text string) (Glob, error) { return search.ParseFilter(text) }

// Compile reads an RE2 pattern. context is the number of lines to give on each side of a match.
func Compile(pattern string, ignoreCase bool, context int) (*Query, error) {
	return search.Compile(pattern, ignoreCase, context)
}

// Cancellable returns a reader that fails once ctx has ended.
func Cancellable(ctx context.Context, r io.Reader) io.Reader { return search.Cancellable(ctx, r) }

// A Tree is the set of files to search.
type Tree struct {
	Root     string // a resolved absolute path; a file is searched whatever the other fields say
	Project  string // outside a repository, .gitignore files count from this folder down
	Glob     Glob
	Hides    func(path string) bool // may be nil
	NoIgnore bool                   // read no .gitignore
}

// Walk calls visit with the path of each file, until ctx ends.
func (t Tree) Walk(ctx context.Context, visit func(path string)) Skipped {
	hidden := 0
	tree := search.Tree{Root: t.Root, Project: t.Project, Glob: t.Glob, NoIgnore: t.NoIgnore, Disk: disk.Folders{}}
	skipped := tree.Walk(ctx, func(path string) {
		if t.Hides != nil && path != t.Root && t.Hides(path) {
			hidden++
		} else {
			visit(path)
		}
	})
	skipped.Hidden = hidden
	return skipped
}

// Grep calls visit with each line in order. cut reports that lines were left out.
func (t Tree) Grep(ctx context.Context, q *Query, visit func(Line) bool) (skipped Skipped, cut bool) {
	skipped = search.Grep(ctx, func(ctx context.Context, found func(search.Source)) Skipped {
		return t.Walk(ctx, func(path string) {
			found(search.Source{Path: path, Open: func() (search.File, error) { return disk.Open(path) }})
		})
	}, q, func(found search.Found) bool {
		cut = slices.ContainsFunc(found.Lines, func(line Line) bool { return !visit(line) }) || found.Cut
		return !cut
	})
	return skipped, cut
}
