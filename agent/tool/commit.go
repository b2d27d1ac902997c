package tool

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

var errDamaged = errors.New("the old content could not be put back")

// commit makes text the content of a file, or adds it to the end. An existing file is written in
// place, so that its inode, and with it its owner, links and mounts, stay. After a failure the file
// is as it was, unless the error is errDamaged.
func commit(old target, text string, appends bool) error {
	folder, err := openFolder(filepath.Dir(old.path))
	if err != nil {
		return err
	}
	defer folder.Close()
	name := filepath.Base(old.path)
	if old.info == nil {
		return create(folder, name, text)
	}

	flags := os.O_RDWR
	if appends {
		flags = os.O_WRONLY | os.O_APPEND
	}
	file, err := folder.OpenFile(name, flags|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	now, err := file.Stat()
	if err != nil || !os.SameFile(now, old.info) {
		return errRelinked
	}
	if now.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0 {
		defer file.Chmod(now.Mode()) // the kernel clears these bits on a write
	}
	if !appends {
		if now.Size() != old.info.Size() || !now.ModTime().Equal(old.info.ModTime()) {
			return errors.New("another program is writing to it; nothing was changed")
		}
		return overwrite(file, old.text, text)
	}
	if err = writeAll(file, text); err != nil && file.Truncate(now.Size()) != nil {
		return fmt.Errorf("%w; a part of the text may have been added", err)
	}
	return err
}

func create(folder *os.Root, name, text string) error {
	file, err := folder.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if err = cmp.Or(writeAll(file, text), file.Close()); err != nil {
		folder.Remove(name)
	}
	return err
}

// overwrite grows the file first: a full disk then shows before any old byte is touched.
func overwrite(file *os.File, old, text string) error {
	shared := min(len(old), len(text))
	_, err := file.WriteAt([]byte(text[shared:]), int64(shared))
	if err == nil {
		err = writeAll(file, text[:shared])
	}
	if err == nil && len(text) < len(old) {
		err = file.Truncate(int64(len(text)))
	}
	if err == nil {
		return nil
	}
	file.Truncate(int64(len(old)))
	if !holds(file, old) {
		file.WriteAt([]byte(old), 0)
	}
	if !holds(file, old) {
		return fmt.Errorf("%w, and %w", err, errDamaged)
	}
	return err
}

func holds(file *os.File, text string) bool {
	content, err := io.ReadAll(io.NewSectionReader(file, 0, int64(len(text))+1))
	return err == nil && string(content) == text
}

// writeAll also flushes, since a network disk or a quota may report a failure only then.
func writeAll(file *os.File, text string) error {
	if _, err := file.WriteString(text); err != nil {
		return err
	}
	if err := file.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// openFolder opens a resolved path from the top, a name at a time, and creates what is missing.
// It fails at a link, even one that stays in the project: that would lead to a path never judged.
func openFolder(path string) (*os.Root, error) {
	if path == "/" {
		return os.OpenRoot(path)
	}
	parent, err := openFolder(filepath.Dir(path))
	if errors.Is(err, fs.ErrPermission) { // some folders may be entered but not read
		if resolved, _ := filepath.EvalSymlinks(path); resolved == path {
			return os.OpenRoot(path)
		}
	}
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	name := filepath.Base(path)
	info, err := parent.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		if err = parent.Mkdir(name, 0o777); err == nil || errors.Is(err, fs.ErrExist) {
			info, err = parent.Lstat(name)
		}
	}
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, errRelinked
	}
	folder, err := parent.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	if opened, err := folder.Stat("."); err != nil || !os.SameFile(info, opened) {
		folder.Close()
		return nil, errRelinked
	}
	return folder, nil
}
