package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"crucible/store/internal/chunks"
	"crucible/store/internal/tree"
)

// A step is one change of a path by crucible, through a file tool or a command.
type step struct {
	before, after version
	cut           bool // crucible was killed during the write, so after is unknown
	unsure        bool // what it left may be someone else's, or the only copy
	late          bool // it came after crucible was killed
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
			for dir, top := filepath.Dir(r.File.Path), r.File.NewFolder; len(top) > 1 && len(dir) >= len(top); dir = filepath.Dir(dir) {
				var made step
				made.before.Name, made.after.Mode = dir, tree.Folder
				h.add(made)
			}
			h.add(step{before: r.File.version(), after: r.File.version(), cut: true})
		case r.Type == "written" && h.steps[r.File.Path] != nil:
			last := &h.steps[r.File.Path][len(h.steps[r.File.Path])-1]
			last.after, last.cut = r.File.version(), false
		case r.Lost || r.Changes != chunks.Hash{}:
			changes, err := tree.Load(s.chunks, r.Changes)
			for i := 1; err == nil && i < len(changes.Children); i += 2 {
				h.addChange(version{Entry: changes.Children[i-1].Entry}, version{Entry: changes.Children[i].Entry}, opened, r)
			}
			if err != nil {
				h.lost = fmt.Errorf("cannot tell what some commands changed: %w", err)
			}
		}
		if r.Open {
			opened = r.Time
		}
	}
	// A write that was refused changed nothing. If the user then installed it with sudo, that is theirs.
	for path, steps := range h.steps {
		h.steps[path] = slices.DeleteFunc(steps, func(s step) bool {
			return !s.cut && s.after.sameContent(s.before) && s.after.sameAccess(s.before) && s.before.Target == s.after.Target
		})
	}
	h.order = slices.DeleteFunc(h.order, func(path string) bool { return len(h.steps[path]) == 0 })
	return h
}

func (h *history) add(s step) {
	if h.steps[s.before.Name] == nil {
		h.order = append(h.order, s.before.Name)
	}
	h.steps[s.before.Name] = append(h.steps[s.before.Name], s)
}

