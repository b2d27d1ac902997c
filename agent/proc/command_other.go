//go:build !linux

package proc

import "syscall"

func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// groupsOf knows only the session's first group, as there is no /proc to search.
func groupsOf(session int) []int { return []int{session} }

// These have no counterpart outside Linux.
func preferAsVictim(int)   {}
func enlarge(uintptr, int) {}
func reapOrphans()         {}
