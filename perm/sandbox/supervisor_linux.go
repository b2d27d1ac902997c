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
	for _, limit := range []int{unix.RLIMIT_LOCKS, unix.RLIMIT_RSS} { // an outer sandbox has taken the first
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
	cmd.Path, cmd.Args = self(), append([]string{"crucible", marker, roleCommand, settings, cmd.Path}, cmd.Args...)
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
