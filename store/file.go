package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"crucible/perm"
)

// maxFile bounds the files that are read whole: settings, state and caches.
const maxFile = 4 << 20

// openRegular opens a regular file. It never blocks on a FIFO or a device.
func openRegular(path string, flag int, mode fs.FileMode) (*os.File, error) {
	file, err := os.OpenFile(path, flag|syscall.O_NONBLOCK, mode)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return file, nil
}

// withFile gives work a regular file that is not a link. A new one is private.
func withFile(path string, flag int, work func(*os.File) error) error {
	file, err := openRegular(path, flag|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	return cmp.Or(work(file), file.Close())
}

// ReadHead returns the first limit bytes of a regular file, and whether it has more.
func ReadHead(path string, limit int) (data []byte, cut bool, err error) {
	file, err := openRegular(path, os.O_RDONLY, 0)
	if err != nil {
		return nil, false, err
	}
	defer file.Close()
	data, err = io.ReadAll(io.LimitReader(file, int64(limit)+1))
	return data[:min(len(data), limit)], len(data) > limit, err
}

// readOptional takes a missing file for an empty one.
func readOptional(path string) ([]byte, error) {
	data, cut, err := ReadHead(path, maxFile)
	switch {
	case isAbsent(err):
		return nil, nil
	case cut:
		return nil, fmt.Errorf("%s is larger than %d MB", path, maxFile>>20)
	}
	return data, err
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// update replaces a file with what change makes of its content, unless that is nil. It makes the folder
// if need be, and keeps other processes from saving there meanwhile.
func update(path string, mode fs.FileMode, change func(old []byte) ([]byte, error)) error {
	if path == "" {
		return errNoHome
	}
	path, err := perm.Roots{}.Resolve(path)
	if err != nil {
		return err
	}
	if err := makeFolderFor(path, mode); err != nil {
		return err
	}
	defer lockFolder(filepath.Dir(path))()
	old, err := readOptional(path)
	if err != nil {
		return err
	}
	data, err := change(bytes.Clone(old))
	if err != nil || data == nil {
		return err
	}
	if err := replace(path, data, mode); !errors.Is(err, syscall.EBUSY) {
		return err
	}
	return withFile(path, os.O_WRONLY, func(file *os.File) error { // a bind mount cannot be replaced
		err := cmp.Or(overwrite(file, int64(len(data)), func() io.Reader { return bytes.NewReader(data) }), file.Sync())
		if err != nil { // some file systems need room even to overwrite, or tell only at the sync
			overwrite(file, int64(len(old)), func() io.Reader { return bytes.NewReader(old) })
		}
		return err
	})
}

// lockFolder does nothing on the network file systems that cannot lock one. A save is still atomic there.
func lockFolder(dir string) (unlock func() error) {
	folder, err := os.Open(dir)
	for err == nil && syscall.Flock(int(folder.Fd()), syscall.LOCK_EX) == syscall.EINTR {
	}
	return folder.Close
}

// makeFolderFor makes a folder that is private if the file is.
func makeFolderFor(path string, mode fs.FileMode) error {
	if path == "" {
		return errNoHome
	}
	return os.MkdirAll(filepath.Dir(path), mode|mode>>2&0o111)
}

// replace puts data at path in one step, on disk. The file's owner stays.
func replace(path string, data []byte, mode fs.FileMode) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".saving-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if info, err := os.Stat(path); err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		temp.Chown(int(owner.Uid), int(owner.Gid))
	}
	_, err = temp.Write(data)
	if err = errors.Join(err, temp.Chmod(mode), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}

// overwrite makes a content, which it may open twice, all that a file holds. It grows the file first,
// so that a full disk shows before any old byte is touched.
func overwrite(file *os.File, size int64, open func() io.Reader) error {
	old, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if size > old {
		end := open()
		io.CopyN(io.Discard, end, old)
		if _, err := io.CopyN(file, end, size-old); err != nil {
			return errors.Join(err, file.Truncate(old))
		}
	}
	if _, err := io.CopyN(io.NewOffsetWriter(file, 0), open(), min(old, size)); err != nil {
		return err
	}
	return file.Truncate(size)
}

// appendTo adds data in one write, so that entries from several processes do not mix.
func appendTo(path string, data []byte, mode fs.FileMode) error {
	if err := makeFolderFor(path, mode); err != nil {
		return err
	}
	file, err := openRegular(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NOFOLLOW, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}
