package perm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	maxLinks = 40   // as many as Linux follows
	maxPath  = 4096 // bytes
)

// Roots are the folders that paths are judged against. All are absolute, and Project and Added
// have their links resolved.
type Roots struct {
	Project  string
	Home     string // crucible's own; may be empty
	UserHome string // may be empty
	Added    []string

	located *places
}

// NewRoots returns roots that have looked up, once, where the homes and the secrets in them really
// are. A Roots literal gives the same answers, but repeats that work for every path.
func NewRoots(project, home, userHome string) Roots {
	r := Roots{Project: project, Home: home, UserHome: userHome}
	r.located = r.places()
	return r
}

// Folders returns the project and the added directories.
func (r Roots) Folders() []string { return append([]string{r.Project}, r.Added...) }

// Resolve returns the path that the system would reach by name, which is absolute, relative to the
// project, or starts with ~/. The file need not exist: a dangling link leads to where it points,
// and .. after a link leaves the folder that the link leads to.
func (r Roots) Resolve(name string) (string, error) {
	request, err := r.Request("", Read, name)
	return request.Target, err
}

// Request describes a call on the file or folder name.
func (r Roots) Request(tool string, kind Kind, name string) (Request, error) {
	typed, err := r.absolute(name)
	if err != nil {
		return Request{}, err
	}
	target, err := follow(typed)
	if err != nil {
		return Request{}, err
	}
	return Request{Tool: tool, Kind: kind, Target: target, Typed: filepath.Clean(typed)}, nil
}

// Show shortens an absolute path for display. Resolve reads the result back as the same path.
func (r Roots) Show(path string) string {
	if rel, ok := relative(r.Project, path); ok {
		if rel == "~" || strings.HasPrefix(rel, "~/") {
			return "./" + rel
		}
		return rel
	}
	if rel, ok := relative(r.UserHome, path); ok && r.UserHome != "/" {
		return filepath.Join("~", rel)
	}
	return path
}

// Within reports whether path is dir or lies under it. Both are clean; an empty dir holds nothing.
func Within(dir, path string) bool {
	_, ok := relative(dir, path)
	return ok
}

func relative(dir, path string) (string, bool) {
	rest, ok := strings.CutPrefix(path, dir)
	switch {
	case !ok || dir == "":
		return "", false
	case rest == "":
		return ".", true
	case dir == "/":
		return rest, true
	}
	return strings.CutPrefix(rest, "/")
}

// absolute does not clean the path: what .. means depends on the links before it.
func (r Roots) absolute(name string) (string, error) {
	switch {
	case len(name) > maxPath:
		return "", fmt.Errorf("the path is longer than %d bytes", maxPath)
	case strings.ContainsRune(name, 0):
		return "", fmt.Errorf("the path %q holds a NUL byte", name)
	case name == "~" || strings.HasPrefix(name, "~/"):
		if r.UserHome == "" {
			return "", fmt.Errorf("%s: HOME is not set; give the full path", name)
		}
		return r.UserHome + name[1:], nil
	case filepath.IsAbs(name):
		return name, nil
	}
	return r.Project + "/" + name, nil
}

// follow resolves the links in an absolute path, one name at a time.
func follow(path string) (string, error) {
	reached, rest := "/", path
	for links := 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(reached, name)
		if name == "" || name == "." || name == ".." {
			reached = next
			continue
		}
		target, err := os.Readlink(next)
		if errors.Is(err, syscall.ENAMETOOLONG) {
			return "", fmt.Errorf("%.200s: %w", path, syscall.ENAMETOOLONG)
		}
		if err != nil { // not a link, not there, or not ours to enter
			reached = next
			continue
		}
		if links++; links > maxLinks {
			return "", fmt.Errorf("%s: %w", path, syscall.ELOOP)
		}
		if filepath.IsAbs(target) {
			reached = "/"
		}
		rest = target + "/" + rest
	}
	return reached, nil
}

