// Package disk opens regular files and lists folders without blocking, and without following a
// link at the end of the path. It judges nothing: its callers decide what may be opened.
package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// ErrNotRegular is the failure to open a folder, a FIFO or a device as a file.
var ErrNotRegular = errors.New("it is not a regular file")

// AnyCase returns path, or else the file that exists beside it under that name in small letters, in
// capitals or with one capital. It lists no folder, since that may be huge.
func AnyCase(path string) string {
	dir, name := filepath.Split(path)
	lower, first := strings.ToLower(name), min(1, len(name))
	for _, spelling := range []string{name, lower, strings.ToUpper(name), name[:first] + lower[first:]} {
		if _, err := os.Lstat(dir + spelling); err == nil {
			return dir + spelling
		}
	}
	return path
}

// A File is a bare descriptor for reading. An os.File costs several more system calls, which is
// most of the time that a small file takes, and would wait on a kernel file that has nothing to say.
type File struct {
	fd   int
	stat syscall.Stat_t
}

// Open opens a regular file for reading.
func Open(path string) (*File, error) { return openFile(syscall.Open, path) }

// OpenResolved is Open for a path that had no link in it. On Linux it fails if one has appeared anywhere.
func OpenResolved(path string) (*File, error) { return openFile(openWithoutLinks, path) }

func openFile(open func(path string, flags int, mode uint32) (fd int, err error), path string) (*File, error) {
	fd, err := open(path, syscall.O_RDONLY|syscall.O_CLOEXEC|syscall.O_NOFOLLOW|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err == syscall.EINTR {
		return openFile(open, path)
	} else if err != nil {
		return nil, err
	}
	f := &File{fd: fd}
	if syscall.Fstat(fd, &f.stat) != nil || f.stat.Mode&syscall.S_IFMT != syscall.S_IFREG {
		f.Close()
		return nil, ErrNotRegular
	}
	return f, nil
}

// Size is the size that the file had when it was opened. It is zero for the kernel's own files.
func (f *File) Size() int64 { return f.stat.Size }

// Is reports whether info describes this very file.
func (f *File) Is(info fs.FileInfo) bool {
	other := info.Sys().(*syscall.Stat_t)
	return other.Dev == f.stat.Dev && other.Ino == f.stat.Ino
}

// ReadAt fills p, as io.ReaderAt says.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	for n := 0; n < len(p); {
		got, err := syscall.Pread(f.fd, p[n:], offset+int64(n))
		switch {
		case errors.Is(err, syscall.EINTR):
			continue
		case err != nil:
			return n, err
		case got == 0:
			return n, io.EOF
		}
		n += got
	}
	return len(p), nil
}

// TryLock takes the file's advisory lock until Close, and reports false if another process holds
// it. On a file system without locks it reports true.
func (f *File) TryLock() bool {
	return syscall.Flock(f.fd, syscall.LOCK_EX|syscall.LOCK_NB) != syscall.EWOULDBLOCK
}

// Close makes every later read fail.
func (f *File) Close() error {
	fd := f.fd
	f.fd = -1
	return syscall.Close(fd)
}

// Folders is the real disk, as a search walks it.
type Folders struct{}

// List returns the regular files and folders in dir. A folder's name ends in a slash, so that
// the order of the names is that of whole paths.
func (Folders) List(dir string) ([]string, error) {
	folder, err := os.OpenFile(filepath.Clean(dir), syscall.O_DIRECTORY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	entries, err := folder.ReadDir(-1)
	names := make([]string, 0, len(entries))
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name()+"/")
		} else if entry.Type().IsRegular() {
			names = append(names, entry.Name())
		}
	}
	slices.Sort(names)
	return names, err
}

// Head returns the first limit bytes of a regular file, or "" if it cannot be read.
func (Folders) Head(path string, limit int64) string {
	f, err := Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	text, _ := io.ReadAll(io.NewSectionReader(f, 0, limit))
	return string(text)
}

// Mode returns the mode of what is at path, and whether anything is.
func (Folders) Mode(path string) (mode fs.FileMode, exists bool) {
	info, err := os.Lstat(path)
	if err != nil {
		return 0, false
	}
	return info.Mode(), true
}
