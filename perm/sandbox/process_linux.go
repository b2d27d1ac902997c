package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// A family is all the processes of one Supervisor. They are told from others by a resource limit
// that Linux no longer uses. Every descendant inherits it, and the filter lets none change it.
// The soft value names the family. The hard value is the mark of the run.
type family struct {
	limit int
	name  uint64
}

// markOf returns the mark of a process or thread, or 0 if it is not of the family.
func (f family) markOf(pid int) uint64 {
	var value unix.Rlimit
	if pid <= 0 || f.name == 0 || unix.Prlimit(pid, f.limit, nil, &value) != nil || value.Cur != f.name {
		return 0
	}
	return value.Max
}

// members returns the processes of the family, each with its mark.
func (f family) members() map[int]uint64 {
	marks := map[int]uint64{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		if mark := f.markOf(pid); mark != 0 {
			marks[pid] = mark
		}
	}
	return marks
}

// signal reaches only a process of the family. It holds the process first, since a number can be reused.
func (f family) signal(pid int, sig syscall.Signal) {
	process, _ := os.FindProcess(pid)
	if f.markOf(pid) != 0 {
		process.Signal(sig)
	}
	process.Release()
}

// end kills the whole family, in whatever session. It goes on until no new process turns up.
func (f family) end() {
	killed := map[int]bool{}
	for before := -1; before < len(killed); {
		before = len(killed)
		for pid := range f.members() {
			f.signal(pid, unix.SIGKILL)
			killed[pid] = true
		}
	}
}

// Alive reports whether a process of the run is left.
func (r *Run) Alive() bool {
	return slices.Contains(slices.Collect(maps.Values(r.supervisor.family.members())), r.mark)
}

// Close kills all that the commands left running. No command starts afterwards.
func (s *Supervisor) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed && s.watchdog != nil {
		s.family.end()
		s.watchdog.Process.Kill()
		s.watchdog.Wait()
	}
	s.closed = true
}

// adopt makes a new child one of the family. The first also gets the family its watchdog: a process
// that ends them all if the supervisor is killed.
func (s *Supervisor) adopt(pid int, mark uint64) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errors.New("the sandbox is closed")
	}
	if s.watchdog == nil {
		cmd := &exec.Cmd{Path: self, Args: []string{"crucible", marker, roleWatchdog, fmt.Sprint(s.family.limit, s.family.name)},
			Dir: "/", Env: []string{}, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
		if _, err = cmd.StdinPipe(); err == nil { // cmd keeps it open
			err = cmd.Start()
		}
		if err != nil {
			return err
		}
		s.watchdog = cmd
	}
	return unix.Prlimit(pid, s.family.limit, &unix.Rlimit{Cur: s.family.name, Max: mark}, nil)
}

// ownProcess allows a call if the process that an argument names belongs to the run.
func ownProcess(what string, arg int) handler {
	return func(c *call) error {
		pid := c.int(arg)
		switch {
		case c.supervisor.family.markOf(pid) == c.mark:
			return proceed
		case unix.Kill(pid, 0) == unix.ESRCH:
			return unix.ESRCH
		}
		c.refuse(what, "process "+strconv.Itoa(pid))
		return unix.EPERM
	}
}

// kill judges a signal to a process or a group. Landlock would refuse one to another run, so the supervisor sends that.
func kill(c *call) error {
	f, target := c.supervisor.family, c.int(0)
	marks := map[int]uint64{target: f.markOf(target)}
	if target < -1 {
		marks = f.members()
		maps.DeleteFunc(marks, func(pid int, _ uint64) bool { group, _ := unix.Getpgid(pid); return group != -target })
	}
	if len(marks) == 0 || target >= -1 && marks[target] == 0 {
		return ownProcess("signal", 0)(c)
	}
	for pid, mark := range marks {
		if mark == c.mark { // a group lies within one run
			return proceed
		}
		f.signal(pid, syscall.Signal(c.int(1)))
	}
	return nil
}
