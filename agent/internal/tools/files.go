package tools

import (
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"path"
	"strings"
	"sync"

	"crucible/agent/internal/call"
)

// Files remembers which files one model has seen, so that it overwrites no change that it does not
// know. It is safe for concurrent use.
type Files struct {
	seed maphash.Seed
	seen sync.Map // path to the hash of the content that the model last read or wrote
}

// NewFiles returns the state of a model that has seen nothing.
func NewFiles() *Files { return &Files{seed: maphash.MakeSeed()} }

// Tools returns read_file, ls, glob, grep, write_file and edit_file.
func (f *Files) Tools() []Tool {
	return []Tool{f.readFile(), ls(), glob(), grep(), f.writeFile(), f.editFile()}
}

func (f *Files) remember(path, content string) {
	f.seen.Store(path, maphash.String(f.seed, content))
}

// recall reports whether the model has seen the file, and if so whether with this content.
func (f *Files) recall(path, content string) (seen, same bool) {
	sum, seen := f.seen.Load(path)
	return seen, seen && sum == maphash.String(f.seed, content)
}

// cannot words a failure with the path as the model knows it.
func cannot(verb string, grant call.Grant, err error) error {
	if pathErr, ok := err.(*fs.PathError); ok {
		err = pathErr.Err
	}
	resolved, name := grant.Target()
	hint := ""
	if errors.Is(err, fs.ErrNotExist) {
		hint = fmt.Sprintf(". glob with the pattern **/%s may find it", path.Base(resolved))
	}
	return fmt.Errorf("cannot %s %s: %w%s", verb, oneLine(name), err, hint)
}

// oneLine quotes a name that would pass for several lines of a listing.
func oneLine(name string) string {
	if strings.ContainsAny(name, "\r\n") {
		return fmt.Sprintf("%q", name)
	}
	return name
}

// A listing is a result in the making: lines that keep to call.MaxResult, and then notes.
type listing struct {
	text  strings.Builder
	lines int
}

// add appends a line, if it fits.
func (l *listing) add(line string) bool {
	if l.text.Len()+len(line) >= call.MaxResult {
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

func (l *listing) result() call.Result {
	return call.Result{Text: strings.TrimSuffix(l.text.String(), "\n")}
}

func countOf[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
