//go:build !linux

package disk

import "syscall"

func openWithoutLinks(path string, flags int, mode uint32) (int, error) {
	return syscall.Open(path, flags, mode)
}
