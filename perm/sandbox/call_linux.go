package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A handler answers a call: with an error, with nil once it has made the call itself, or with proceed.
type handler func(*call) error

// proceed lets the kernel make the call. The command can still change what the arguments point to,
// so it is given only where that cannot matter.
const proceed = unix.Errno(1 << 16)

// A call is a system call that waits for the supervisor's answer.
type call struct {
	*Run
	notification
	value int   // what it returns if it succeeds
	held  []int // descriptors to close once it is answered
}

// A notification is the kernel's seccomp_notif.
type notification struct {
	id                   uint64
	thread, _, number, _ uint32
	_                    uint64
	args                 [6]uint64
}

func ioctl[T any](fd int, request uintptr, data *T) (ok bool) {
	for {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(data))); errno != unix.EINTR {
			return errno == 0
		}
	}
}

// serve answers calls until the run's last process has gone. If one stalls, another goroutine takes over.
func (r *Run) serve() {
	for events := []unix.PollFd{{Fd: int32(r.listener), Events: unix.POLLIN}}; events[0].Revents&unix.POLLHUP == 0; {
		c := &call{Run: r}
		if n, _ := unix.Poll(events, -1); n < 1 || events[0].Revents != unix.POLLIN || !ioctl(r.listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &c.notification) {
			continue
		}
		r.slots <- struct{}{}
		successor := time.AfterFunc(5*time.Millisecond, r.serve)
		c.answer()
		if <-r.slots; !successor.Stop() {
			return
		}
	}
	for range maxPending { // wait for those that stalled
		r.slots <- struct{}{}
	}
	unix.Close(r.listener)
}

func (c *call) answer() {
	table := c.supervisor.table // the filter was made from it, so it leads to a handler
	err := table[slices.IndexFunc(table, func(r rule) bool { return r.fits(c.number, c.args) })].handle(c)
	for _, fd := range c.held { // before the answer, or a socket would outlive the command's close
		unix.Close(fd)
	}
	reply := struct { // seccomp_notif_resp
		id, value    uint64
		errno, flags int32
	}{id: c.id, value: uint64(c.value)}
	if errno := unix.EPERM; errors.As(err, &errno) && errno == proceed {
		reply.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	} else if err != nil {
		reply.errno = -int32(errno)
	}
	ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &reply)
}

func (c *call) int(arg int) int { return int(int32(c.args[arg])) }

// waits reports whether the caller is still there. If not, its number may have named another process.
func (c *call) waits() bool { return ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &c.id) }

// hold takes a descriptor that was just opened.
func (c *call) hold(fd int, err error) (int, error) {
	if err != nil {
		return -1, err
	}
	if c.held = append(c.held, fd); !c.waits() {
		return -1, unix.ESRCH
	}
	return fd, nil
}

// open opens one of the caller's entries in /proc.
func (c *call) open(entry string, flags int) (int, error) {
	return c.hold(unix.Open(fmt.Sprintf("/proc/%d/%s", c.thread, entry), flags|unix.O_CLOEXEC, 0))
}

// read copies at most size bytes from where an argument points. All is judged on such copies.
func (c *call) read(arg, size int) ([]byte, error) {
	data := make([]byte, size)
	local, remote := unix.Iovec{Base: unsafe.SliceData(data)}, unix.RemoteIovec{Base: uintptr(c.args[arg]), Len: size}
	local.SetLen(size)
	n, err := unix.ProcessVMReadv(int(c.thread), []unix.Iovec{local}, []unix.RemoteIovec{remote}, 0)
	if err != nil || !c.waits() {
		return nil, cmp.Or[error](err, unix.ESRCH)
	}
	return data[:n], nil
}

func (c *call) text(arg int) (string, error) {
	data, err := c.read(arg, unix.PathMax)
	if end := slices.Index(data, 0); end >= 0 {
		return string(data[:end]), nil
	}
	return "", cmp.Or[error](err, unix.ENAMETOOLONG)
}
