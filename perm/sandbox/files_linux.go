package sandbox

import (
	"cmp"
	"encoding/binary"
	"os"
	"path/filepath"
	"runtime"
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

// at is a folder and the path after it, named is a path alone, and opened is a descriptor. itself follows no final link.
func at(dir int) place                  { return place{dir, dir + 1, none, false} }
func named(path int) place              { return place{none, path, none, false} }
func opened() place                     { return place{0, none, none, false} }
func (p place) itself() place           { return place{p.dir, p.path, p.flags, true} }
func (p place) withFlags(arg int) place { return place{p.dir, p.path, arg, false} }

// A file is held open by the supervisor, so that it cannot be swapped after it was judged.
// Its handle is a path to this very file. Its name says where it lies, or where a missing one would.
type file struct{ handle, name string }

// find opens the file that a call names.
func (c *call) find(p place) (_ file, err error) {
	dir, path := unix.AT_FDCWD, ""
	has := func(flag int) bool { return p.flags != none && c.int(p.flags)&flag != 0 }
	if p.dir != none {
		dir = c.int(p.dir)
	}
	if p.path != none && (c.args[p.path] != 0 || dir == unix.AT_FDCWD) { // futimens passes no path
		if path, err = c.text(p.path); path == "" && (err != nil || !has(unix.AT_EMPTY_PATH)) {
			return file{}, cmp.Or[error](err, unix.ENOENT)
		}
	}
	return c.resolve(dir, path, p.noFollow || has(unix.AT_SYMLINK_NOFOLLOW))
}

// resolve follows a path as the caller would. Of the links in /proc it follows only the caller's
// own descriptors: the others would lead the supervisor into other processes.
func (c *call) resolve(dir int, path string, noFollow bool) (_ file, err error) {
	from := "fd/" + strconv.Itoa(dir)
	if rest, own := strings.CutPrefix(strings.Replace(path, "/dev/fd/", "/proc/self/fd/", 1), "/proc/self/fd/"); own {
		number, below, _ := strings.Cut(rest, "/")
		from, path = "fd/"+number, strings.TrimLeft(below, "/")
	} else if dir == unix.AT_FDCWD {
		from = "cwd"
	}
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	if noFollow {
		how.Flags |= unix.O_NOFOLLOW
	}
	start := unix.AT_FDCWD
	if !filepath.IsAbs(path) {
		start, err = c.open(from, unix.O_PATH)
	}
	fd, parent, missing := start, "", ""
	if err == nil && path != "" {
		if fd, err = c.hold(unix.Openat2(start, path, &how)); err == unix.ENOENT {
			parent, missing = filepath.Split(strings.TrimRight(path, "/"))
			fd, err = c.hold(unix.Openat2(start, parent+".", &how))
		}
	}
	handle := "/proc/self/fd/" + strconv.Itoa(fd)
	name, unnamed := os.Readlink(handle)
	if err == nil && missing != "" {
		return file{name: filepath.Join(name, missing)}, unix.ENOENT
	}
	return file{handle, name}, cmp.Or(err, unnamed)
}

// Whether a call needs the first file that it names to exist. If that is not met, it would fail outside too, and is no refusal.
const present, missing, either = 1, 2, 3

// noteWrite records the writes that Landlock is about to refuse. A race can spoil only the record.
func noteWrite(need int, places ...place) handler {
	return func(c *call) error {
		for i, p := range places {
			if path, _ := c.text(p.path); within(filepath.Clean(path), c.policy.Writable...) {
				continue // builds make thousands of these, and few lead out through a link
			}
			f, err := c.find(p)
			if i == 0 && (need == present && err != nil || need == missing && err == nil) {
				break
			}
			if filepath.IsAbs(f.name) && !within(f.name, c.policy.Writable...) && !slices.Contains(strings.Fields(devices), f.name) {
				c.refuse("write", f.name)
			}
		}
		return proceed
	}
}

// change makes a change that Landlock does not judge, if the file lies in a writable folder.
// The act is told the first argument after those that name the file.
func change(p place, act func(c *call, handle string, arg int) error) handler {
	return func(c *call) error {
		f, err := c.find(p)
		if err != nil || !filepath.IsAbs(f.name) { // a pipe has no such name
			return cmp.Or[error](err, unix.EPERM)
		}
		if !within(f.name, c.policy.Writable...) {
			return c.refuse("change", f.name)
		}
		// It acts with the command's capabilities. Root also has those over owners, which tar and cp -a need.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		restore, err := keepPowers(c.powers|ownerPowers, false)
		if err != nil {
			return err
		}
		defer restore()
		return act(c, f.handle, max(p.dir, p.path)+1)
	}
}

func truncate(c *call, path string, arg int) error { return unix.Truncate(path, int64(c.args[arg])) }
func chown(c *call, path string, arg int) error    { return unix.Chown(path, c.int(arg), c.int(arg+1)) }

func chmod(c *call, path string, arg int) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() { // there the bits only pass the group on
		return unix.Chmod(path, uint32(c.args[arg]))
	}
	return unix.Chmod(path, uint32(c.args[arg])&^setID)
}

func setTimes(c *call, path string, arg int) error {
	times := []unix.Timespec{{Nsec: unix.UTIME_NOW}, {Nsec: unix.UTIME_NOW}}
	data, _ := c.read(arg, binary.Size(times))
	if _, err := binary.Decode(data, binary.NativeEndian, times); err != nil && c.args[arg] != 0 {
		return unix.EFAULT
	}
	return unix.UtimesNano(path, times)
}

func setAttribute(c *call, path string, arg int) error {
	const tooLong = 64<<10 + 1 // the kernel refuses such a value, as it does an empty name
	name, _ := c.text(arg)
	value, err := c.read(arg+1, int(min(c.args[arg+2], tooLong)))
	if err != nil {
		return err
	}
	return unix.Setxattr(path, name, value, c.int(arg+3))
}

func removeAttribute(c *call, path string, arg int) error {
	name, _ := c.text(arg)
	return unix.Removexattr(path, name)
}

// readProcessLink tells which files and sockets other processes have open, as ss -p asks.
// Landlock hides those names along with the content.
func readProcessLink(arg int) handler {
	return func(c *call) error {
		path, _ := c.text(arg)
		rest, inProc := strings.CutPrefix(path, "/proc/")
		if link := strings.Trim(rest, "0123456789"); !inProc || link != "/fd/" && link != "/exe" && link != "/cwd" {
			return proceed
		}
		target, err := os.Readlink(path)
		memory, _ := c.open("mem", unix.O_WRONLY)
		n, _ := unix.Pwrite(memory, []byte(target[:min(uint64(len(target)), c.args[arg+2])]), int64(c.args[arg+1]))
		if err != nil || n <= 0 {
			return proceed
		}
		c.value = n
		return nil
	}
}