// CheckAdd resolves dir and reports why it may not become an added directory. If the only fault is
// that it does not exist, the path is returned too, with an error that wraps fs.ErrNotExist.
func (r Roots) CheckAdd(dir string) (string, error) {
	if dir == "" {
		return "", errors.New("cannot add a folder without a name")
	}
	path, err := r.Resolve(dir)
	if err != nil {
		return "", err
	}
	homes := r.places()
	var fault string
	switch {
	case path == "/":
		fault = "it is the whole file system"
	case holds(path, homes.userHome), r.UserHome != "" && holds(path, filepath.Dir(r.UserHome)):
		fault = "it is, or holds, your home directory"
	case holds(path, filepath.Dir(r.Project)):
		fault = "it holds the project"
	case Within(homes.home, path):
		fault = "it is in crucible's home"
	}
	switch info, err := os.Stat(path); {
	case fault != "":
		return "", fmt.Errorf("cannot add %s: %s; name a narrower folder", path, fault)
	case errors.Is(err, fs.ErrNotExist):
		return path, fmt.Errorf("cannot add %s: %w", path, fs.ErrNotExist)
	case err != nil:
		return "", fmt.Errorf("cannot add %s: %w", path, errors.Unwrap(err))
	case !info.IsDir():
		return "", fmt.Errorf("cannot add %s: it is not a folder", path)
	}
	return path, nil
}

// LinksOut reports whether name owes its meaning to a link in the project that leads out of it.
func (r Roots) LinksOut(name string) bool {
	path, err := r.absolute(name)
	for ; err == nil && path != ""; path = path[:max(0, strings.LastIndexByte(path, '/'))] {
		folder, _ := follow(path[:strings.LastIndexByte(path, '/')+1])
		target, _ := follow(path)
		if Within(r.Project, folder) && !Within(r.Project, target) && target != filepath.Join(folder, filepath.Base(path)) {
			return true
		}
	}
	return false
}

// Own returns the path of a project file that crucible opens without a question. It must be a
// regular file inside the project. The error wraps fs.ErrNotExist only if the file is absent and
// creating it would stay inside the project; then the path is returned too.
func (r Roots) Own(name string) (string, error) {
	path, err := r.Resolve(name)
	if err != nil {
		return "", err
	}
	switch info, err := os.Stat(path); {
	case !Within(r.Project, path):
		return "", fmt.Errorf("%s leads out of the project, to %s", name, path)
	case withinFold(r.places().config, path) || r.places().secret(path):
		return "", fmt.Errorf("%s leads to the private file %s", name, path)
	case errors.Is(err, fs.ErrNotExist):
		return path, err
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a regular file", name)
	}
	return path, nil
}

// holds reports whether dir is path or one of its ancestors. It compares the folders themselves as
// well as their names, since a disk that ignores case, or a bind mount, gives one folder two names.
func holds(dir, path string) bool {
	info, _ := os.Stat(dir)
	for above := path; filepath.IsAbs(above) && above != "/"; above = filepath.Dir(above) {
		if other, _ := os.Stat(above); os.SameFile(info, other) { // false if either is missing
			return true
		}
	}
	return Within(dir, path)
}

// These patterns name the system's folders and the homes, and then the places in them that hold projects.
const (
	systemFolders = `/ /etc/** /usr/** /bin/** /sbin/** /lib/** /lib32/** /lib64/** /boot/** /dev/** /proc/** /sys/** /run/** /snap/**
		/var /var/* /var/lib/* /var/log/** /var/spool/** /opt /srv /mnt /media /tmp /root /home /home/* /var/home/* /Users /Users/*`
	projectFolders = `/usr/src/*/** /usr/local/src/*/** /usr/local/www/*/** /usr/share/nginx/*/** /usr/home/*/*/** /dev/shm/*/** /run/media/*/*/**`
)

// CheckWork reports why the project is no place for Work, in which commands can change all of it.
func (r Roots) CheckWork() error {
	isAmong := func(patterns string) bool {
		return slices.ContainsFunc(strings.Fields(patterns), func(pattern string) bool { return match(pattern, r.Project) })
	}
	if holds(r.Project, r.places().userHome) || isAmong(systemFolders) && !isAmong(projectFolders) {
		return fmt.Errorf("work is refused in %s, since it is a home directory or a system folder; "+
			"start in a project's own folder, or use --look", r.Project)
	}
	return nil
}
