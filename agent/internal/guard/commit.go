package guard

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

// commit writes a draft. An existing file is written in place, so that its inode, and with it its
// owner, links and mounts, stay. After a failure the file is as it was, unless the error is errDamaged.
func commit(d *draft) error {
	folder, err := openFolder(filepath.Dir(d.old.Path))
	if err != nil {
		return err
	}
	defer folder.Close()
	name := filepath.Base(d.old.Path)
	if d.info == nil {
		return create(folder, name, d.text)
	}

	flags := os.O_RDWR
	if d.appends {
		flags = os.O_WRONLY | os.O_APPEND
	}
	file, err := folder.OpenFile(name, flags|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	now, err := file.Stat()
	if err != nil || !os.SameFile(now, d.info) {
		return errRelinked
	}
	if now.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0 {
		defer file.Chmod(now.Mode()) // the kernel clears these bits on a write
	}
	if !d.appends {
		if now.Size() != d.info.Size() || !now.ModTime().Equal(d.info.ModTime()) {
			return errors.New("another program is writing to it; nothing was changed")
		}
		return overwrite(file, d.old.Text, d.text)
	}
	if err = cmp.Or(writeAt(file, d.text, 0), flush(file)); err != nil && file.Truncate(now.Size()) != nil {
		return fmt.Errorf("%w; a part of the text may have been added", err)
	}
	return err
}

func create(folder *os.Root, name, text string) error {
	file, err := folder.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if err = cmp.Or(writeAt(file, text, 0), flush(file), file.Close()); err != nil {
		folder.Remove(name)
	}
	return err
}

// overwrite grows the file first: a full disk then shows before any old byte is touched.
func overwrite(file *os.File, old, text string) error {
	shared := min(len(old), len(text))
	err := writeAt(file, text[shared:], shared)
	if err == nil {
		err = cmp.Or(writeAt(file, text[:shared], 0), flush(file))
	}
	if err == nil && len(text) < len(old) {
		err = file.Truncate(int64(len(text)))
	}
	if err == nil {
		return nil
	}
	file.Truncate(int64(len(old)))
	if !holds(file, old) {
		writeAt(file, old, 0)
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

// writeAt is WriteAt without a copy of the text. In append mode the offset has no effect.
func writeAt(file *os.File, text string, offset int) error {
	if _, err := file.Seek(int64(offset), io.SeekStart); err != nil {
		return err
	}
	_, err := file.WriteString(text)
	return err
}

// flush is needed because a network disk or a quota may report a failure only then.
func flush(file *os.File) error {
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
	folder, err := parent.OpenRoot(name + "/.") // without the dot, a FIFO would block
	if errors.Is(err, fs.ErrNotExist) {
		if err = parent.Mkdir(name, 0o777); err == nil || errors.Is(err, fs.ErrExist) {
			folder, err = parent.OpenRoot(name + "/.")
		}
	}
	if err != nil {
		return nil, err
	}
	named, _ := parent.Lstat(name)
	if opened, _ := folder.Stat("."); !os.SameFile(named, opened) {
		folder.Close()
		return nil, errRelinked
	}
	return folder, nil
}
