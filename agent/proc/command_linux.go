package proc

import (
	"encoding/binary"
	"os"
	"os/signal"
	"reflect"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// detached also has the kernel kill the child if crucible is killed outright.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

// groupsOf lists the process groups of a session. Programs such as timeout make one of their own.
func groupsOf(session int) []int {
	groups := []int{session}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if sid, _ := unix.Getsid(pid); sid != session {
			continue
		}
		if group, err := unix.Getpgid(pid); err == nil && group > 1 && !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
	}
	return groups
}

// preferAsVictim makes the kernel pick this process, and those it starts, when memory runs out.
func preferAsVictim(pid int) {
	os.WriteFile("/proc/"+strconv.Itoa(pid)+"/oom_score_adj", []byte("1000"), 0)
}

// tieToThisProcess has the kernel kill a session's process groups if crucible is killed before
// exited is closed. Groups that the session makes later, as timeout does, are tied as they appear.
func tieToThisProcess(session int, exited <-chan struct{}) {
	ties := map[int]tie{session: newTie(session)}
	go func() {
		for pause := 20 * time.Millisecond; ; pause = min(pause+pause/4, time.Second) {
			groups := map[int]bool{}
			select {
			case <-exited:
			case <-time.After(pause):
				for _, group := range groupsOf(session) {
					if groups[group] = true; ties[group] == nil {
						ties[group] = newTie(group)
					}
				}
			}
			for group, tie := range ties {
				if !groups[group] {
					tie.undo()
					delete(ties, group)
				}
			}
			if len(groups) == 0 {
				return
			}
		}
	}()
}

// A tie is both ends of a pipe that only crucible holds. When crucible dies and one end closes,
// the kernel signals the owner of the other end. The owner is a process group and the signal SIGKILL.
type tie []int

func newTie(group int) tie {
	ends := make(tie, 2)
	if unix.Pipe2(ends, unix.O_CLOEXEC) != nil {
		return nil
	}
	for _, end := range ends {
		unix.FcntlInt(uintptr(end), unix.F_SETOWN, -group)
		unix.FcntlInt(uintptr(end), unix.F_SETSIG, int(unix.SIGKILL))
		unix.FcntlInt(uintptr(end), unix.F_SETFL, unix.O_ASYNC)
	}
	return ends
}

func (t tie) undo() {
	for _, end := range t {
		unix.FcntlInt(uintptr(end), unix.F_SETFL, 0)
	}
	for _, end := range t {
		unix.Close(end)
	}
}

// reapOrphans collects the ended processes that the kernel hands to process 1.
func reapOrphans() {
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	own, _ := unix.Getsid(0)
	for ; ; <-ended {
		for pid := firstZombie(); pid != 0; pid = firstZombie() {
			// Crucible's own children lead a session or share its own. Whoever started one gets
			// half a second to take its status.
			session, _ := unix.Getsid(pid)
			for i := 0; i < 100 && (session == pid || session == own) && firstZombie() == pid; i++ {
				time.Sleep(5 * time.Millisecond)
			}
			if firstZombie() == pid {
				unix.Wait4(pid, nil, unix.WNOHANG, nil)
			}
		}
	}
}

// firstZombie returns the id of a child that has ended, or 0. It leaves the child's status in place.
func firstZombie() int {
	var info unix.Siginfo
	unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	// The id is at the start of the last field, which has no name.
	fields := reflect.ValueOf(info)
	var id [4]byte
	for i := range id {
		id[i] = byte(fields.Field(fields.NumField() - 1).Index(i).Uint())
	}
	return int(binary.NativeEndian.Uint32(id[:]))
}
