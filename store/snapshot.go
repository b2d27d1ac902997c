package store

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// hashWindow is the most that is hashed of a file, counted from its end. Only appends reach
// larger files, and an append to a huge log must not read all of it.
const hashWindow = 32 << 20

// A fileState identifies a file's content at one moment.
type fileState struct {
	Path   string `json:"path"`
	Absent bool   `json:"absent,omitempty"`
	Size   int64  `json:"size"`
	Mode   uint32 `json:"mode"`
	Hash   string `json:"sha256,omitempty"`
	// The rest describes a snapshot.
	Append    bool   `json:"append,omitempty"`    // the content was not stored: cutting to Size brings it back
	NewFolder string `json:"newFolder,omitempty"` // the topmost folder that the write is about to create
}

func (f fileState) sameContent(g fileState) bool {
	return f.Absent == g.Absent && f.Size == g.Size && f.Hash == g.Hash
}

// observe returns the present state of the file at path, following no link at its end. A file
// that cannot be read has no hash: it can only be appended to.
func observe(path string) (fileState, error) {
	info, err := os.Lstat(path)
	if isAbsent(err) {
		return fileState{Path: path, Absent: true}, nil
	} else if err != nil {
		return fileState{}, err
	}
	state := fileState{Path: path, Size: info.Size(), Mode: uint32(info.Sys().(*syscall.Stat_t).Mode) & 0o7777}
	if state.Hash, err = hashUpTo(path, state.Size); errors.Is(err, fs.ErrPermission) {
		err = nil
	}
	return state, err
}

// hashUpTo returns the hash that a file had when it ended after size bytes.
func hashUpTo(path string, size int64) (string, error) {
	file, err := openRegular(path, os.O_RDONLY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, io.NewSectionReader(file, max(0, size-hashWindow), min(size, hashWindow)))
	return hex.EncodeToString(hash.Sum(nil)), err
}

// Snapshot saves what a rewind needs to undo a write to path. Call Sync before the write starts:
// files are written in place, so by then the old bytes must be on disk.
func (s *Session) Snapshot(path string, appending bool) error {
	if s.file == nil {
		return nil
	}
	state, err := observe(path)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil // the write will be refused too
	case err != nil:
		return err
	case state.Absent:
		for dir := filepath.Dir(path); isMissing(dir); dir = filepath.Dir(dir) {
			state.NewFolder = dir
		}
	case appending:
		state.Append = true
	case state.Hash != "" && isMissing(s.project.blobPath(state.Hash)):
		if state.Hash, err = s.project.keepBlob(path); err != nil {
			return err
		}
	}
	return s.write(record{Type: "snapshot", File: &state})
}

// Written records what crucible left at path, so that a rewind can tell later changes by others.
func (s *Session) Written(path string) error {
	if s.file == nil {
		return nil
	}
	state, err := observe(path)
	if err != nil {
		return nil // a rewind then finds the file unreadable too, and says so
	}
	return s.write(record{Type: "written", File: &state})
}

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func (p Project) blobPath(hash string) string { return p.path("snapshots", filepath.Base(hash)) }

// keepBlob copies a file to disk under the hash of its content, so equal content is stored once.
func (p Project) keepBlob(path string) (string, error) {
	source, err := openRegular(path, os.O_RDONLY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return "", err
	}
	defer source.Close()
	dir := p.path("snapshots")
	if os.Mkdir(dir, 0o700) == nil {
		syncFolder(p.dir)
	}
	temp, err := os.CreateTemp(dir, ".saving-*")
	if err != nil {
		return "", err
	}
	defer os.Remove(temp.Name())
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(temp, hash), source)
	if err = errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return "", err
	}
	name := hex.EncodeToString(hash.Sum(nil))
	defer syncFolder(dir)
	return name, os.Rename(temp.Name(), p.blobPath(name))
}
