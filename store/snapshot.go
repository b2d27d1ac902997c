package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"crucible/store/internal/chunks"
	"crucible/store/internal/tree"
)

// A fileState is a version as the session file has it, on one side of a write by a file tool.
type fileState struct {
	Path     string `json:"path"`
	Absent   bool   `json:"absent,omitempty"`
	Size     int64  `json:"size"`
	Mode     uint32 `json:"mode"`
	Hash     string `json:"sha256,omitempty"`
	Modified int64  `json:"mtime,omitempty"`
	Inode    uint64 `json:"inode,omitempty"`
	UID      uint32 `json:"uid,omitempty"`
	GID      uint32 `json:"gid,omitempty"`
	// The rest describes a snapshot.
	Append    bool   `json:"append,omitempty"`    // the content was not stored: cutting to Size brings it back
	NewFolder string `json:"newFolder,omitempty"` // the topmost folder that the write is about to create
	Next      string `json:"next,omitempty"`      // the hash of the text that is about to be written
}

func stateOf(v version) *fileState {
	f := &fileState{Path: v.Name, Absent: v.Kind() == tree.Absent, Size: v.Size, Mode: v.permissions(),
		Modified: v.Modified, Inode: v.Inode, UID: v.UID, GID: v.GID}
	if v.hashed() {
		f.Hash = v.Hash.String()
	}
	return f
}

func (f *fileState) version() version {
	v := version{Node: &tree.Node{Name: f.Path}, tail: f.Size > hashWindow, appended: f.Append}
	if !f.Absent {
		v.Stat = tree.Stat{Mode: tree.File | f.Mode&0o7777, Size: f.Size, Modified: f.Modified, Inode: f.Inode, UID: f.UID, GID: f.GID}
		v.Hash = chunks.ParseHash(f.Hash)
	}
	return v
}

// BeforeWrite saves what a rewind needs to undo a write to path, and the text that is to be written,
// by which Recover knows a write that was cut short. Call Sync before the write starts: files are
// written in place, so by then the record must be on disk.
func (s *Session) BeforeWrite(path, text string, appending bool) error {
	return s.snapshot(path, appending, &text)
}

// Snapshot is BeforeWrite for a text that is not known.
func (s *Session) Snapshot(path string, appending bool) error {
	return s.snapshot(path, appending, nil)
}

func (s *Session) snapshot(path string, appending bool, text *string) error {
	if s.file == nil {
		return nil
	}
	return s.aroundWrite("", func(ctx context.Context) error {
		now, err := observe(path)
		if errors.Is(err, fs.ErrPermission) {
			return nil // the write will be refused too
		} else if err != nil {
			return err
		}
		state := stateOf(now)
		state.Append = appending && !state.Absent
		s.kept.appended[path] = state.Append
		for dir := filepath.Dir(path); state.Absent && isMissing(dir); dir = filepath.Dir(dir) {
			state.NewFolder = dir
		}
		return s.use(ctx, func() error {
			if now.hashed() && !appending {
				if err := s.keep(state); err != nil {
					return err
				}
			}
			if text != nil {
				next, _, err := s.kept.chunks.Put(strings.NewReader(*text), true)
				if state.Next = next.String(); err != nil {
					return err
				}
			}
			return s.commit(record{Type: "snapshot", File: state})
		})
	})
}

// Written records what crucible left at path, so that a rewind can tell later changes by others.
func (s *Session) Written(path string) error {
	if s.file == nil {
		return nil
	}
	return s.aroundWrite(path, func(ctx context.Context) error {
		now, err := observe(path)
		if err != nil || now.Kind() != tree.File && now.Kind() != tree.Absent {
			return nil // a rewind then keeps what it finds there
		}
		written := record{Type: "written", File: stateOf(now)}
		// The content is for Changes. The write has happened, so it is recorded even if that cannot be kept.
		if now.hashed() && !now.tail && !s.kept.appended[path] && s.use(ctx, func() error {
			if !s.kept.chunks.Has(now.Hash) { // a hook has changed it
				if err := s.keep(written.File); err != nil {
					return err
				}
			}
			return s.commit(written)
		}) == nil {
			return nil
		}
		return s.write(written)
	})
}

// keep stores a file's content, and sets the state to what it read.
func (s *Session) keep(state *fileState) error {
	file, err := openRegular(state.Path, os.O_RDONLY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	hash, size, err := s.kept.chunks.Put(file, true)
	state.Hash, state.Size = hash.String(), size
	return err
}

func (s *Session) use(ctx context.Context, work func() error) error {
	return s.kept.chunks.Use(ctx, work)
}

// commit puts contents on disk, and then writes the record that names them. It runs inside use, so
// that no sweep comes between the two.
func (s *Session) commit(r record) error {
	if err := s.kept.chunks.Commit(); err != nil {
		return err
	}
	return s.write(r)
}

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}
