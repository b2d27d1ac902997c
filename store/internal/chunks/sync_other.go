//go:build !linux

package chunks

import (
	"os"
	"syscall"
)

// syncDisk ends with the sync of one file, which empties the drive's own cache.
func syncDisk(file *os.File) error {
	syscall.Sync()
	return file.Sync()
}
