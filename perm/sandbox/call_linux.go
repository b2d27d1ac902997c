package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// proceed is a handler's answer that lets the kernel make the call. The command can still change
// what the arguments point to, so it is given only if that cannot matter.
const proceed = unix.Errno(1 << 16)

// maxPending bounds the calls of one run that are being answered, each of which can hold a thread.
const maxPending = 256

// A notification and a response are the kernel's seccomp_notif and seccomp_notif_resp.
type (
	notification struct {
		id uint64
		thread, _, number, _/* arch */ uint32
		_    uint64
		args [6]uint64
	}
	response struct {
		id, value    uint64
		errno, flags int32
	}
)

// A call is a system call that waits for the supervisor's answer.
type call struct {
	*Run
	notification
	listener int
	value    int   // what it returns if it succeeds
	held     []int // descriptors to close once it is answered
}

func ioctl[T any](fd int, request uintptr, data *T) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(data))); errno != 0 {
		return errno
	}
	return nil
}

// serve answers calls until the run's last process has gone. Each has a goroutine, since it may block.
func (r *Run) serve(listener int) {
	var pending sync.WaitGroup
	slots := make(chan struct{}, maxPending)
	for {
		events := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if unix.Poll(events, -1); events[0].Revents&(unix.POLLHUP|unix.POLLNVAL) != 0 {
			break
		}
		c := &call{Run: r, listener: listener}
		if events[0].Revents&unix.POLLIN != 0 && ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &c.notification) == nil {
			slots <- struct{}{}
			pending.Go(func() { c.answer(); <-slots })
		}
	}
	pending.Wait()
	unix.Close(listener)
}

func (c *call) answer() {
	var err error = unix.ENOSYS
	table := c.supervisor.table
	if i := slices.IndexFunc(table, func(r rule) bool { return r.fits(c.number, c.args) }); i >= 0 && table[i].handle != nil {
		err = table[i].handle(c)
	}
	for _, fd := range c.held { // first, or a listener would outlive the command's close
		unix.Close(fd)
	}
	reply, errno := response{id: c.id, value: uint64(c.value)}, unix.EPERM
	if errors.As(err, &errno); errno == proceed {
		reply.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	} else if err != nil {
		reply.errno = -int32(errno)
	}
	for ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &reply) == unix.EINTR {
	}
}

func (c *call) int(arg int) int { return int(int32(c.args[arg])) }

// hold takes a descriptor that was just opened. It fails if the caller no longer waits, since
// its number may then have named another process.
func (c *call) hold(fd int, err error) (int, error) {
	if err != nil {
		return -1, err
	}
	c.held = append(c.held, fd)
	for err = unix.EINTR; err == unix.EINTR; {
		err = ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &c.id)
	}
	return fd, err
}

// open opens one of the caller's entries in /proc.
func (c *call) open(entry string, flags int) (int, error) {
	return c.hold(unix.Open(fmt.Sprintf("/proc/%d/%s", c.thread, entry), flags|unix.O_CLOEXEC, 0))
}

// read copies at most size bytes from where an argument points. All is judged on such copies.
func (c *call) read(arg, size int) ([]byte, error) {
	memory, err := c.open("mem", unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	n, err := unix.Pread(memory, data, int64(c.args[arg]))
	if err != nil {
		return nil, unix.EFAULT
	}
	return data[:n], nil
}

func (c *call) text(arg int) (string, error) {
	data, err := c.read(arg, unix.PathMax)
	text, _, ended := bytes.Cut(data, []byte{0})
	if err == nil && !ended {
		err = unix.ENAMETOOLONG
	}
	return string(text), err
}

// asCommand acts with the command's capabilities. Root also has those over owners and modes,
// which tar and cp -a need, and which are safe here since the target has been judged.
func (c *call) asCommand(act func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	less := held
	less[0].Effective, less[1].Effective = held[0].Effective&(c.policy.powers()|ownerPowers), 0
	if err := unix.Capset(&header, &less[0]); err != nil {
		return err
	}
	defer unix.Capset(&header, &held[0])
	return act()
}
