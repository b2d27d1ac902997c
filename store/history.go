package store

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"crucible/perm"
	"crucible/store/internal/chunks"
	"crucible/store/internal/tree"
)

// A step is one change of a path by crucible, through a file tool or a command.
type step struct {
	before, after version // after has no Node if crucible was killed during the write
	unsure        bool    // what it left may be someone else's, or the only copy
	late          bool    // it came after crucible was killed
}

// A history is what some turns did to files.
type history struct {
	steps       map[string][]step
	order       []string        // the paths, by their first step
	gaps        map[string]bool // the paths that changed in a way that cannot be undone
	lost        error           // the record of some commands cannot be read
	repoChanged bool            // something changed in .git
}

// readHistory takes snapshot, written and checkpoint records, in order.
func (s *Session) readHistory(records []record) *history {
	h := &history{steps: map[string][]step{}, gaps: map[string]bool{}}
	var opened time.Time
	for _, r := range records {
		switch {
		case r.Type == "snapshot":
			h.addSnapshot(r.File)
		case r.Type == "written" && h.steps[r.File.Path] != nil:
			steps := h.steps[r.File.Path]
			steps[len(steps)-1].after = r.File.version()
		case r.Changes != "":
			var changes *tree.Node
			if err := s.use(context.Background(), func() (err error) {
				changes, err = tree.Load(&s.kept.chunks, chunks.ParseHash(r.Changes))
				return err
			}); err != nil {
				h.lost = fmt.Errorf("cannot tell what some commands changed: %w", err)
				continue
			}
			for i := 1; i < len(changes.Children); i += 2 {
				h.addChange(version{Node: changes.Children[i-1]}, version{Node: changes.Children[i]}, opened, r.Until)
			}
		}
		if r.Open {
			opened = r.Time
		}
	}
	// A write that was refused changed nothing. If the user then installed it with sudo, that is theirs.
	for path, steps := range h.steps {
		h.steps[path] = slices.DeleteFunc(steps, func(s step) bool {
			return s.after.Node != nil && s.after.sameContent(s.before) && s.after.sameAccess(s.before) && s.before.Target == s.after.Target
		})
	}
	h.order = slices.DeleteFunc(h.order, func(path string) bool { return len(h.steps[path]) == 0 })
	return h
}

func (h *history) add(s step) {
	path := s.before.Name
	if h.steps[path] == nil {
		h.order = append(h.order, path)
	}
	h.steps[path] = append(h.steps[path], s)
}

func (h *history) addSnapshot(file *fileState) {
	for dir := filepath.Dir(file.Path); file.NewFolder != "" && dir != "/" && perm.Within(file.NewFolder, dir); dir = filepath.Dir(dir) {
		h.add(step{before: version{Node: &tree.Node{Name: dir}}, after: version{Node: &tree.Node{Name: dir, Stat: tree.Stat{Mode: tree.Folder}}}})
	}
	h.add(step{before: file.version()})
}

// addChange takes a change in the span that began at opened. If until is set, the span was closed
// only later than that.
func (h *history) addChange(before, after version, opened, until time.Time) {
	s := step{before: before, after: after}
	if !until.IsZero() {
		s.unsure, s.late = true, after.hasContent() && after.Changed > until.UnixNano()
	}
	// A file that is older than its span was moved here, perhaps from where no checkpoint reaches.
	s.unsure = s.unsure || after.hashed() && after.Hash != before.Hash && after.Modified < opened.Add(-20*time.Millisecond).UnixNano()
	switch {
	case before.Skipped == tree.Special && after.Skipped == tree.Special:
		h.repoChanged = h.repoChanged || after.Kind() == tree.Folder
	case before.Skipped != tree.Covered, after.Skipped != tree.Covered && after.Kind() != before.Kind(), s.late && before.Kind() == tree.Absent:
		h.gaps[before.Name] = true
	case after.Skipped != tree.Covered && after.Kind() == tree.Folder:
		h.gaps[before.Name] = true
		h.add(s) // for its mode
	default:
		h.add(s)
	}
}

// turnOffsets returns a turn's number, where it starts and where the next one does. Zero is the last turn.
func (s *Session) turnOffsets(t timeline, turn int) (number int, from, to int64, err error) {
	if len(t.turns) == 0 {
		return 0, 0, 0, fmt.Errorf("session %s has no turn yet", s.ID)
	}
	if turn == 0 {
		turn = len(t.turns)
	}
	if turn < 1 || turn > len(t.turns) {
		return 0, 0, 0, fmt.Errorf("there is no turn %d: session %s has %d", turn, s.ID, len(t.turns))
	}
	if to = 1 << 62; turn < len(t.turns) {
		to = t.turns[turn].offset
	}
	return turn, t.turns[turn-1].offset, to, nil
}
