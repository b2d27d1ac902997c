package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"crucible/store/internal/chunks"
	"crucible/store/internal/tree"
)

// A restorer puts files back. Its methods run inside use.
type restorer struct {
	*Session
	keptIn   string
	syncEach bool              // with many files, one sync at the end is quicker
	restored map[uint64]string // the files that had several names, by their earlier inode
}

func (s *Session) newRestorer(files int) *restorer {
	return &restorer{s, s.project.path(s.ID+".kept", rand.Text()[:6]), files <= 100, map[uint64]string{}}
}

// Restore puts the files back, as many as it can. It can be repeated after a failure or a kill.
// A folder that now holds someone else's files stays, and is taken out of Files.
func (r *Rewind) Restore() error {
	if len(r.Files) == 0 {
		return r.lost
	}
	s := r.session.newRestorer(len(r.Files))
	failed := map[string]error{}
	each := func(files []*FileUndo, do func(*FileUndo) error) {
		for _, u := range files {
			if failed[u.Path] == nil {
				if err := do(u); err != nil {
					failed[u.Path] = err
				}
			}
		}
	}
	var latestFirst []*FileUndo
	for i := range slices.Backward(r.Files) {
		latestFirst = append(latestFirst, &r.Files[i])
	}
	topDown := slices.SortedFunc(slices.Values(latestFirst), func(a, b *FileUndo) int { return cmp.Compare(a.Path, b.Path) })
	bottomUp := slices.Clone(topDown)
	slices.Reverse(bottomUp)

	if s.write(record{Type: "restoring"}) == nil { // on a full disk, a rewind may be what makes room
		s.Sync()
	}
	err := s.use(context.Background(), func() error {
		each(topDown, s.checkSource)
		damaged := len(failed) > 0 // then a file that is removed may be the only copy of another
		each(topDown, func(u *FileUndo) error { return s.displace(u, damaged) })
		if !s.syncEach && !isMissing(s.keptIn) {
			syscall.Sync()
		}
		each(bottomUp, s.clear)
		each(topDown, s.makeFolder)
		each(latestFirst, s.putBack) // of two names of one file, the one that changed first decides
		each(bottomUp, s.setAccess)
		return nil
	})
	if !s.syncEach {
		syscall.Sync()
	}
	failures := []error{err, r.lost}
	for _, u := range topDown {
		if failed[u.Path] != nil && len(failures) < 20 {
			failures = append(failures, fmt.Errorf("cannot restore %s: %w", u.Path, failed[u.Path]))
		}
	}
	r.Files = slices.DeleteFunc(r.Files, func(u FileUndo) bool { return u.Removes && u.now.Kind() == tree.Folder && !isMissing(u.Path) })
	return errors.Join(failures...)
}

// checkSource makes sure that the earlier content is where the plan expects it. After an append that
// is the start of the file itself, or of a later snapshot, which someone else may have rewritten.
func (s *restorer) checkSource(u *FileUndo) error {
	if u.want.Kind() != tree.File || u.now.sameContent(u.want) {
		return nil
	}
	err := s.readVersion(u.want, u.source, func(*io.SectionReader) error { return nil })
	switch {
	case err == nil, u.want.appended && !u.want.hashed() && !u.Changed: // a file that can be appended to, but not read
		return nil
	case u.want.appended:
		return errors.New("crucible only appended to it, and what came before has changed since")
	}
	return fmt.Errorf("its earlier content cannot be read from %s: %w", s.project.dir, err)
}

// displace keeps a private copy of content that may not be crucible's own work.
func (s *restorer) displace(u *FileUndo, always bool) error {
	if u.now.Kind() != tree.File || u.now.sameContent(u.want) || !u.Changed && !u.unsure && !always {
		return nil
	}
	file, err := openRegular(u.Path, os.O_RDONLY|syscall.O_NOFOLLOW, 0)
	copied := filepath.Join(s.keptIn, u.Path)
	if err == nil {
		defer file.Close()
		err = cmp.Or(os.MkdirAll(filepath.Dir(copied), 0o700), s.create(copied, file))
	}
	if err != nil {
		return fmt.Errorf("its present content could not be kept first: %w", err)
	}
	u.Displaced = copied
	return nil
}

func (s *restorer) create(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = io.Copy(file, content); err == nil && s.syncEach {
		err = file.Sync()
	}
	if err = cmp.Or(err, file.Close()); err != nil {
		os.Remove(path)
	}
	return err
}

