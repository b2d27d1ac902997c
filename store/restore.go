package store

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"crucible/store/internal/chunks"
	"crucible/store/internal/tree"
)

// Restore puts the files back, as many as it can. It can be repeated after a failure or a kill.
// A folder that now holds someone else's files stays, and is taken out of Files.
func (r *Rewind) Restore() error {
	if len(r.Files) == 0 {
		return r.lost
	}
	s := r.session
	var files []*FileUndo
	for i := range slices.Backward(r.Files) { // of two names of one file, the one that changed first decides
		files = append(files, &r.Files[i])
	}
	if s.write(record{Type: "restoring"}) == nil { // on a full disk, a rewind may be what makes room
		s.Sync()
	}
	err := s.restore(files)
	r.Files = slices.DeleteFunc(r.Files, func(u FileUndo) bool { return u.Removes && u.now.Kind() == tree.Folder && !isMissing(u.Path) })
	return errors.Join(err, r.lost)
}

// Record notes in the session what was rewound, and returns the history as it now stands.
func (r *Rewind) Record(files, conversation bool) (Conversation, error) {
	if err := r.session.write(record{Type: "rewind", Turn: r.Turn, Files: files, Conversation: conversation}); err != nil {
		return Conversation{}, err
	}
	_, past, err := r.session.load()
	return past, err
}

// restore takes all files through each step in turn, and leaves out those that failed.
func (s *Session) restore(files []*FileUndo) error {
	var failures []error
	failed := map[*FileUndo]bool{}
	each := func(files []*FileUndo, do func(*FileUndo) error) {
		for _, u := range files {
			if failed[u] {
				continue
			} else if err := do(u); err != nil {
				failed[u], failures = true, append(failures, fmt.Errorf("cannot restore %s: %w", u.Path, err))
			}
		}
	}
	topDown := slices.SortedFunc(slices.Values(files), func(a, b *FileUndo) int { return cmp.Compare(a.Path, b.Path) })
	bottomUp := slices.Clone(topDown)
	slices.Reverse(bottomUp)
	keptIn, linked := s.project.path(s.ID+".kept", rand.Text()[:6]), map[uint64]string{}

	each(topDown, s.checkSource)
	damaged := len(failures) > 0 // then a file that is removed may be the only copy of another
	each(topDown, func(u *FileUndo) error { return u.displace(keptIn, damaged) })
	syncFiles(files, func(u *FileUndo) string { return u.Displaced })
	each(bottomUp, (*FileUndo).clear)
	each(topDown, (*FileUndo).makeFolder)
	each(files, func(u *FileUndo) error { return s.putBack(u, linked) })
	each(bottomUp, (*FileUndo).setAccess)
	syncFiles(files, func(u *FileUndo) string { return u.Path })
	return errors.Join(failures[:min(len(failures), 20)]...)
}

// syncFiles puts files on disk. For many, one sync of everything is quicker.
func syncFiles(files []*FileUndo, path func(*FileUndo) string) {
	files = slices.DeleteFunc(slices.Clone(files), func(u *FileUndo) bool { return isMissing(path(u)) })
	if len(files) > 100 {
		syscall.Sync()
		return
	}
	for _, u := range files {
		withFile(path(u), os.O_RDONLY, (*os.File).Sync)
	}
}

// startsWith reports whether v is the start of a stored content, or without one of the file as it is now.
func (s *Session) startsWith(source chunks.Hash, v version) bool {
	hash, _ := v.hashOf(s.chunks.Open(source))
	if source == (chunks.Hash{}) {
		hash, _ = v.hashOfFile()
	}
	return v.hashed() && hash == v.Hash
}

// checkSource makes sure that the earlier content is where the plan expects it. After an append that
// is the start of the file itself, or of a later snapshot, which someone else may have rewritten.
func (s *Session) checkSource(u *FileUndo) error {
	switch {
	case u.want.Kind() != tree.File, u.now.sameContent(u.want), s.startsWith(u.source, u.want):
		return nil
	case !u.want.appended:
		return fmt.Errorf("its earlier content cannot be read from %s: %w", s.project.dir, chunks.ErrDamaged)
	case !u.want.hashed() && !u.Changed: // a file that can be appended to, but not read
		return nil
	}
	return errors.New("crucible only appended to it, and what came before has changed since")
}

