// Package skill loads the text that users write to steer the agent: skills, which are reusable
// instructions in Markdown, and workflows, which are lists of prompts. It also installs skills.
//
// Both live in the home and in a project's .crucible folder, and the project wins. Neither is ever
// run as a program. A project may be a stranger's clone, so nothing of it is read or written
// unless it resolves to a place inside that project.
package skill

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode"
)

// Places says where to look. Both are absolute, and nothing is loaded from one that is empty.
type Places struct{ Home, Project string }

const (
	projectScope = "project"
	userScope    = "user"
)

// A shelf is one folder of skills or of workflows.
type shelf struct {
	scope, dir string
	fence      string // if set, the folder that links may not leave
}

// shelves returns the folders of that kind, the winning one first.
func (p Places) shelves(kind string) (shelves []shelf) {
	if p.Project != "" {
		shelves = append(shelves, shelf{projectScope, filepath.Join(p.Project, ".crucible", kind), p.Project})
	}
	if p.Home != "" {
		shelves = append(shelves, shelf{userScope, filepath.Join(p.Home, kind), ""})
	}
	return shelves
}

// entries lists the shelf in order of name, without hidden files. A missing shelf is empty.
func (s shelf) entries() (visible []fs.DirEntry, err error) {
	var all []fs.DirEntry
	if _, err = resolve(s.dir, s.fence); err == nil {
		all, err = os.ReadDir(s.dir)
	}
	for _, entry := range all {
		if !strings.HasPrefix(entry.Name(), ".") {
			visible = append(visible, entry)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, about(s.dir, err)
	}
	return visible, nil
}

var (
	errOutside    = errors.New("a link leads out of the project")
	errNotRegular = errors.New("it is not a regular file")
)

// resolve follows the links in path, which must end inside fence unless that is empty.
func resolve(path, fence string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || fence == "" {
		return path, err
	}
	if fence, err = filepath.EvalSymlinks(fence); err != nil {
		return "", err
	}
	if inside, err := filepath.Rel(fence, path); err != nil || !filepath.IsLocal(inside) {
		return "", errOutside
	}
	return path, nil
}

// readResolved is readHead for a path that may hold links.
func readResolved(path, fence string, buffer []byte) (head []byte, more bool, err error) {
	if path, err = resolve(path, fence); err != nil {
		return nil, false, err
	}
	return readHead(path, buffer)
}

// readHead fills buffer from the start of a regular file. It never blocks, and fails on a final
// link. It runs for every skill at start-up, where an os.File would double the system calls.
func readHead(path string, buffer []byte) (head []byte, more bool, err error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK|syscall.O_NOCTTY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, false, err
	}
	defer syscall.Close(fd)
	var info syscall.Stat_t
	if err := syscall.Fstat(fd, &info); err != nil {
		return nil, false, err
	}
	if info.Mode&syscall.S_IFMT != syscall.S_IFREG {
		return nil, false, errNotRegular
	}
	head = buffer[:min(int64(len(buffer)), info.Size)]
	for filled := 0; filled < len(head); {
		n, err := syscall.Read(fd, head[filled:])
		if err != nil {
			return nil, false, err
		}
		if filled += n; n == 0 {
			head = head[:filled]
		}
	}
	return head, info.Size > int64(len(buffer)), nil
}

// about puts the path before the cause, once.
func about(path string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}

// checkName makes sure that a name is one visible entry of a shelf.
func checkName(name string) error {
	if name == "" || name[0] == '.' || strings.ContainsFunc(name, func(r rune) bool { return r == '/' || !unicode.IsPrint(r) }) {
		return fmt.Errorf("%q cannot be a name: it must be printable, hold no slash and not start with a dot", name)
	}
	return nil
}

// absent is an error that counts as fs.ErrNotExist without saying so.
type absent string

func (a absent) Error() string { return string(a) }
func (absent) Unwrap() error   { return fs.ErrNotExist }
