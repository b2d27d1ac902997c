package store

import (
	"cmp"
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
	// Displaced is where Restore kept content that was, or may have been, someone else's.
	Displaced string

	want   fileState
	blob   string // its first want.Size bytes are the content; empty if the file's own are
	unsure bool   // crucible was killed during a write, so nothing tells whose the content is
}

// A write is a file's state on both sides of one. after is nil if crucible was killed meanwhile.
type write struct{ before, after *fileState }

// PlanRewind works out a rewind to a turn, counted from 1. Zero is the last turn.
func (s *Session) PlanRewind(turn int) (*Rewind, error) {
	t, err := s.timeline()
	if err != nil {
		return nil, err
	}
	if len(t.turns) == 0 {
		return nil, fmt.Errorf("session %s has no turn to go back to", s.ID)
	}
	if turn = cmp.Or(turn, len(t.turns)); turn < 1 || turn > len(t.turns) {
		return nil, fmt.Errorf("there is no turn %d to go back to: session %s has %d", turn, s.ID, len(t.turns))
	}
	plan := &Rewind{Turn: turn, session: s}
	var paths, callIDs []string
	writes := map[string][]write{}
	_, err = scan(t.file, t.turns[turn-1].offset, func(r record) {
		switch {
		case r.Type == "verdict" && r.Decision.Tool == "bash" && r.Decision.Verdict == "allow":
			plan.Commands, callIDs = append(plan.Commands, Abridge(r.Decision.Target, 200)), append(callIDs, r.ID)
		case r.Type == "outcome" && r.Outcome == "vetoed":
			if i := slices.Index(callIDs, r.ID); i >= 0 {
				plan.Commands, callIDs = slices.Delete(plan.Commands, i, i+1), slices.Delete(callIDs, i, i+1)
			}
		case anyHolds(t.undone, r.offset):
		case r.Type == "snapshot":
			if writes[r.File.Path] == nil {
				paths = append(paths, r.File.Path)
			}
			writes[r.File.Path] = append(writes[r.File.Path], write{before: r.File})
		case r.Type == "written" && writes[r.File.Path] != nil:
			writes[r.File.Path][len(writes[r.File.Path])-1].after = r.File
		}
	}, "verdict", "outcome", "snapshot", "written")
	for _, path := range paths {
		if undo, needed := planUndo(writes[path]); needed {
			plan.Files = append(plan.Files, undo)
		}
	}
	return plan, err
}

// planUndo takes the writes to one file, in order.
func planUndo(writes []write) (undo FileUndo, needed bool) {
	// A write that was refused changed nothing. If the user then installed it with sudo, that is theirs.
	writes = slices.DeleteFunc(writes, func(w write) bool { return w.after != nil && w.after.sameContent(*w.before) })
	if len(writes) == 0 {
		return undo, false
	}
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
		if write.after == nil {
			undo.unsure = true
		} else if !write.after.sameContent(next) {
			undo.Changed = true
		}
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
	return s.load()
}

func (u *FileUndo) restore(p Project) error {
	dir := filepath.Dir(u.Path)
	if resolved, err := (perm.Roots{}).Resolve(dir); err != nil || resolved != dir {
		return errors.New("its folder has become a link")
	}
	info, err := os.Lstat(u.Path)
	regular := err == nil && info.Mode().IsRegular()
	if !u.Removes {
		if err := u.checkSource(p); err != nil {
			return err
		}
	}
	if regular && (u.Changed || u.unsure && info.Size() <= hashWindow) {
		hash, err := p.keepBlob(u.Path)
		if err != nil {
			return fmt.Errorf("its present content could not be kept first: %w", err)
		}
		u.Displaced = p.blobPath(hash)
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

// checkSource makes sure that the earlier content is where the plan expects it. After an append that
// is the start of the file itself, or of a later snapshot, which someone else may have rewritten.
func (u *FileUndo) checkSource(p Project) error {
	source := u.Path
	if u.blob != "" {
		source = p.blobPath(u.blob)
	}
	hash, err := hashUpTo(source, u.want.Size)
	switch {
	case err == nil && hash == u.want.Hash:
		return nil
	case !u.want.Append:
		return fmt.Errorf("its snapshot %s is missing or damaged", source)
	case u.want.Hash == "" && !u.Changed: // a file that can be appended to, but not read
		return nil
	}
	return errors.New("crucible only appended to it, and what came before has changed since")
}

// writeBack works in place, so that links, the owner and bind mounts stay.
func (u *FileUndo) writeBack(p Project) error {
	var content io.Reader = io.MultiReader()
	if u.blob != "" {
		blob, err := os.Open(p.blobPath(u.blob))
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
	file, err := openRegular(u.Path, os.O_WRONLY|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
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