// displace keeps a private copy of content that may not be crucible's own work.
func (u *FileUndo) displace(dir string, always bool) error {
	if u.now.Kind() != tree.File || u.now.sameContent(u.want) || !u.Changed && !u.unsure && !always {
		return nil
	}
	copied := filepath.Join(dir, u.Path)
	os.MkdirAll(filepath.Dir(copied), 0o700)
	if err := withFile(u.Path, os.O_RDONLY, func(file *os.File) error { return create(copied, file) }); err != nil {
		os.Remove(copied)
		return fmt.Errorf("its present content could not be kept first: %w", err)
	}
	u.Displaced = copied
	return nil
}

func create(path string, content io.Reader) error {
	return withFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, func(file *os.File) error {
		_, err := io.Copy(file, content)
		return err
	})
}

// clear removes what is not wanted, unless a file or a link can take its place in one step.
func (u *FileUndo) clear() error {
	if u.now.Kind() == tree.Absent || u.now.Kind() == u.want.Kind() || u.now.hasContent() && u.want.hasContent() {
		return nil
	}
	err := inFolderOf(u.Path, func() error { return os.Remove(u.Path) })
	if isAbsent(err) || u.Removes && u.now.Kind() == tree.Folder && errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func (u *FileUndo) makeFolder() error {
	if u.want.Kind() != tree.Folder || u.now.Kind() == tree.Folder {
		return nil
	}
	return inFolderOf(u.Path, func() error { return os.MkdirAll(u.Path, 0o700) })
}

// putBack writes in place if it is still the same file, so that its other names and its mounts stay.
// Otherwise the file may share its content with another by now, and a new one takes its place.
// linked has the restored files that had several names, by their earlier inode.
func (s *Session) putBack(u *FileUndo, linked map[uint64]string) error {
	want, other := u.want, cmp.Or(linked[u.want.Inode], u.want.Target)
	if want.Kind() == tree.Link {
		return s.replace(u.Path, func(temp string) error { return os.Symlink(want.Target, temp) })
	} else if want.Kind() != tree.File {
		return nil
	}
	if want.Links > 1 {
		linked[want.Inode] = u.Path
		if twin, _ := observe(other, want); twin.sameContent(want) && (other != want.Target || twin.sameAccess(want)) &&
			(twin.isLinkedTo(u.Path) || s.replace(u.Path, func(temp string) error { return os.Link(other, temp) }) == nil) {
			return nil
		}
	}
	content := func() io.Reader { return io.LimitReader(s.chunks.Open(u.source), want.Size) }
	switch {
	case u.now.sameContent(want):
		return nil
	case u.source == chunks.Hash{}:
		return u.inPlace(func(file *os.File) error { return file.Truncate(want.Size) })
	case u.now.Kind() == tree.File && (u.now.Inode == want.Inode || u.now.Links == 1 || want.Inode == 0):
		err := u.inPlace(func(file *os.File) error { return overwrite(file, want.Size, content) })
		if !errors.Is(err, syscall.ETXTBSY) && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return s.replace(u.Path, func(temp string) error { return create(temp, content()) })
}

func (v version) isLinkedTo(path string) bool {
	other, _ := tree.Lstat(path)
	return other.Inode == v.Inode
}

// inPlace first narrows the mode, as the content must not be open to more people than either version was.
func (u *FileUndo) inPlace(change func(*os.File) error) error {
	return inFolderOf(u.Path, func() error {
		syscall.Chmod(u.Path, u.now.permissions()&u.want.permissions()|0o600)
		err := withFile(u.Path, os.O_WRONLY, change)
		if err != nil {
			syscall.Chmod(u.Path, u.now.permissions())
		}
		return err
	})
}

// replace uses one name for its temporary file, so that a retry clears away what a kill left.
func (s *Session) replace(path string, create func(temp string) error) error {
	temp := filepath.Join(filepath.Dir(path), ".crucible-rewind-"+s.ID)
	return inFolderOf(path, func() error {
		os.Remove(temp)
		defer os.Remove(temp)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(temp), 0o755), create(temp)); err != nil {
			return err
		}
		return os.Rename(temp, path)
	})
}

// setAccess sets the mode last, as both a write and a new owner clear the set-id bits.
func (u *FileUndo) setAccess() error {
	now, err := tree.Lstat(u.Path)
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

// inFolderOf makes a change in a folder, even if a command has made that read-only.
func inFolderOf(path string, change func() error) error {
	if throughLink(path) {
		return errors.New("its folder has become a link")
	}
	err, dir := change(), filepath.Dir(path)
	if folder, _ := tree.Lstat(dir); errors.Is(err, fs.ErrPermission) && syscall.Chmod(dir, folder.Mode&0o7777|0o700) == nil {
		defer syscall.Chmod(dir, folder.Mode&0o7777)
		return change()
	}
	return err
}
