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
		if accessKnown = accessKnown && r.Watched; r.Decision.Confined != "work" || !r.Watched || missed || usesGit.MatchString(r.Decision.Target) {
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
			s.chunks.Use(context.Background(), func() error {
				differs = now.Kind() != tree.Absent && !s.isMix(now.Name, 0, undo.source, left.Hash)
				return nil
			})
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

func (v version) isLinkedTo(path string) bool {
	other, _ := tree.Lstat(path)
	return other.Inode == v.Inode
}

// Record notes in the session what was rewound, and returns the history as it now stands.
func (r *Rewind) Record(files, conversation bool) (Conversation, error) {
	if err := r.session.write(record{Type: "rewind", Turn: r.Turn, Files: files, Conversation: conversation}); err != nil {
		return Conversation{}, err
	}
	_, past, err := r.session.load()
	return past, err
}
