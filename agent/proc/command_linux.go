package proc

import (
	"os"
	"slices"
	"strconv"
	"syscall"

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