// addChange takes a change in the span that began at opened, and that the checkpoint end closed.
func (h *history) addChange(before, after version, opened time.Time, end record) {
	// A file that is older than its span was moved here, perhaps from where no checkpoint reaches.
	moved := after.hashed() && after.Hash != before.Hash && after.Modified < opened.Add(-20*time.Millisecond).UnixNano()
	overdue := !end.Until.IsZero()
	s := step{before: before, after: after, unsure: moved || overdue || end.Shared}
	s.late = overdue && after.hasContent() && after.Changed > end.Until.UnixNano()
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

// findTurn returns the timeline, and the number of a turn. Zero is the last. No turn may be running.
func (s *Session) findTurn(turn int) (t timeline, number int, err error) {
	if err = s.settle(); err == nil {
		t, err = s.timeline()
	}
	switch number = cmp.Or(turn, len(t.turns)); {
	case err != nil:
	case len(t.turns) == 0:
		err = fmt.Errorf("session %s has no turn yet", s.ID)
	case number < 1 || number > len(t.turns):
		err = fmt.Errorf("there is no turn %d: session %s has %d", number, s.ID, len(t.turns))
	}
	return t, number, err
}

// sourceOf returns the first content that the steps of a path stored. What was there before an
// earlier append is the start of it.
func sourceOf(steps []step) chunks.Hash {
	if i := slices.IndexFunc(steps, func(s step) bool { return !s.before.appended }); i >= 0 {
		return steps[i].before.Hash
	}
	return chunks.Hash{}
}

// A Change is a file or a link that a turn left otherwise than it found it.
type Change struct {
	Path string
	Kind string // created, changed or removed

	session       *Session
	before, after version
	source        chunks.Hash
}

// Changes lists, by path, what the tools and the commands of a turn changed. Zero is the last turn.
func (s *Session) Changes(turn int) (changes []Change, err error) {
	t, turn, err := s.findTurn(turn)
	if err != nil {
		return nil, err
	}
	var records []record
	_, err = t.said(t.turns[turn-1].offset, func(r record) {
		if turn == len(t.turns) || r.offset < t.turns[turn].offset {
			records = append(records, r)
		}
	}, "snapshot", "written", "checkpoint")
	h := s.readHistory(records)
	for _, path := range slices.Sorted(slices.Values(h.order)) {
		steps := h.steps[path]
		c := Change{path, "changed", s, steps[0].before, steps[len(steps)-1].after, sourceOf(steps)}
		switch {
		case !c.before.hasContent() && !c.after.hasContent(), c.before.sameContent(c.after) && c.before.sameAccess(c.after):
			continue
		case !c.before.hasContent():
			c.Kind = "created"
		case !c.after.hasContent():
			c.Kind = "removed"
		}
		changes = append(changes, c)
	}
	return changes, cmp.Or(err, h.lost)
}

// Contents returns both sides of the change, unless one has more than limit bytes. The content of a
// link is its target. They are equal if only the mode or the owner changed.
func (c Change) Contents(limit int) (before, after []byte, err error) {
	if size := max(c.before.Size, c.after.Size); size > int64(limit) {
		return nil, nil, fmt.Errorf("it has %d bytes, which is too much to show", size)
	}
	if before, err = c.content(c.before); err == nil {
		after, err = c.content(c.after)
	}
	return before, after, err
}

// content also looks at the start of later versions, since no copy is stored of what an append or a hook left.
func (c Change) content(v version) ([]byte, error) {
	if v.Kind() != tree.File {
		return []byte(v.Target), nil
	}
	for _, source := range []chunks.Hash{v.Hash, c.source, c.after.Hash} {
		if c.session.startsWith(source, v) {
			return io.ReadAll(io.LimitReader(c.session.chunks.Open(source), v.Size))
		}
	}
	if !c.session.startsWith(chunks.Hash{}, v) {
		return nil, errors.New("no copy of its content was kept")
	}
	data, _, err := ReadHead(v.Name, int(v.Size))
	return data, err
}

// A Rewind is a plan to go back to just before a turn. Making it changes no file.
type Rewind struct {
	Turn      int
	Files     []FileUndo
	Commands  []string // those that may have had effects which cannot be undone
	Left      []string // the paths that changed meanwhile, and that stay as they are
	Uncovered []string // some of the paths that no checkpoint looked into
	session   *Session
	lost      error
}

// A FileUndo returns one file, link or folder to its earlier state.
type FileUndo struct {
	Path    string
	Removes bool // crucible created it
	Changed bool // someone else has changed it since crucible first did
	// Displaced is where Restore kept content that was, or may have been, someone else's.
	Displaced string

	want, now version
	source    chunks.Hash // a stored content that starts with the one wanted; zero if the file itself does
	unsure    bool
}

// PlanRewind works out a rewind to a turn, counted from 1. Zero is the last turn.
func (s *Session) PlanRewind(turn int) (*Rewind, error) {
	t, turn, err := s.findTurn(turn)
	if err != nil {
		return nil, err
	}
	plan, unwatched := &Rewind{Turn: turn, session: s}, false
	var records, commands []record
	_, err = scan(t.file, t.turns[turn-1].offset, func(r record) {
		switch {
		case r.Type == "verdict" && r.Decision.runsCommand():
			commands = append(commands, r)
		case r.Outcome == "vetoed":
			commands = slices.DeleteFunc(commands, func(command record) bool { return command.ID == r.ID })
		case r.ID == "" && !anyHolds(t.undone, r.offset):
			records = append(records, r)
		}
		plan.Uncovered, unwatched = append(plan.Uncovered, r.Uncovered...), unwatched || r.Running
	}, "verdict", "outcome", "snapshot", "written", "checkpoint")
	h := s.readHistory(records)
	slices.Sort(plan.Uncovered)
	plan.Left, plan.Uncovered, plan.lost = slices.Sorted(maps.Keys(h.gaps)), slices.Compact(plan.Uncovered), h.lost
	// A command under work writes only where checkpoints look, unless they missed something there.
	missed, usesGit := unwatched || len(plan.Uncovered) > 0 || len(h.gaps) > 0 || h.repoChanged, regexp.MustCompile(`\bgit\b`)
	// A command that no checkpoint saw may have changed modes, and so may a rewind that was cut short.
	accessKnown := !t.restoring
	for _, r := range commands {
		accessKnown = accessKnown && r.Watched
		if r.Decision.Confined != "work" || !r.Watched || missed || usesGit.MatchString(r.Decision.Target) {
			plan.Commands = append(plan.Commands, Abridge(r.Decision.Target, 200))
		}
	}
	wanted := map[chunks.Hash]bool{}
	for _, path := range h.order {
		wanted[h.steps[path][0].before.Hash] = true
	}
	for _, path := range h.order {
		if undo, needed := s.planUndo(h.steps[path], accessKnown, t.restoring); needed {
			undo.unsure = undo.unsure && !wanted[undo.now.Hash] // it was only moved, and comes back elsewhere
			plan.Files = append(plan.Files, undo)
		}
	}
	return plan, err
}

// planUndo takes the steps of one path. With resumed, an earlier rewind was cut short.
func (s *Session) planUndo(steps []step, accessKnown, resumed bool) (undo FileUndo, needed bool) {
	want, left := steps[0].before, steps[len(steps)-1].after
	now, err := observe(want.Name, want, left)
	undo = FileUndo{Path: want.Name, Removes: want.Kind() == tree.Absent, Changed: err != nil, want: want, now: now, source: sourceOf(steps)}
	for i, step := range steps {
		next := now
		if i+1 < len(steps) {
			next = steps[i+1].before
		}
		undo.unsure = undo.unsure || step.unsure || step.cut && now.Size <= hashWindow
		if step.cut || !step.after.hasContent() && !next.hasContent() {
			continue
		}
		differs := !step.after.sameContent(next) || accessKnown && !step.after.sameAccess(next)
		if differs && resumed && i == len(steps)-1 { // unless it is that rewind's own work
			differs = now.Kind() != tree.Absent && !s.isMix(now.Name, 0, undo.source, left.Hash)
		}
		undo.Changed = undo.Changed || differs || step.late
	}
	switch {
	case err != nil, now.sameContent(want) && want.Kind() == tree.File && want.Target != "" && !now.isLinkedTo(want.Target):
		return undo, true
	case now.sameContent(want): // only the mode or the owner can differ, and a person's choice of them stays
		undo.Changed, undo.unsure = false, false
		return undo, !now.sameAccess(want) && (!accessKnown || now.sameAccess(left))
	case !want.hasContent() && !left.hasContent() && !now.hasContent(): // a folder that a person made or removed
		return undo, now.Kind() == left.Kind() || resumed
	}
	return undo, true
}
