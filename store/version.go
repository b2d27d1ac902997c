package store

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"crucible/perm"
	"crucible/store/internal/chunks"
	"crucible/store/internal/tree"
)

// hashWindow is the most that a file tool hashes of a file, counted from its end. Only appends
// reach larger files, and an append to a huge log must not read all of it.
const hashWindow = 32 << 20

// A version is what a path held at one moment. Its Name is the path. Without an Inode, which
// format 1 did not record, its owner is unknown.
type version struct {
	*tree.Node
	tail     bool // Hash covers only the last hashWindow bytes
	appended bool // the content is the start of a later version
}

func (v version) hashed() bool        { return v.Hash != chunks.Hash{} }
func (v version) permissions() uint32 { return v.Mode & 0o7777 }
func (v version) hasContent() bool    { return v.Kind() != tree.Absent && v.Kind() != tree.Folder }

// sameContent goes by the size and the time where hashes cannot be compared.
func (v version) sameContent(w version) bool {
	switch {
	case v.Kind() != w.Kind():
		return false
	case v.Kind() == tree.Link:
		return v.Target == w.Target
	case v.Kind() != tree.File:
		return true
	case v.hashed() && w.hashed() && v.tail == w.tail:
		return v.Size == w.Size && v.Hash == w.Hash
	}
	return v.Size == w.Size && (v.Modified == w.Modified || v.Modified == 0 && v.hashed() == w.hashed())
}

func (v version) sameAccess(w version) bool {
	return v.Mode == w.Mode && (v.Inode == 0 || w.Inode == 0 || v.UID == w.UID && v.GID == w.GID)
}

// observe returns what is at path now. It follows no link, so nothing lies behind one. A file that
// cannot be read has no hash. A large one is hashed whole only to be compared with a version that is.
func observe(path string, compared ...version) (v version, err error) {
	v.Node = &tree.Node{Name: path}
	if throughLink(path) {
		return v, nil
	}
	switch v.Stat, err = tree.Lstat(unix.AT_FDCWD, path); v.Kind() {
	case tree.Link:
		v.Target, err = os.Readlink(path)
	case tree.File:
		v.tail = v.Size > hashWindow
		for _, other := range compared {
			v.tail = v.tail && (other.tail || other.Size != v.Size)
		}
		var file *os.File
		if file, err = openRegular(path, os.O_RDONLY|syscall.O_NOFOLLOW, 0); errors.Is(err, fs.ErrPermission) {
			return v, nil
		} else if err == nil {
			defer file.Close()
			v.Hash, err = v.hashOf(file)
		}
	}
	return v, err
}

func throughLink(path string) bool {
	resolved, err := perm.Roots{}.Resolve(filepath.Dir(path))
	return err == nil && resolved != filepath.Dir(path)
}

// hashOf returns the hash that v would have if it were the start of content.
func (v version) hashOf(content io.ReaderAt) (chunks.Hash, error) {
	var from int64
	if v.tail {
		from = v.Size - hashWindow
	}
	hash := sha256.New()
	_, err := io.Copy(hash, io.NewSectionReader(content, from, v.Size-from))
	return chunks.Hash(hash.Sum(nil)), err
}

// blobPath is where format 1 kept a content.
func (p Project) blobPath(hash chunks.Hash) string { return p.path("snapshots", hash.String()) }

// read gives work a stored content. It runs inside use.
func (s *Session) read(hash chunks.Hash, work func(*io.SectionReader) error) error {
	if blob, err := os.Open(s.project.blobPath(hash)); err == nil {
		defer blob.Close()
		if info, err := blob.Stat(); err == nil && !s.kept.chunks.Has(hash) {
			return work(io.NewSectionReader(blob, 0, info.Size()))
		}
	}
	content, err := s.kept.chunks.Open(hash)
	if err != nil {
		return err
	}
	return work(content)
}

// isMix reports whether each byte of the file now, from an offset on, is the one that content a or b
// has there. That is all that a write in place of one over the other can leave when it is cut short.
func (s *Session) isMix(now version, from int64, a, b chunks.Hash) bool {
	file, err := openRegular(now.Name, os.O_RDONLY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	return s.read(a, func(a *io.SectionReader) error {
		return s.read(b, func(b *io.SectionReader) error {
			mix, first, second := bufio.NewReader(io.NewSectionReader(file, from, now.Size)), bufio.NewReader(a), bufio.NewReader(b)
			for {
				got, err := mix.ReadByte()
				if err != nil {
					return err
				}
				x, errX := first.ReadByte()
				y, errY := second.ReadByte()
				if (errX != nil || x != got) && (errY != nil || y != got) {
					return errors.New("it holds something else")
				}
			}
		})
	}) == io.EOF
}

// readVersion gives work the content of a version, once its hash has been checked. That content is
// the start of the stored one named source, or without a source of the file as it is now.
func (s *Session) readVersion(v version, source chunks.Hash, work func(*io.SectionReader) error) error {
	checked := func(content *io.SectionReader) error {
		if hash, err := v.hashOf(content); err != nil || hash != v.Hash {
			return cmp.Or(err, chunks.ErrDamaged)
		}
		return work(io.NewSectionReader(content, 0, v.Size))
	}
	if source != (chunks.Hash{}) {
		return s.read(source, checked)
	}
	file, err := openRegular(v.Name, os.O_RDONLY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	return checked(io.NewSectionReader(file, 0, v.Size))
}

func (v version) isLinkedTo(path string) bool {
	other, _ := tree.Lstat(unix.AT_FDCWD, path)
	return other.Inode == v.Inode
}
