package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"crucible/store/internal/chunks"
	"crucible/store/internal/tree"
)

// takeOver works out what the last process to hold the session left unfinished. It must run before
// anything is written, as the file's time tells when that process was last alive.
func (s *Session) takeOver(t timeline) error {
	k := s.kept
	k.hash, k.open, k.told = chunks.ParseHash(t.tree), t.open, t.over
	if len(t.turns) == 0 {
		return nil
	}
	var commands []string
	_, err := scan(t.file, t.turns[len(t.turns)-1].offset, func(r record) {
		switch {
		case r.Type == "verdict" && r.Decision.Tool == "bash" && r.Decision.Verdict == "allow":
			commands = append(commands, r.ID)
		case r.Type == "outcome":
			commands = slices.DeleteFunc(commands, func(id string) bool { return id == r.ID })
		case r.File != nil:
			k.unfinished = slices.DeleteFunc(k.unfinished, func(f *fileState) bool { return f.Path == r.File.Path })
			if r.Type == "snapshot" && !anyHolds(t.undone, r.offset) {
				k.unfinished = append(k.unfinished, r.File)
			}
		}
	}, "verdict", "outcome", "snapshot", "written")
	if stat, _ := tree.Lstat(unix.AT_FDCWD, s.file.Name()); k.open {
		if k.until = time.Unix(0, stat.Changed); len(commands) > 0 {
			k.until = k.until.Add(2 * pulse)
		}
	}
	return err
}

// Recover deals with what a kill left in a session that has just been opened, and returns a sentence
// for each file that was being written. One that is half written gets its earlier content back.
func (s *Session) Recover(scope Scope) (reports []string, err error) {
	if s.file == nil {
		return nil, nil
	}
	k := s.kept
	k.mu.Lock()
	defer k.mu.Unlock()
	k.scope = scope
	var written string
	for _, snapshot := range k.unfinished {
		var result string
		written = snapshot.Path
		failure := s.use(context.Background(), func() (err error) {
			result, err = s.mend(snapshot)
			return err
		})
		if failure != nil {
			result = fmt.Sprintf("may be half written, and cannot be mended: %v", failure)
		}
		reports = append(reports, fmt.Sprintf("crucible was ended during a write to %s. The file %s", snapshot.Path, result))
	}
	k.unfinished = nil
	return reports, s.settle(context.Background(), written)
}

func (s *Session) mend(snapshot *fileState) (result string, err error) {
	old, next := snapshot.version(), chunks.ParseHash(snapshot.Next)
	now, err := observe(snapshot.Path)
	if err != nil {
		return "", err
	}
	// An append or a creation is compared with the new text alone.
	from, base := int64(0), old.Hash
	if old.appended || old.Kind() == tree.Absent {
		from, base = old.Size, next
	}
	text, _ := s.kept.chunks.Open(next)
	mixed := text != nil && now.Size >= from && s.isMix(now, from, base, next)
	switch {
	case now.sameContent(old):
		result = "is as it was before"
	case mixed && now.Size == from+text.Size() && s.isMix(now, from, next, next):
		result = "is whole, and has the new content"
	case !mixed:
		return "has neither the old content nor the new, and may be half written. It is left as it is; `crucible rewind` brings the old content back", nil
	default:
		undo := FileUndo{Path: old.Name, Removes: old.Kind() == tree.Absent, want: old, now: now}
		if !old.appended {
			undo.source = old.Hash
		}
		r := s.newRestorer(1)
		for _, do := range []func(*FileUndo) error{r.checkSource, r.clear, r.putBack, r.setAccess} {
			if err := do(&undo); err != nil {
				return "", err
			}
		}
		if now, err = observe(snapshot.Path); err != nil {
			return "", err
		}
		result = "was half written, and is now back as it was before"
	}
	return result, s.write(record{Type: "written", File: stateOf(now)})
}
