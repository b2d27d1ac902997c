package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"crucible/store/internal/chunks"
	"crucible/store/internal/tree"
)

// A Change is a file or a link that a turn left otherwise than it found it.
type Change struct {
	Path string
	Kind string // created, changed or removed

	session       *Session
	before, after version
	between       chunks.Hash // the first content that was stored, of which an appended file's is the start
}

// Changes lists, by path, what the tools and the commands of a turn changed. Zero is the last turn.
func (s *Session) Changes(turn int) (changes []Change, err error) {
	if err := s.lockAndSettle(); err != nil {
		return nil, err
	}
	t, err := s.timeline()
	if err != nil {
		return nil, err
	}
	_, from, to, err := s.turnOffsets(t, turn)
	if err != nil {
		return nil, err
	}
	var records []record
	if _, err := scan(io.NewSectionReader(t.file, 0, to), from, func(r record) {
		if !anyHolds(t.unsaid, r.offset) {
			records = append(records, r)
		}
	}, "snapshot", "written", "checkpoint"); err != nil {
		return nil, err
	}
	h := s.readHistory(records)
	for _, path := range h.order {
		steps := h.steps[path]
		c := Change{Path: path, Kind: "changed", session: s, before: steps[0].before, after: steps[len(steps)-1].after}
		for _, step := range steps {
			if !step.before.appended {
				c.between = cmp.Or(c.between, step.before.Hash)
			}
		}
		switch {
		case c.after.Node == nil, !c.before.hasContent() && !c.after.hasContent(), c.before.sameContent(c.after) && c.before.sameAccess(c.after):
			continue
		case !c.before.hasContent():
			c.Kind = "created"
		case !c.after.hasContent():
			c.Kind = "removed"
		}
		changes = append(changes, c)
	}
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.Path, b.Path) })
	return changes, h.lost
}

// Contents returns both sides of the change, unless one has more than limit bytes. The content of a
// link is its target. They are equal if only the mode or the owner changed.
func (c Change) Contents(limit int) (before, after []byte, err error) {
	if size := max(c.before.Size, c.after.Size); size > int64(limit) {
		return nil, nil, fmt.Errorf("it has %d bytes, which is too much to show", size)
	}
	err = c.session.use(context.Background(), func() (err error) {
		if before, err = c.content(c.before); err == nil {
			after, err = c.content(c.after)
		}
		return err
	})
	return before, after, err
}

// content also looks at the start of later versions, since an append stores no copy of the file.
func (c Change) content(v version) (data []byte, err error) {
	if v.Kind() == tree.Link {
		return []byte(v.Target), nil
	} else if v.Kind() != tree.File {
		return nil, nil
	}
	for _, source := range []chunks.Hash{v.Hash, c.between, c.after.Hash, {}} {
		if c.session.readVersion(v, source, func(content *io.SectionReader) (err error) {
			data, err = io.ReadAll(content)
			return err
		}) == nil {
			return data, nil
		}
	}
	return nil, errors.New("no copy of its content was kept")
}
