// Package skill loads the text that users write to steer the agent: skills, which are reusable
// instructions in Markdown, and workflows, which are lists of prompts. It also installs skills.
//
// Both live in the home and in the folders of a repository, and the nearest to the project wins. Neither
// is ever run as a program. A project may be a stranger's clone, so nothing of it is read unless it
// resolves to a place inside the repository, and nothing is written outside the project.
package skill

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"crucible/agent/internal/disk"
	"crucible/perm"
)

// Places says where to look. Both are absolute, and nothing is loaded from one that is empty.
type Places struct {
	Home, Project string
	Reach         *Reach // may be nil
}

// A Reach changes where skills and workflows are loaded from. Install, Update and Remove keep to the Home and the Project.
type Reach struct {
	Folders  []string               // the project and its parents, the nearest first; without any, only Hides counts
	UserHome string                 // holds other agents' skills too, as each of the Folders does
	Hides    func(path string) bool // no file is loaded whose path, or whose link's target, this covers
}

// The folders in which other agents keep skills, the winning one first. A command is a skill that only the user runs.
const (
	commandsFolder = ".claude/commands"
	sharedFolders  = ".agents/skills .claude/skills " + commandsFolder
)

const projectScope, userScope = "project", "user"

// A folder holds skills or workflows, and says which files may be read for them.
type folder struct {
	scope, dir string
	mustStayIn string // if set, the folder that links may not leave
	reach      *Reach
	commands   bool
	prefix     string // of the names in a subfolder of commands
}

// folders returns those of a kind, the winning one first.
func (p Places) folders(kind string) (folders []folder) {
	reach, repository, shared := cmp.Or(p.Reach, &Reach{}), []string{p.Project}, ""
	if reach.Folders != nil {
		repository, shared = reach.Folders, map[string]string{"skills": sharedFolders}[kind]
	}
	add := func(scope, base, names, mustStayIn string) {
		for name := range strings.FieldsSeq(names) {
			if base != "" {
				folders = append(folders, folder{scope, filepath.Join(base, name), mustStayIn, p.Reach, name == commandsFolder, ""})
			}
		}
	}
	for _, dir := range repository {
		add(projectScope, dir, ".crucible/"+kind+" "+shared, repository[len(repository)-1])
	}
	add(userScope, p.Home, kind, "")
	add(userScope, reach.UserHome, shared, "")
	return folders
}

// own leaves out the folders of parents and of other agents, which crucible never changes.
func (p Places) own() Places {
	p.Reach = &Reach{Hides: cmp.Or(p.Reach, &Reach{}).Hides}
	return p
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
// hidden files and files of other kinds. A missing folder is empty, and one that fails spares the others.
func (p Places) entries(kind string) (visible []entry, failures []string) {
	listed := map[string]bool{} // links may lead to a folder twice, or in a circle
	for queue := p.folders(kind); len(queue) > 0; queue = queue[1:] {
		var all []fs.DirEntry
		f := queue[0]
		if slices.ContainsFunc(queue[1:], func(later folder) bool { return later.dir == f.dir }) {
			continue // the home is in the repository, and its folders stay the user's
		}
		target, err := resolve(f.dir, f.mustStayIn)
		if err == nil && !listed[target] {
			all, err = os.ReadDir(target)
			listed[target], visible = true, slices.Grow(visible, len(all))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			failures = append(failures, about(f.dir, err).Error())
		}
		for _, e := range all {
			switch name, file := classify(kind, e); {
			case name == "" || e.Name()[0] == '.':
			case f.commands && file != e.Name(): // a folder, or a link to one
				below := f
				below.dir, below.prefix = f.dir+"/"+name, f.prefix+name+":"
				queue = slices.Insert(queue, 1, below)
			default:
				visible = append(visible, entry{e, f, f.prefix + name, f.dir + "/" + e.Name(), f.dir + "/" + file, target + "/" + file})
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
	if hides := cmp.Or(f.reach, &Reach{}).Hides; hides != nil && (hides(path) || target != path && hides(target)) {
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
