// Package search finds files by name and lines by content.
//
// A search skips .git and what .gitignore files exclude, follows no link, and opens only
// regular files. Results come sorted by path. Memory does not grow with a file or a line.
package search

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A Tree is the set of files to search.
type Tree struct {
	Root     string // a resolved absolute path; a file is searched whatever the other fields say
	Project  string // outside a repository, .gitignore files count from this folder down
	Glob     Glob
	Hides    func(path string) bool // may be nil
	NoIgnore bool                   // read no .gitignore
}

// Skipped counts what a search left out.
type Skipped struct {
	Hidden     int // files, by Tree.Hides
	Ignored    int // files and whole folders, by .gitignore
	Unreadable int // files and whole folders
}

// Walk calls visit with the path of each file, until ctx ends.
func (t Tree) Walk(ctx context.Context, visit func(path string)) Skipped {
	if info, err := os.Lstat(t.Root); err == nil && info.Mode().IsRegular() {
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
	entries, err := list(dir)
	if err != nil {
		w.skipped.Unreadable++
	}
	if !w.NoIgnore {
		if slices.Contains(entries, ".git/") || slices.Contains(entries, ".git") { // a repository of its own
			rules = withIgnoreFile(nil, dir+".git/info/exclude", len(names))
		}
		if slices.Contains(entries, ".gitignore") {
			rules = withIgnoreFile(rules, dir+".gitignore", len(names))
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
		case w.Hides != nil && w.Hides(dir+name):
			w.skipped.Hidden++
		default:
			w.visit(dir + name)
		}
	}
}

// list returns the regular files and folders in dir. A folder's name ends in a slash, so that
// the order of the names is that of whole paths.
func list(dir string) ([]string, error) {
	fd, err := openRaw(filepath.Clean(dir), syscall.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	folder := os.NewFile(uintptr(fd), dir)
	defer folder.Close()
	entries, err := folder.ReadDir(-1)
	names := make([]string, 0, len(entries))
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name()+"/")
		} else if entry.Type().IsRegular() {
			names = append(names, entry.Name())
		}
	}
	slices.Sort(names)
	return names, err
}

// A file is a bare descriptor. An os.File costs several more system calls, which is most of
// the time that a small file takes, and would wait on a kernel file that has nothing to say.
type file int

func openRaw(path string, flags int) (int, error) {
	for {
		fd, err := syscall.Open(path, flags|syscall.O_RDONLY|syscall.O_CLOEXEC|syscall.O_NOFOLLOW, 0)
		if !errors.Is(err, syscall.EINTR) {
			return fd, err
		}
	}
}

// open opens a regular file and returns its size, which is zero for the kernel's own files.
func open(path string) (file, int64, error) {
	fd, err := openRaw(path, syscall.O_NONBLOCK)
	if err != nil {
		return 0, 0, err
	}
	var stat syscall.Stat_t
	if syscall.Fstat(fd, &stat) != nil || stat.Mode&syscall.S_IFMT != syscall.S_IFREG {
		syscall.Close(fd)
		return 0, 0, fs.ErrInvalid
	}
	return file(fd), stat.Size, nil
}

func (f file) close() { syscall.Close(int(f)) }

func (f file) ReadAt(p []byte, offset int64) (int, error) {
	for n := 0; n < len(p); {
		got, err := syscall.Pread(int(f), p[n:], offset+int64(n))
		switch {
		case errors.Is(err, syscall.EINTR):
			continue
		case err != nil:
			return n, err
		case got == 0:
			return n, io.EOF
		}
		n += got
	}
	return len(p), nil
}
