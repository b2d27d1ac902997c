package sandbox

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	ready       = "ready" // what a command sends once it is confined; other text is an error
	maxRefusals = 200
	maxPending  = 256 // stalled calls of one run, each of which holds a thread
)

// A Supervisor starts confined commands, and answers the calls that the kernel cannot judge alone.
// Its commands can reach each other's listeners and signal each other.
type Supervisor struct {
	NoWork error  // why a Policy with Work cannot start here, or nil
	Note   string // what the user should know about work on this system, or ""

	kernel kernel
	table  []rule
	family family

	mu        sync.Mutex // guards the rest
	closed    bool
	watchdog  *exec.Cmd
	listeners []listener // those that commands made, oldest first
}

// A Run is a started command and all its descendants. It frees itself once the last has gone.
type Run struct {
	supervisor *Supervisor
	policy     Policy
	powers     uint32
	mark       uint64
	listener   int
	slots      chan struct{} // one is taken by each call that is being answered

	mu       sync.Mutex // guards the rest
	refusals []Refusal
	askedUDP int // the process that was first refused a UDP socket
}

func (k kernel) supervisor() (*Supervisor, error) {
	for _, limit := range []int{unix.RLIMIT_LOCKS, unix.RLIMIT_RSS} { // see family; an outer crucible may have taken the first
		if value := new(unix.Rlimit); unix.Getrlimit(limit, value) == nil && value.Max == unix.RLIM_INFINITY {
			s := &Supervisor{kernel: k, table: k.strictRules(uint32(limit)), family: family{limit, 1<<60 | rand.Uint64N(1<<60)}}
			s.Note, s.NoWork = k.limits()
			return s, nil
		}
	}
	return nil, errors.New("confining a command needs ulimit -Hx or ulimit -Hm to be unlimited")
}

// Start takes the place of cmd.Start: it starts cmd under the policy, in a new session and as this
// user. The caller waits for cmd. If Start fails, nothing has run.
func (s *Supervisor) Start(p Policy, cmd *exec.Cmd) (*Run, error) {
	run := &Run{supervisor: s, policy: p, powers: lookPowers, mark: 1<<61 | rand.Uint64N(1<<61), slots: make(chan struct{}, maxPending)}
	if p.Work && s.NoWork != nil {
		return nil, s.NoWork
	} else if p.Work {
		run.powers = workPowers
	}
	handled := s.kernel.handled(false)
	handled.Handled_access_net &^= unix.LANDLOCK_ACCESS_NET_BIND_TCP // a bound socket is of no use until it listens
	rules, err := newRuleset(handled)
	if err != nil {
		return nil, err
	}
	defer rules.Close()
	channel, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(channel[0])
	theirs := os.NewFile(uintptr(channel[1]), "channel")

	settings := fmt.Sprint(s.kernel.abi, s.kernel.listener, s.family.limit, run.powers, 3+len(cmd.ExtraFiles))
	cmd.Path, cmd.Args = self, append([]string{"crucible", marker, roleCommand, settings, cmd.Path}, cmd.Args...)
	cmd.ExtraFiles = append(cmd.ExtraFiles, theirs, rules.File)
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Setsid = true
	err = cmd.Start()
	theirs.Close()
	if err != nil {
		return nil, err
	}
	rules.grantReading(p) // while the child starts up
	if err = errors.Join(rules.grantWriting(p), s.adopt(cmd.Process.Pid, run.mark)); err == nil {
		err = run.release(channel[0])
	}
	if err != nil {
		cmd.Process.Kill()
		cmd.Wait()
		return nil, fmt.Errorf("cannot confine the command: %w", err)
	}
	return run, nil
}

// release lets the child confine itself and go on, and starts to serve the listener that it sends back.
func (r *Run) release(channel int) error {
	unix.Sendto(channel, []byte{0}, unix.MSG_NOSIGNAL, nil)
	text, control := make([]byte, 1<<10), make([]byte, unix.CmsgSpace(4))
	n, size, _, _, err := unix.Recvmsg(channel, text, control, unix.MSG_CMSG_CLOEXEC)
	if answer := string(text[:max(n, 0)]); answer != ready {
		return cmp.Or(err, errors.New(cmp.Or(answer, "it ended early")))
	}
	if size > 0 {
		r.listener = int(binary.NativeEndian.Uint32(control[unix.CmsgLen(0):]))
		// Since Linux 6.6, a call and its answer can stay on one processor.
		unix.IoctlSetInt(r.listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
		go r.serve()
	}
	return nil
}

// Refusals returns the first things that were refused, each once. A refused read is not among them.
func (r *Run) Refusals() []Refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.refusals)
}

// refuse records a refusal, and returns the error for it.
func (r *Run) refuse(what, target string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if refusal := (Refusal{what, target}); len(r.refusals) < maxRefusals && !slices.Contains(r.refusals, refusal) && !isRoutine(target) {
		r.refusals = append(r.refusals, refusal)
	}
	return unix.EACCES
}

// isRoutine reports whether programs try this path on their own, and do well without it.
func isRoutine(path string) bool {
	parts := []string{"/run/nscd/", "/run/systemd/userdb/", "/sss/pipes/", "/__pycache__/", "/.config/go/", "/.config/procps/", "/hsperfdata_"}
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(path+"/", part) }) ||
		strings.HasSuffix(path, "/.config") || strings.HasPrefix(path, "/memfd:") || within(path, "/proc") && !within(path, "/proc/sys")
}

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
		n, _ := unix.Poll(events, -1)
		if n < 1 || events[0].Revents != unix.POLLIN || !ioctl(r.listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &c.notification) {
			continue
		}
		r.slots <- struct{}{}
		successor := time.AfterFunc(5*time.Millisecond, r.serve)
		c.answer()
		if <-r.slots; !successor.Stop() {
			return // it has taken over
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
	if errno, _ := errors.AsType[unix.Errno](err); errno == proceed {
		reply.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	} else if err != nil {
		reply.errno = -int32(cmp.Or(errno, unix.EPERM))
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
