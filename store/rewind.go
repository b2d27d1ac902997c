package store

import (
	"context"
	"maps"
	"regexp"
	"slices"

	"crucible/store/internal/chunks"
	"crucible/store/internal/tree"
)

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

// A command is one that was allowed, and that could write.
type command struct {
	id, line string
	confined bool
	turn     *turnCover
}

// A turnCover says how far a turn's checkpoints reach.
type turnCover struct{ taken, partial bool }

// PlanRewind works out a rewind to a turn, counted from 1. Zero is the last turn.
func (s *Session) PlanRewind(turn int) (*Rewind, error) {
	t, turn, err := s.findTurn(turn)
	if err != nil {
		return nil, err
	}
	var records []record
	var commands []command
	cover, uncovered, resumed := new(turnCover), map[string]bool{}, t.restoring
	if _, err = scan(t.file, t.turns[turn-1].offset, func(r record) {
		switch {
		case r.Type == "turn":
			cover = new(turnCover)
		case r.Type == "verdict":
			if d := r.Decision; d.Tool == "bash" && d.Verdict == "allow" && d.Confined != "look" {
				commands = append(commands, command{r.ID, d.Target, d.Confined == "work", cover})
			}
		case r.Type == "outcome":
			if r.Outcome == "vetoed" {
				commands = slices.DeleteFunc(commands, func(c command) bool { return c.id == r.ID })
			}
		default:
			cover.taken = cover.taken || r.Type == "checkpoint"
			cover.partial = cover.partial || r.Running || len(r.Uncovered) > 0
			for _, path := range r.Uncovered {
				uncovered[path] = true
			}
			if !anyHolds(t.undone, r.offset) {
				records = append(records, r)
			}
		}
	}, "turn", "verdict", "outcome", "snapshot", "written", "checkpoint"); err != nil {
		return nil, err
	}
	h := s.readHistory(records)
	plan := &Rewind{Turn: turn, Left: slices.Sorted(maps.Keys(h.gaps)), Uncovered: slices.Sorted(maps.Keys(uncovered)), session: s, lost: h.lost}
	// A command that no checkpoint saw may have changed modes, and so may a rewind that was cut short.
	accessKnown := !resumed
	usesGit := regexp.MustCompile(`\bgit\b`)
	for _, c := range commands {
		accessKnown = accessKnown && c.turn.taken
		if !c.confined || !c.turn.taken || c.turn.partial || len(h.gaps) > 0 || h.repoChanged || usesGit.MatchString(c.line) {
			plan.Commands = append(plan.Commands, Abridge(c.line, 200))
		}
	}
	wanted := map[chunks.Hash]bool{}
	for _, path := range h.order {
		wanted[h.steps[path][0].before.Hash] = true
	}
	for _, path := range h.order {
		if undo, needed := s.planUndo(h.steps[path], accessKnown, resumed); needed {
			undo.unsure = undo.unsure && !wanted[undo.now.Hash] // it was only moved, and comes back elsewhere
			plan.Files = append(plan.Files, undo)
		}
	}
	return plan, nil
}

// planUndo takes the steps of one path. With resumed, an earlier rewind was cut short.
func (s *Session) planUndo(steps []step, accessKnown, resumed bool) (undo FileUndo, needed bool) {
	want, left := steps[0].before, steps[len(steps)-1].after
	if left.Node == nil {
		left = steps[len(steps)-1].before
	}
	now, err := observe(want.Name, want, left)
	undo = FileUndo{Path: want.Name, Removes: want.Kind() == tree.Absent, Changed: err != nil, want: want, now: now, source: sourceOf(steps)}
	for i, step := range steps {
		next := now
		if i+1 < len(steps) {
			next = steps[i+1].before
		}
		undo.unsure = undo.unsure || step.unsure || step.after.Node == nil && now.Size <= hashWindow
		if step.after.Node == nil || !step.after.hasContent() && !next.hasContent() {
			continue
		}
		differs := !step.after.sameContent(next) || accessKnown && !step.after.sameAccess(next)
		if differs && resumed && i == len(steps)-1 {
			differs = !s.isHalfRestored(undo, left)
		}
		undo.Changed = undo.Changed || differs || step.late
	}
	switch {
	case err != nil:
		return undo, true
	case now.sameContent(want) && want.Kind() == tree.File && want.Target != "" && !now.isLinkedTo(want.Target):
		return undo, true
	case now.sameContent(want): // only the mode or the owner can differ, and a person's choice of them stays
		undo.Changed, undo.unsure = false, false
		return undo, !now.sameAccess(want) && (!accessKnown || now.sameAccess(left))
	case !want.hasContent() && !left.hasContent() && !now.hasContent(): // a folder that a person made or removed
		return undo, now.Kind() == left.Kind() || resumed
	}
	return undo, true
}

// isHalfRestored reports whether a rewind that was cut short can have left a path as it is now.
func (s *Session) isHalfRestored(undo FileUndo, left version) (half bool) {
	if undo.now.Kind() != tree.File {
		return undo.now.Kind() == tree.Absent
	}
	s.use(context.Background(), func() error {
		half = s.isMix(undo.now, 0, undo.source, left.Hash)
		return nil
	})
	return half
}

// Record notes in the session what was rewound, and returns the history as it now stands.
func (r *Rewind) Record(files, conversation bool) (Conversation, error) {
	s := r.session
	if err := s.write(record{Type: "rewind", Turn: r.Turn, Files: files, Conversation: conversation}); err != nil {
		return Conversation{}, err
	}
	return s.load(nil)
}
