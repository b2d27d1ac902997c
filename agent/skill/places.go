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
	"unicode"

	"crucible/agent/internal/disk"
	"crucible/perm"
)

// Places says where to look. Both are absolute, and nothing is loaded from one that is empty.
type Places struct {
	Home, Project string

	hides *func(path string) bool // a pointer keeps Places comparable
}

// Hiding returns places from which no file is loaded whose path, or whose link's target, hides covers.
func (p Places) Hiding(hides func(path string) bool) Places {
	p.hides = &hides
	return p
}

const projectScope, userScope = "project", "user"

// A folder holds skills or workflows, and says which files may be read for them.
type folder struct {
	scope, dir string
	mode       fs.FileMode // of what is installed there
	mustStayIn string      // if set, the folder that links may not leave
	hides      *func(path string) bool
}

// folders returns those of a kind, the winning one first.
func (p Places) folders(kind string) (folders []folder) {
	if p.Project != "" {
		folders = append(folders, folder{projectScope, filepath.Join(p.Project, ".crucible", kind), 0o755, p.Project, p.hides})
	}
	if p.Home != "" {
		folders = append(folders, folder{userScope, filepath.Join(p.Home, kind), 0o700, "", p.hides})
	}
	return folders
}

// An entry is a file or a folder that may be a skill or a workflow.
type entry struct {
	fs.DirEntry
	folder
	name, path string // name has no extension
	file       string // path, or the SKILL.md in it
	target     string // file with the links resolved that lead to the folder
}

// entries lists the folders of a kind, the winning one first and each in order of name, without
// hidden files and files of other kinds. A missing folder is empty, and one that fails spares the other.
func (p Places) entries(kind string) (visible []entry, failures []string) {
	for _, f := range p.folders(kind) {
		var all []fs.DirEntry
		target, err := resolve(f.dir, f.mustStayIn)
		if err == nil {
			all, err = os.ReadDir(target)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			failures = append(failures, about(f.dir, err).Error())
		}
		for _, e := range all {
			if name, file := classify(kind, e); name != "" && e.Name()[0] != '.' {
				visible = append(visible, entry{e, f, name, f.dir + "/" + e.Name(), f.dir + "/" + file, target + "/" + file})
			}
		}
	}
	return visible, failures
}

// classify returns the name that e would go by and the file to read for it, or nothing if it is not of that kind.
func classify(kind string, e fs.DirEntry) (name, file string) {
	stem, markdown := strings.TrimSuffix(e.Name(), filepath.Ext(e.Name())), isMarkdown(e.Name())
	switch {
	case kind == "workflows" && format(e) >= 0, kind == "skills" && markdown && !e.IsDir() && stem != "README":
		return stem, e.Name()
	case kind == "skills" && (e.IsDir() || !e.Type().IsRegular() && !markdown):
		return e.Name(), e.Name() + "/" + skillFile
	}
	return "", ""
}

var (
	errOutside = errors.New("a link leads out of the project")
	errHidden  = errors.New("a permission rule hides it")
)

// resolve follows the links in a path that exists, which must end inside mustStayIn unless that is empty.
func resolve(path, mustStayIn string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || mustStayIn == "" {
		return path, err
	}
	if mustStayIn, err = filepath.EvalSymlinks(mustStayIn); err == nil && !perm.Within(mustStayIn, path) {
		return "", errOutside
	}
	return path, err
}

// read fills buffer from the start of a regular file, and never blocks. A caller that knows where
// the links in path lead gives that as target, which saves most of the time.
func (f folder) read(path, target string, buffer []byte) (head []byte, more bool, err error) {
	if target == "" {
		if target, err = resolve(path, f.mustStayIn); err != nil {
			return nil, false, err
		}
	}
	if f.hides != nil && ((*f.hides)(path) || target != path && (*f.hides)(target)) {
		return nil, false, errHidden
	}
	file, err := disk.OpenResolved(target)
	if err != nil {
		return nil, false, err
	}
	defer file.Close()
	head = buffer[:min(int64(len(buffer)), file.Size())]
	_, err = file.ReadAt(head, 0)
	return head, file.Size() > int64(len(head)), err
}

// about puts the path before the cause, once.
func about(path string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}

// checkName makes sure that a name is one visible entry of a folder.
func checkName(name string) error {
	if name == "" || name[0] == '.' || strings.ContainsFunc(name, func(r rune) bool { return r == '/' || !unicode.IsPrint(r) }) {
		return fmt.Errorf("%q cannot be a name: it must be printable, hold no slash and not start with a dot", name)
	}
	return nil
}

// absent is an error with its own text that counts as fs.ErrNotExist.
type absent string

func (a absent) Error() string { return string(a) }
func (absent) Unwrap() error   { return fs.ErrNotExist }
