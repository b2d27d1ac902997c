package perm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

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

// DenyStarts returns the files and folders under which the denies of these kinds can cover something.
func (g Gate) DenyStarts(kinds ...Kind) (starts []string) {
	for _, rule := range g.Deny {
		if slices.Contains(kinds, rule.kind) {
			starts = append(starts, rule.path.denyStarts(g.Roots)...)
		}
	}
	return starts
}
