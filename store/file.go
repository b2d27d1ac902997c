package store

import (
	"bytes"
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

// lockFolder makes the folder of path if need be, and keeps other processes from saving there
// until unlock is called. It returns path with its links followed.
func lockFolder(path string, mode fs.FileMode) (target string, unlock func() error, err error) {
	if path == "" {
		return "", nil, errNoHome
	}
	if target, err = (perm.Roots{}).Resolve(path); err != nil {
		return "", nil, err
	}
	if err := os.MkdirAll(filepath.Dir(target), mode); err != nil {
		return "", nil, err
	}
	folder, err := os.Open(filepath.Dir(target))
	if err != nil {
		return "", nil, err
	}
	// Some network file systems cannot lock a folder. The save is still atomic there.
	for syscall.Flock(int(folder.Fd()), syscall.LOCK_EX) == syscall.EINTR {
	}
	return target, folder.Close, nil
}

// update replaces a private file with what change makes of its present content.
func update(path string, change func(old []byte) ([]byte, error)) error {
	path, unlock, err := lockFolder(path, 0o700)
	if err != nil {
		return err
	}
	defer unlock()
	old, err := readOptional(path)
	if err != nil {
		return err
	}
	data, err := change(old)
	if err != nil {
		return err
	}
	return replace(path, data, 0o600)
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
	err = os.Rename(temp.Name(), path)
	if errors.Is(err, syscall.EBUSY) { // a bind mount cannot be replaced
		os.Remove(temp.Name())
		return replaceInPlace(path, data)
	}
	return err
}

func replaceInPlace(path string, data []byte) error {
	old, err := readOptional(path)
	if err != nil {
		return err
	}
	file, err := openRegular(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if err = overwrite(file, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))); err == nil {
		err = file.Sync()
	}
	if err != nil { // some file systems need room even to overwrite, or tell only at the sync
		overwrite(file, io.NewSectionReader(bytes.NewReader(old), 0, int64(len(old))))
	}
	return err
}

// overwrite makes content all that a file holds. It grows the file first, so that a full disk shows
// before any old byte is touched.
func overwrite(file *os.File, content *io.SectionReader) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	shared := min(info.Size(), content.Size())
	if _, err := io.Copy(io.NewOffsetWriter(file, shared), io.NewSectionReader(content, shared, content.Size()-shared)); err != nil {
		file.Truncate(info.Size())
		return err
	}
	if _, err := io.Copy(io.NewOffsetWriter(file, 0), io.NewSectionReader(content, 0, shared)); err != nil {
		return err
	}
	return file.Truncate(content.Size())
}

// appendTo adds data in one write, so that entries from several processes do not mix.
func appendTo(path string, data []byte, mode fs.FileMode) error {
	if path == "" {
		return errNoHome
	}
	if err := os.MkdirAll(filepath.Dir(path), mode|mode>>2&0o111); err != nil {
		return err
	}
	file, err := openRegular(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NOFOLLOW, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}
