package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	setID = unix.S_ISUID | unix.S_ISGID // no command may make a program that runs as its user
	none  = -1
)

// A place says which arguments of a call name a file.
type place struct {
	dir, path, flags int
	noFollow         bool
}

func at(dir int) place                  { return place{dir, dir + 1, none, false} }
func named(path int) place              { return place{none, path, none, false} }
func opened() place                     { return place{0, none, none, false} }
func (p place) itself() place           { return place{p.dir, p.path, p.flags, true} }
func (p place) withFlags(arg int) place { return place{p.dir, p.path, arg, false} }

// A file is held open by the supervisor, so that it cannot be swapped after it was judged.
type file struct {
	handle string // a path to this very file
	name   string // where it lies; of a missing file, where it would be made
}

// find opens the file that a call names.
func (c *call) find(p place) (_ file, err error) {
	dir, path, flags := unix.AT_FDCWD, "", 0
	if p.dir != none {
		dir = c.int(p.dir)
	}
	if p.flags != none {
		flags = c.int(p.flags)
	}
	if p.path != none && (c.args[p.path] != 0 || dir == unix.AT_FDCWD) { // futimens passes no path
		if path, err = c.text(p.path); err != nil {
			return file{}, err
		}
		if path == "" && flags&unix.AT_EMPTY_PATH == 0 {
			return file{}, unix.ENOENT
		}
	}
	return c.resolve(dir, path, p.noFollow || flags&unix.AT_SYMLINK_NOFOLLOW != 0)
}

// resolve follows a path as the caller would. Of the links in /proc it follows only the caller's
// own descriptors: the others would lead the supervisor into other processes.
func (c *call) resolve(dir int, path string, noFollow bool) (file, error) {
	for _, prefix := range []string{"/proc/self/fd/", "/proc/thread-self/fd/", "/dev/fd/"} {
		number, rest, _ := strings.Cut(strings.TrimPrefix(path, prefix), "/")
		if fd, err := strconv.Atoi(number); err == nil && strings.HasPrefix(path, prefix) {
			dir, path = fd, rest
		}
	}
	start, err := unix.AT_FDCWD, error(nil)
	if !filepath.IsAbs(path) && dir == unix.AT_FDCWD {
		start, err = c.open("cwd", unix.O_PATH)
	} else if !filepath.IsAbs(path) {
		start, err = c.open("fd/"+strconv.Itoa(dir), unix.O_PATH)
	}
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	if noFollow {
		how.Flags |= unix.O_NOFOLLOW
	}
	fd, missing := start, ""
	if err == nil && path != "" {
		if fd, err = c.hold(unix.Openat2(start, path, &how)); err == unix.ENOENT {
			parent, base := filepath.Split(strings.TrimRight(path, "/"))
			fd, err = c.hold(unix.Openat2(start, parent+".", &how))
			missing = base
		}
	}
	if err != nil {
		return file{}, err
	}
	handle := "/proc/self/fd/" + strconv.Itoa(fd)
	name, err := os.Readlink(handle)
	if missing != "" {
		return file{name: filepath.Join(name, missing)}, unix.ENOENT
	}
	return file{handle, name}, err
}

// noteWrite records a write that Landlock is about to refuse. A race can spoil only the record.
func (c *call) noteWrite(f file) {
	if filepath.IsAbs(f.name) && !within(f.name, c.policy.Writable...) && !slices.Contains(devices(), f.name) {
		c.note("write", f.name)
	}
}

func noteOpen(p place) func(*call) error {
	return func(c *call) error {
		f, err := c.find(p)
		if flags := c.int(p.path + 1); err == nil && flags&unix.O_EXCL == 0 || err != nil && flags&unix.O_CREAT != 0 {
			c.noteWrite(f)
		}
		return proceed
	}
}

// noteCreate is for a call that writes a file whether it exists or not.
func noteCreate(p place) func(*call) error {
	return func(c *call) error {
		f, _ := c.find(p)
		c.noteWrite(f)
		return proceed
	}
}

// noteNew is for a call that fails anyway if the name is taken.
func noteNew(p place) func(*call) error {
	return func(c *call) error {
		if f, err := c.find(p.itself()); err != nil {
			c.noteWrite(f)
		}
		return proceed
	}
}

// noteMove is for a call that takes a name away, and fails anyway if there is none.
func noteMove(from place, to ...place) func(*call) error {
	return func(c *call) error {
		if f, err := c.find(from.itself()); err == nil {
			c.noteWrite(f)
			for _, p := range to {
				noteCreate(p.itself())(c)
			}
		}
		return proceed
	}
}

func refuseFile(what string, p place) func(*call) error {
	return func(c *call) error {
		if f, _ := c.find(p); f.name != "" {
			c.note(what, f.name)
		}
		return unix.EACCES
	}
}

// isRoutine reports whether programs try this path on their own, and do well without it.
func isRoutine(path string) bool {
	process, _ := filepath.Match("/proc/[0-9]*/task/*/comm", path)
	return process || strings.HasPrefix(path, "/memfd:") || strings.HasSuffix(path, "/.config") ||
		within(path, "/run/nscd", "/run/systemd/userdb", "/run/systemd/journal", "/var/lib/sss/pipes") ||
		slices.ContainsFunc([]string{"/__pycache__", "/.config/go", "/.config/procps"}, func(part string) bool { return strings.Contains(path+"/", part+"/") })
}
