package sandbox

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// A family is all the processes of one Supervisor. They are told from others by a resource limit
// that Linux no longer uses. Every descendant inherits it, and the filter lets none change it.
// The soft value names the family. The hard value is the mark of the run, and is odd under Work.
type family struct {
	limit int
	name  uint64
}

func newFamily() (family, error) {
	for _, limit := range []int{unix.RLIMIT_LOCKS, unix.RLIMIT_RSS} { // an outer sandbox has taken the first
		var value unix.Rlimit
		if unix.Getrlimit(limit, &value) == nil && value.Max == unix.RLIM_INFINITY {
			return family{limit, 1<<60 | rand.Uint64N(1<<60)}, nil
		}
	}
	return family{}, errors.New("confining a command needs ulimit -Hx or ulimit -Hm to be unlimited")
}

func newMark(work bool) uint64 {
	mark := 1<<61 | rand.Uint64N(1<<60)<<1
	if work {
		mark++
	}
	return mark
}

// markOf returns the mark of a process or thread, or 0 if it is not of the family.
func (f family) markOf(pid int) uint64 {
	var value unix.Rlimit
	if pid <= 0 || unix.Prlimit(pid, f.limit, nil, &value) != nil || value.Cur != f.name {
		return 0
	}
	return value.Max
}

// members lists the processes of the family.
func (f family) members() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, _ := strconv.Atoi(entry.Name()); f.markOf(pid) != 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}

// signal reaches a process only if it has the mark. It is held first, since its number can be reused.
func (f family) signal(pid int, mark uint64, sig syscall.Signal) error {
	process, _ := os.FindProcess(pid)
	defer process.Release()
	if mark == 0 || f.markOf(pid) != mark {
		return unix.ESRCH
	}
	return process.Signal(sig)
}

// end kills the run with that mark, or every run for 0. It goes on until no new process turns up.
func (f family) end(only uint64) {
	killed := map[int]bool{}
	for before := -1; before < len(killed); {
		before = len(killed)
		for _, pid := range f.members() {
			if mark := f.markOf(pid); only == 0 || mark == only {
				f.signal(pid, mark, unix.SIGKILL)
				killed[pid] = true
			}
		}
	}
}

// End kills every process of the run, in whatever session.
func (r *Run) End() { r.supervisor.family.end(r.mark) }

// Alive reports whether a process of the run is left.
func (r *Run) Alive() bool {
	f := r.supervisor.family
	return slices.ContainsFunc(f.members(), func(pid int) bool { return f.markOf(pid) == r.mark })
}

// Close kills all that the commands left running. No command starts afterwards.
func (s *Supervisor) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed && s.watchdog != nil {
		s.family.end(0)
		s.watchdog.Process.Kill()
		s.watchdog.Wait()
	}
	s.closed = true
}

// adopt makes a new child one of the family. The first also gets the family its watchdog.
func (s *Supervisor) adopt(pid int, mark uint64) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errors.New("the sandbox is closed")
	}
	if s.watchdog == nil {
		cmd := &exec.Cmd{Path: self(), Args: []string{"crucible", marker, roleWatchdog, fmt.Sprint(s.family.limit, s.family.name)},
			Dir: "/", Env: []string{}, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
		if s.lifeline, err = cmd.StdinPipe(); err == nil {
			err = cmd.Start()
		}
		if err != nil {
			return err
		}
		s.watchdog = cmd
	}
	return unix.Prlimit(pid, s.family.limit, &unix.Rlimit{Cur: s.family.name, Max: mark}, nil)
}

// watchdog is a process that ends the family if the supervisor is killed, which closes its input.
func watchdog(settings string) error {
	var f family
	if _, err := fmt.Sscan(settings, &f.limit, &f.name); err != nil {
		return err
	}
	io.Copy(io.Discard, os.Stdin)
	f.end(0)
	return nil
}

// ownProcess allows a call if the process that an argument names belongs to the run.
func ownProcess(what string, arg int) func(*call) error {
	return func(c *call) error {
		pid := c.int(arg)
		if c.supervisor.family.markOf(pid) == c.mark {
			return proceed
		}
		if unix.Kill(pid, 0) == unix.ESRCH {
			return unix.ESRCH
		}
		c.note(what, "process "+strconv.Itoa(pid))
		return unix.EPERM
	}
}

// kill judges a signal to a process or a group. Landlock would refuse one to another run, so the
// supervisor sends that. A command without Work cannot signal one that has it.
func kill(c *call) error {
	f, target := c.supervisor.family, c.int(0)
	pids := []int{target}
	if target < -1 {
		pids = slices.DeleteFunc(f.members(), func(pid int) bool { group, _ := unix.Getpgid(pid); return group != -target })
	}
	var mark uint64
	if len(pids) > 0 {
		mark = f.markOf(pids[0]) // a group lies within one run
	}
	if mark == c.mark {
		return proceed
	}
	if mark == 0 || mark%2 == 1 && !c.policy.Work {
		return ownProcess("signal", 0)(c)
	}
	for _, pid := range pids {
		f.signal(pid, mark, syscall.Signal(c.int(1)))
	}
	return nil
}
