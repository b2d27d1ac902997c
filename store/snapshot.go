package store

import (
	"bufio"
	"cmp"
	"compress/flate"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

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
	tree.Entry
	tail     bool // Hash covers only the last hashWindow bytes
	appended bool // the content was not stored, as it is the start of a later version
}

func (v version) hashed() bool        { return v.Hash != chunks.Hash{} }
func (v version) permissions() uint32 { return v.Mode & 0o7777 }
func (v version) hasContent() bool    { return v.Kind() != tree.Absent && v.Kind() != tree.Folder }

// sameContent goes by the size and the time where hashes cannot be compared.
func (v version) sameContent(w version) bool {
	switch {
	case v.Kind() != tree.File || w.Kind() != tree.File:
		return v.Kind() == w.Kind() && v.Target == w.Target
	case v.hashed() && w.hashed() && v.tail == w.tail:
		return v.Size == w.Size && v.Hash == w.Hash
	}
	return v.Size == w.Size && (v.Modified == w.Modified || v.Modified == 0 && v.hashed() == w.hashed())
}

func (v version) sameAccess(w version) bool {
	return v.Mode == w.Mode && (v.Inode == 0 || w.Inode == 0 || v.UID == w.UID && v.GID == w.GID)
}

// hashOf returns the hash that v would have if it were the start of content.
func (v version) hashOf(content io.Reader) (chunks.Hash, error) {
	hash, size := sha256.New(), v.Size
	if file, seeks := content.(io.Seeker); v.tail {
		if size = hashWindow; seeks {
			file.Seek(v.Size-size, io.SeekStart)
		} else {
			io.CopyN(io.Discard, content, v.Size-size)
		}
	}
	_, err := io.Copy(hash, io.LimitReader(content, size))
	return chunks.Hash(hash.Sum(nil)), err
}

func (v version) hashOfFile() (hash chunks.Hash, err error) {
	err = withFile(v.Name, os.O_RDONLY, func(file *os.File) (err error) {
		hash, err = v.hashOf(file)
		return err
	})
	return hash, err
}

// observe returns what is at path now. It follows no link, so nothing lies behind one. A file that
// cannot be read has no hash. A large one is hashed whole only to be compared with a version that is.
func observe(path string, compared ...version) (v version, err error) {
	if v.Name = path; throughLink(path) {
		return v, nil
	}
	switch v.Stat, err = tree.Lstat(path); v.Kind() {
	case tree.Link:
		v.Target, err = os.Readlink(path)
	case tree.File:
		v.tail = v.Size > hashWindow && !slices.ContainsFunc(compared, func(w version) bool { return !w.tail && w.Size == v.Size })
		if v.Hash, err = v.hashOfFile(); errors.Is(err, fs.ErrPermission) {
			err = nil
		}
	}
	return v, err
}

func throughLink(path string) bool {
	resolved, err := perm.Roots{}.Resolve(filepath.Dir(path))
	return err == nil && resolved != filepath.Dir(path)
}

// isMix reports whether each byte of a file, from an offset on, is the one that content a or b has
// there. That is all that a write in place of one over the other can leave when it is cut short.
func (s *Session) isMix(path string, from int64, a, b chunks.Hash) bool {
	return errors.Is(withFile(path, os.O_RDONLY, func(file *os.File) error {
		mix := bufio.NewReader(io.NewSectionReader(file, from, 1<<62))
		first, second := bufio.NewReader(s.chunks.Open(a)), bufio.NewReader(s.chunks.Open(b))
		for {
			got, err := mix.ReadByte()
			x, errX := first.ReadByte()
			y, errY := second.ReadByte()
			if err != nil || (errX != nil || x != got) && (errY != nil || y != got) {
				return err
			}
		}
	}), io.EOF)
}

// A fileState is a version as the session file has it, on one side of a write by a file tool.
type fileState struct {
	Path     string      `json:"path"`
	Absent   bool        `json:"absent,omitempty"`
	Size     int64       `json:"size"`
	Mode     uint32      `json:"mode"`
	Hash     chunks.Hash `json:"sha256,omitzero"`
	Modified int64       `json:"mtime,omitempty"`
	Inode    uint64      `json:"inode,omitempty"`
	UID      uint32      `json:"uid,omitempty"`
	GID      uint32      `json:"gid,omitempty"`
	// The rest describes a snapshot.
	Append    bool        `json:"append,omitempty"`    // the content was not stored: cutting to Size brings it back
	NewFolder string      `json:"newFolder,omitempty"` // the topmost folder that the write is about to create
	Next      chunks.Hash `json:"next,omitzero"`       // the text that is about to be written
}

func stateOf(v version) *fileState {
	return &fileState{Path: v.Name, Absent: v.Kind() == tree.Absent, Size: v.Size, Mode: v.permissions(), Hash: v.Hash,
		Modified: v.Modified, Inode: v.Inode, UID: v.UID, GID: v.GID}
}

func (f *fileState) version() version {
	v := version{tree.Entry{Name: f.Path, Hash: f.Hash}, f.Size > hashWindow, f.Append}
	if !f.Absent {
		v.Stat = tree.Stat{Mode: tree.File | f.Mode&0o7777, Size: f.Size, Modified: f.Modified, Inode: f.Inode, UID: f.UID, GID: f.GID}
	}
	return v
}

