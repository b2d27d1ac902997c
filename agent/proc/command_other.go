//go:build !linux

package proc

import "syscall"

func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// preferAsVictim has no counterpart outside Linux.
func preferAsVictim(int) {}

// groupsOf knows only the session's first group, as there is no /proc to search.
func groupsOf(session int) []int { return []int{session} }

// tieToThisProcess has no counterpart outside Linux.
func tieToThisProcess(int, <-chan struct{}) {}

// reapOrphans is for Linux containers, the one place where crucible is process 1.
func reapOrphans() {}