// clear removes what is not wanted, unless a file or a link can take its place in one step.
func (s *restorer) clear(u *FileUndo) error {
	if u.now.Kind() == tree.Absent || u.now.Kind() == u.want.Kind() || u.now.hasContent() && u.want.hasContent() {
		return nil
	}
	err := inFolderOf(u.Path, func() error { return os.Remove(u.Path) })
	if isAbsent(err) || u.Removes && u.now.Kind() == tree.Folder && errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func (s *restorer) makeFolder(u *FileUndo) error {
	if u.want.Kind() != tree.Folder || u.now.Kind() == tree.Folder {
		return nil
	}
	return inFolderOf(u.Path, func() error { return os.MkdirAll(u.Path, 0o700) })
}

// putBack writes in place if it is still the same file, so that its other names and its mounts stay.
// Otherwise the file may share its content with another by now, and a new one takes its place.
func (s *restorer) putBack(u *FileUndo) error {
	want, other := u.want, cmp.Or(s.restored[u.want.Inode], u.want.Target)
	if want.Kind() == tree.Link {
		return s.replace(u, func(temp string) error { return os.Symlink(want.Target, temp) })
	} else if want.Kind() != tree.File {
		return nil
	}
	if want.Links > 1 {
		s.restored[want.Inode] = u.Path
		if twin, _ := observe(other, want); other != "" && twin.sameContent(want) && (other != want.Target || twin.sameAccess(want)) &&
			(twin.isLinkedTo(u.Path) || s.replace(u, func(temp string) error { return os.Link(other, temp) }) == nil) {
			return nil
		}
	}
	if u.now.sameContent(want) {
		return nil
	}
	if u.source == (chunks.Hash{}) {
		return s.inPlace(u, func(file *os.File) error { return file.Truncate(want.Size) })
	}
	return s.read(u.source, func(stored *io.SectionReader) error {
		content := io.NewSectionReader(stored, 0, want.Size)
		if u.now.Kind() == tree.File && (u.now.Inode == want.Inode || u.now.Links == 1 || want.Inode == 0) {
			err := s.inPlace(u, func(file *os.File) error { return overwrite(file, content) })
			if !errors.Is(err, syscall.ETXTBSY) && !errors.Is(err, fs.ErrPermission) {
				return err
			}
		}
		return s.replace(u, func(temp string) error { return s.create(temp, content) })
	})
}

func (s *restorer) inPlace(u *FileUndo, change func(*os.File) error) (err error) {
	if throughLink(u.Path) {
		return errLinkedFolder
	}
	// The content must not be open to more people than either version was.
	syscall.Chmod(u.Path, u.now.permissions()&u.want.permissions()|0o600)
	defer func() {
		if err != nil {
			syscall.Chmod(u.Path, u.now.permissions())
		}
	}()
	file, err := openRegular(u.Path, os.O_WRONLY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := change(file); err != nil || !s.syncEach {
		return err
	}
	return file.Sync()
}

// replace uses one name for its temporary file, so that a retry clears away what a kill left.
func (s *restorer) replace(u *FileUndo, create func(temp string) error) error {
	temp := filepath.Join(filepath.Dir(u.Path), ".crucible-rewind-"+s.ID)
	return inFolderOf(u.Path, func() error {
		os.Remove(temp)
		defer os.Remove(temp)
		if err := os.MkdirAll(filepath.Dir(temp), 0o755); err != nil {
			return err
		}
		if err := create(temp); err != nil {
			return err
		}
		return os.Rename(temp, u.Path)
	})
}

// setAccess sets the mode last, as both a write and a new owner clear the set-id bits.
func (s *restorer) setAccess(u *FileUndo) error {
	now, err := tree.Lstat(unix.AT_FDCWD, u.Path)
	if u.Removes || err != nil || now.Kind() != u.want.Kind() || throughLink(u.Path) {
		return err
	}
	mode := u.want.permissions()
	if u.want.Inode != 0 && (now.UID != u.want.UID || now.GID != u.want.GID) && os.Lchown(u.Path, int(u.want.UID), int(u.want.GID)) != nil {
		os.Lchown(u.Path, -1, int(u.want.GID))
		mode &^= syscall.S_ISUID | syscall.S_ISGID // they were meant for another owner
	}
	if now.Kind() != tree.Link {
		syscall.Chmod(u.Path, mode) // only the owner can
	}
	return nil
}

var errLinkedFolder = errors.New("its folder has become a link")

// inFolderOf makes a change to the names in a folder, even if a command has made that read-only.
func inFolderOf(path string, change func() error) error {
	if throughLink(path) {
		return errLinkedFolder
	}
	err := change()
	dir := filepath.Dir(path)
	if folder, _ := tree.Lstat(unix.AT_FDCWD, dir); errors.Is(err, fs.ErrPermission) && syscall.Chmod(dir, folder.Mode&0o7777|0o700) == nil {
		defer syscall.Chmod(dir, folder.Mode&0o7777)
		return change()
	}
	return err
}
