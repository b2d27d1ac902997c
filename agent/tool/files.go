package tool

import (
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"crucible/perm"
)

// Files gives the model the file system.
type Files struct {
	Roots    perm.Roots
	Hides    func(path string) bool // files that listings and searches leave out; may be nil
	NoIgnore bool                   // read no .gitignore
	// Keep stores content that could not be written, in a private file. It may be nil.
	Keep func(name string, content []byte) (path string, err error)
}

// Tools returns read_file, ls, glob, grep, write_file and edit_file. They share one record of
// what the model has seen, and are safe for concurrent use on different paths.
func (f Files) Tools() []Tool {
	set := &fileSet{Files: f, seed: maphash.MakeSeed()}
	return []Tool{set.readFile(), set.ls(), set.glob(), set.grep(), set.writeFile(), set.editFile()}
}

type fileSet struct {
	Files
	seed maphash.Seed
	seen sync.Map // path to the hash of the content that the model last read or wrote
}

func (f *fileSet) remember(path, content string) {
	f.seen.Store(path, maphash.String(f.seed, content))
}

// recall reports whether the model has seen the file, and if so whether with this content.
func (f *fileSet) recall(path, content string) (seen, same bool) {
	sum, seen := f.seen.Load(path)
	return seen, seen && sum == maphash.String(f.seed, content)
}

// errRelinked is what a resolved path gives when a link has appeared in it since.
var errRelinked = errors.New("the path was replaced after the call was approved; nothing was done")

// stat describes what is at a resolved path, if that is still where the path leads.
func (f *fileSet) stat(path string) (fs.FileInfo, error) {
	if now, err := f.Roots.Resolve(path); err != nil || now != path {
		return nil, errRelinked
	}
	return os.Lstat(path)
}

// open opens a regular file for reading. Nothing else is opened, as that alone can block or act.
func (f *fileSet) open(path string) (*os.File, fs.FileInfo, error) {
	info, err := f.stat(path)
	if err != nil {
		return nil, nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, nil, notRegular(info.Mode())
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	if now, err := file.Stat(); err != nil || !os.SameFile(info, now) {
		file.Close()
		return nil, nil, errRelinked
	}
	return file, info, nil
}

func notRegular(mode fs.FileMode) error {
	switch {
	case mode.IsDir():
		return errors.New("it is a directory; ls lists what it holds")
	case mode&fs.ModeNamedPipe != 0:
		return errors.New("it is a FIFO, not a regular file")
	case mode&fs.ModeDevice != 0:
		return errors.New("it is a device, not a regular file")
	}
	return errors.New("it is not a regular file")
}

// cannot words a failure with the path as the model knows it.
func (f *fileSet) cannot(verb, path string, err error) error {
	if pathErr, ok := err.(*fs.PathError); ok {
		err = pathErr.Err
	}
	hint := ""
	if errors.Is(err, fs.ErrNotExist) {
		hint = fmt.Sprintf(". glob with the pattern **/%s may find it", filepath.Base(path))
	}
	return fmt.Errorf("cannot %s %s: %w%s", verb, f.show(path), err, hint)
}

func (f *fileSet) show(path string) string { return oneLine(f.Roots.Show(path)) }

// oneLine quotes a name that would pass for several lines of a listing.
func oneLine(name string) string {
	if strings.ContainsAny(name, "\r\n") {
		return fmt.Sprintf("%q", name)
	}
	return name
}

// A listing is a result in the making: lines that keep to MaxResult, and then notes.
type listing struct {
	text  strings.Builder
	lines int
}

// add appends a line, if it fits.
func (l *listing) add(line string) bool {
	if l.text.Len()+len(line) >= MaxResult {
		return false
	}
	l.text.WriteString(line)
	l.text.WriteByte('\n')
	l.lines++
	return true
}

func (l *listing) note(format string, args ...any) {
	fmt.Fprintf(&l.text, "["+format+"]\n", args...)
}

func (l *listing) result() Result { return Result{Text: strings.TrimSuffix(l.text.String(), "\n")} }

func countOf[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
