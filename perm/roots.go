package perm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
		next := filepath.Join(reached, name) // reached has no links, so .. means what it says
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
