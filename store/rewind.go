package store

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"crucible/perm"
)

// A Rewind is a plan to go back to just before a turn. Making it changes nothing.
type Rewind struct {
	Turn     int
	Files    []FileUndo
	Commands []string // what the shell ran since, which cannot be undone
	session  *Session
}

// A FileUndo returns one file to its earlier state.
type FileUndo struct {
	Path    string
	Removes bool // crucible created the file
	Changed bool // someone else has changed it since crucible first did
	// Displaced is where Restore kept the content that someone else had left.
	Displaced string

	want fileState
	blob string // its first want.Size bytes are the content; empty if the file's own are
}

// PlanRewind works out a rewind to a turn, counted from 1. Zero is the last turn.
func (s *Session) PlanRewind(turn int) (*Rewind, error) {
	t, err := s.timeline()
	if err != nil {
		return nil, err
	}
	if turn == 0 {
		turn = len(t.turns)
	}
	if turn < 1 || turn > len(t.turns) {
		return nil, fmt.Errorf("there is no turn %d to go back to: session %s has %d", max(turn, 1), s.ID, len(t.turns))
	}
	plan := &Rewind{Turn: turn, session: s}
	var paths []string
	writes := map[string][]effect{}
	for _, e := range t.since(t.turns[turn-1]) {
		if e.before == nil {
			plan.Commands = append(plan.Commands, e.command)
			continue
		}
		if writes[e.before.Path] == nil {
			paths = append(paths, e.before.Path)
		}
		writes[e.before.Path] = append(writes[e.before.Path], e)
	}
	for _, path := range paths {
		if undo, needed := planUndo(writes[path]); needed {
			plan.Files = append(plan.Files, undo)
		}
	}
	return plan, nil
}

// planUndo takes the writes to one file, in order.
func planUndo(writes []effect) (undo FileUndo, needed bool) {
	want := *writes[0].before
	undo = FileUndo{Path: want.Path, Removes: want.Absent, want: want}
	now, err := observe(want.Path)
	if err == nil && now.sameContent(want) {
		return undo, now.Mode != want.Mode
	}
	undo.Changed = err != nil
	for i, write := range writes {
		if undo.blob == "" && !write.before.Append {
			undo.blob = write.before.Hash
		}
		next := now
		if i+1 < len(writes) {
			next = *writes[i+1].before
		}
		undo.Changed = undo.Changed || write.after != nil && !write.after.sameContent(next)
	}
	return undo, true
}

// Restore puts the files back, as many as it can. It can be repeated after a failure.
func (r *Rewind) Restore() error {
	var failures []error
	for i := range slices.Backward(r.Files) {
		if err := r.Files[i].restore(r.session.project); err != nil {
			failures = append(failures, fmt.Errorf("cannot restore %s: %w", r.Files[i].Path, err))
		}
	}
	return errors.Join(failures...)
}

// Record notes in the session what was rewound, and returns the history as it now stands.
func (r *Rewind) Record(files, conversation bool) (Conversation, error) {
	s := r.session
	if err := s.write(record{Type: "rewind", Turn: r.Turn, Files: files, Conversation: conversation}); err != nil {
		return Conversation{}, err
	}
	t, err := s.timeline()
	if err != nil {
		return Conversation{}, err
	}
	s.mu.Lock()
	s.turns = len(t.turns)
	s.mu.Unlock()
	return t.conversation(s.file)
}

func (u *FileUndo) restore(p Project) error {
	dir := filepath.Dir(u.Path)
	if resolved, err := (perm.Roots{}).Resolve(dir); err != nil || resolved != dir {
		return errors.New("its folder has become a link")
	}
	info, err := os.Lstat(u.Path)
	regular := err == nil && info.Mode().IsRegular()
	if u.Changed && regular {
		hash, err := p.keepBlob(u.Path)
		if err != nil {
			return fmt.Errorf("its present content could not be kept first: %w", err)
		}
		u.Displaced = p.blobPath(hash)
	}
	if !u.Removes && u.blob == "" && (!regular || info.Size() < u.want.Size) {
		return errors.New("crucible only appended to it, and its earlier content is gone")
	}
	if err == nil && (u.Removes || !regular) {
		if err := os.Remove(u.Path); err != nil {
			return err
		}
	}
	if !u.Removes {
		return u.writeBack(p)
	}
	for perm.Within(u.want.NewFolder, dir) && syscall.Rmdir(dir) == nil {
		dir = filepath.Dir(dir)
	}
	return nil
}

// writeBack works in place, so that links, the owner and bind mounts stay.
func (u *FileUndo) writeBack(p Project) error {
	var content io.Reader = io.MultiReader()
	if u.blob != "" {
		saved, err := observe(p.blobPath(u.blob))
		if err != nil || saved.Hash != u.blob || saved.Size < u.want.Size {
			return fmt.Errorf("its snapshot %s is missing or damaged", p.blobPath(u.blob))
		}
		blob, err := os.Open(saved.Path)
		if err != nil {
			return err
		}
		defer blob.Close()
		content = io.LimitReader(blob, u.want.Size)
	}
	if err := os.MkdirAll(filepath.Dir(u.Path), 0o755); err != nil {
		return err
	}
	syscall.Chmod(u.Path, u.want.Mode|0o200)
	file, err := OpenRegular(u.Path, os.O_WRONLY|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	// The mode comes last, as a write clears the set-id bits. Only the owner can set it.
	defer syscall.Chmod(u.Path, u.want.Mode)
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	return errors.Join(file.Truncate(u.want.Size), file.Sync())
}
