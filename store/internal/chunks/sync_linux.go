package chunks

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncDisk leaves the other file systems alone, as one of them may be slow or hung.
func syncDisk(file *os.File) error { return unix.Syncfs(int(file.Fd())) }
