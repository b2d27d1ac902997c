package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	ready       = "ready" // what a command sends once it is confined; other text is an error
	maxRefusals = 200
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
	lifeline  io.Closer  // the watchdog's input
	listeners []listener // those that commands made, oldest first
}

// A Run is a started command and all its descendants. It frees itself once the last has gone.
type Run struct {
	supervisor *Supervisor
	policy     Policy
	mark       uint64

	mu       sync.Mutex // guards the rest
	refusals []Refusal
	askedUDP int // the thread that was first refused a UDP socket
}

func (k kernel) supervisor() (*Supervisor, error) {
	family, err := newFamily()
	if err != nil {
		return nil, err
	}
	s := &Supervisor{kernel: k, table: k.strictRules(uint32(family.limit)), family: family}
	s.Note, s.NoWork = k.limits()
	return s, nil
}

// Start takes the place of cmd.Start: it starts cmd under the policy, in a new session and as this
// user. The caller waits for cmd. If Start fails, nothing has run.
func (s *Supervisor) Start(p Policy, cmd *exec.Cmd) (*Run, error) {
	if p.Work && s.NoWork != nil {
		return nil, s.NoWork
	}
	handled := s.kernel.handled(false)
	if s.kernel.listener { // a bound socket is of no use until the supervisor lets it listen
		handled.Handled_access_net &^= unix.LANDLOCK_ACCESS_NET_BIND_TCP
	}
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

	settings := fmt.Sprint(s.kernel.abi, s.kernel.listener, s.family.limit, p.powers(), 3+len(cmd.ExtraFiles))
	cmd.Path, cmd.Args = self(), append([]string{"crucible", marker, roleCommand, settings, cmd.Path}, cmd.Args...)
	cmd.ExtraFiles = append(cmd.ExtraFiles, theirs, rules.File)
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Setsid = true
	err = cmd.Start()
	theirs.Close()
	if err != nil {
		return nil, err
	}
	run := &Run{supervisor: s, policy: p, mark: newMark(p.Work)}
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

func (p Policy) powers() uint32 {
	if p.Work {
		return workPowers
	}
	return lookPowers
}

// release lets the child confine itself and go on, and starts to serve the listener that it sends back.
func (r *Run) release(channel int) error {
	unix.Sendto(channel, []byte{0}, unix.MSG_NOSIGNAL, nil)
	text, control := make([]byte, 1<<10), make([]byte, unix.CmsgSpace(4))
	n, size, _, _, err := unix.Recvmsg(channel, text, control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return err
	}
	if answer := string(text[:n]); answer != ready {
		return errors.New(cmp.Or(answer, "it ended early"))
	}
	if !r.supervisor.kernel.listener {
		return nil
	}
	messages, _ := unix.ParseSocketControlMessage(control[:size])
	for _, message := range messages {
		if fds, _ := unix.ParseUnixRights(&message); len(fds) == 1 {
			go r.serve(fds[0])
			return nil
		}
	}
	return errors.New("its listener did not arrive")
}

// Refusals returns the first things that were refused, each once. A refused read is not among them.
func (r *Run) Refusals() []Refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.refusals)
}

// note records a refusal, unless programs that succeed meet it too.
func (r *Run) note(what, target string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	refusal := Refusal{what, target}
	if len(r.refusals) < maxRefusals && !slices.Contains(r.refusals, refusal) && !isRoutine(target) {
		r.refusals = append(r.refusals, refusal)
	}
}