// Snapshot is BeforeWrite for a text that is not known.
func (s *Session) Snapshot(path string, appends bool) error { return s.BeforeWrite(path, "", appends) }

// BeforeWrite saves what a rewind needs to undo a write to path, and the text that is to be written,
// by which Recover knows a write that was cut short. Call Sync before the write starts: files are
// written in place, so by then the record must be on disk.
func (s *Session) BeforeWrite(path, text string, appending bool) error {
	if s.file == nil {
		return nil
	}
	s.watch.Lock()
	defer s.watch.Unlock()
	if err := s.closeSpan(s.watch.running > 0, ""); err != nil {
		return err
	}
	now, err := observe(path)
	if errors.Is(err, fs.ErrPermission) {
		return nil // the write will be refused too
	} else if err != nil {
		return err
	}
	state := stateOf(now)
	state.Append = appending && !state.Absent
	for dir := filepath.Dir(path); state.Absent && isMissing(dir); dir = filepath.Dir(dir) {
		state.NewFolder = dir
	}
	return s.chunks.Use(cmp.Or(s.watch.ctx, context.Background()), func() (err error) {
		if state.Next, _, err = s.chunks.Put(strings.NewReader(text), flate.BestSpeed); err == nil && now.hashed() && !appending {
			err = withFile(path, os.O_RDONLY, func(file *os.File) (err error) {
				state.Hash, state.Size, err = s.chunks.Put(file, flate.BestSpeed)
				return err
			})
		}
		if err != nil {
			return err
		}
		return s.commit(record{Type: "snapshot", File: state})
	})
}

// Written records what crucible left at path, so that a rewind can tell later changes by others.
func (s *Session) Written(path string) error {
	if s.file == nil {
		return nil
	}
	s.watch.Lock()
	defer s.watch.Unlock()
	s.closeSpan(s.watch.running > 0, path) // the write has happened, so it is recorded even if this fails
	now, err := observe(path)
	if err != nil || now.Kind() != tree.File && now.Kind() != tree.Absent {
		return nil // a rewind then keeps what it finds there
	}
	return s.write(record{Type: "written", File: stateOf(now)})
}

// takeOver works out what the last process to hold the session left unfinished. It must run before
// anything is written, as the file's time tells when that process was last alive.
func (s *Session) takeOver(t timeline) error {
	if len(t.turns) == 0 {
		return nil
	}
	commands := map[string]bool{}
	_, err := scan(t.file, t.turns[len(t.turns)-1].offset, func(r record) {
		if delete(commands, r.ID); r.Type == "verdict" && r.Decision.runsCommand() {
			commands[r.ID] = true
		} else if r.Type == "snapshot" && !anyHolds(t.undone, r.offset) {
			s.unfinished = r.File // writes never overlap, so only the last can be
		} else if r.Type == "written" && s.unfinished != nil && s.unfinished.Path == r.File.Path {
			s.unfinished = nil
		}
	}, "verdict", "outcome", "snapshot", "written")
	w := s.watch
	if w.hash, w.told = t.checkpoint.Tree, t.over; t.checkpoint.Open {
		stat, _ := tree.Lstat(s.file.Name())
		if w.opened, w.until = t.checkpoint.Time, time.Unix(0, stat.Changed); len(commands) > 0 {
			w.until = w.until.Add(2 * pulse)
		}
	}
	return err
}

// Recover deals with what a kill left in a session that has just been opened. If a file was being
// written, report says how it is now. One that is half written gets its earlier content back.
func (s *Session) Recover(scope Scope) (report string, err error) {
	s.watch.Lock()
	defer s.watch.Unlock()
	s.watch.scope = scope
	snapshot := s.unfinished
	if s.unfinished = nil; snapshot == nil {
		return "", s.closeSpan(false, "")
	}
	if report, err = s.mend(snapshot.version(), snapshot.Next); err != nil {
		report = fmt.Sprintf("may be half written, and cannot be mended: %v", err)
	}
	return fmt.Sprintf("crucible was ended during a write to %s. The file %s", snapshot.Path, report), s.closeSpan(false, snapshot.Path)
}

func (s *Session) mend(old version, next chunks.Hash) (result string, err error) {
	now, err := observe(old.Name)
	if err != nil {
		return "", err
	}
	undo := FileUndo{Path: old.Name, Removes: old.Kind() == tree.Absent, want: old, now: now, source: sourceOf([]step{{before: old}})}
	var from int64 // an append is compared with the new text alone
	if old.appended {
		from = old.Size
	}
	size, _ := io.Copy(io.Discard, s.chunks.Open(next))
	switch {
	case now.sameContent(old):
		result = "is as it was before"
	case size == 0 || now.Size < from || !s.isMix(old.Name, from, undo.source, next):
		return "has neither the old content nor the new, and may be half written. " +
			"It is left as it is; `crucible rewind` brings the old content back", nil
	case now.Size == from+size && s.isMix(old.Name, from, next, next):
		result = "is whole, and has the new content"
	default:
		if err := s.restore([]*FileUndo{&undo}); err != nil {
			return "", err
		}
		now, result = old, "was half written, and is now back as it was before"
	}
	return result, s.write(record{Type: "written", File: stateOf(now)})
}
