package proc

import (
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"
	"unsafe"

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
		pid, _ := strconv.Atoi(entry.Name()) // 0 stands for this process, which is in another session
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

// enlarge lets a pipe hold more, so that a flood takes fewer turns of writer and reader.
func enlarge(pipe uintptr, size int) { unix.FcntlInt(pipe, unix.F_SETPIPE_SZ, size) }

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
	return int((*struct { // siginfo_t, whose id unix.Siginfo leaves without a name
		_   [3]int32
		_   [0]uintptr
		pid int32
	})(unsafe.Pointer(&info)).pid)
}
