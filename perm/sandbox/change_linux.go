package sandbox

import (
	"cmp"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// change makes a change that Landlock does not judge, if the file lies in a writable folder.
// The act is told the first argument after those that name the file.
func change(p place, act func(c *call, handle string, arg int) error) func(*call) error {
	return func(c *call) error {
		f, err := c.find(p)
		if err != nil {
			return err
		}
		if within(f.name, c.policy.Writable...) {
			return c.asCommand(func() error { return act(c, f.handle, max(p.dir, p.path)+1) })
		}
		if filepath.IsAbs(f.name) { // not a pipe or a socket
			c.note("change", f.name)
		}
		return unix.EPERM
	}
}

func truncate(c *call, handle string, arg int) error {
	return unix.Truncate(handle, int64(c.args[arg]))
}
func chown(c *call, handle string, arg int) error {
	return unix.Chown(handle, c.int(arg), c.int(arg+1))
}

func chmod(c *call, handle string, arg int) error {
	mode := uint32(c.args[arg])
	if info, err := os.Stat(handle); err != nil || !info.IsDir() {
		mode &^= setID
	}
	return unix.Chmod(handle, mode)
}

func setTimes(c *call, handle string, arg int) error {
	if c.args[arg] == 0 {
		return unix.UtimesNano(handle, nil)
	}
	times := make([]unix.Timespec, 2)
	data, err := c.read(arg, binary.Size(times))
	if _, short := binary.Decode(data, binary.NativeEndian, times); short != nil {
		return cmp.Or[error](err, unix.EFAULT)
	}
	return unix.UtimesNano(handle, times)
}

func setAttribute(c *call, handle string, arg int) error {
	const maxValue = 64 << 10
	name, err := c.text(arg)
	if err != nil || c.args[arg+2] > maxValue {
		return cmp.Or[error](err, unix.E2BIG)
	}
	value, err := c.read(arg+1, c.int(arg+2))
	if err != nil {
		return err
	}
	return unix.Setxattr(handle, name, value, c.int(arg+3))
}

func removeAttribute(c *call, handle string, arg int) error {
	name, err := c.text(arg)
	if err != nil {
		return err
	}
	return unix.Removexattr(handle, name)
}

// readProcessLink tells which files and sockets other processes have open, as ss -p asks. Landlock
// hides those names along with the content.
func readProcessLink(arg int) func(*call) error {
	return func(c *call) error {
		path, _ := c.text(arg)
		rest, inProc := strings.CutPrefix(path, "/proc/")
		if link := strings.Trim(rest, "0123456789"); !inProc || link != "/fd/" && link != "/exe" && link != "/cwd" {
			return proceed
		}
		target, err := os.Readlink(path)
		memory, closed := c.open("mem", unix.O_WRONLY)
		if err != nil || closed != nil || c.int(arg+2) <= 0 {
			return proceed
		}
		n, err := unix.Pwrite(memory, []byte(target[:min(len(target), c.int(arg+2))]), int64(c.args[arg+1]))
		c.value = max(n, 0)
		return err
	}
}
