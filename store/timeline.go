package store

import (
	"io"
	"slices"
)

// A timeline says which parts of a session file are still in force. It holds no text, and only
// two offsets a turn, so that memory follows the live conversation and not the file.
type timeline struct {
	file      io.ReaderAt
	turns     []turn
	compacted int64  // the offset of the compaction that the history starts from, or 0
	unsaid    []span // the parts whose messages a rewind took back
	undone    []span // the parts whose writes a rewind took back
	damaged   int
	version   int // of the format; 0 if the file lacks its first record

	tree       string // of the last checkpoint
	open, over bool   // that one is open; any was over a limit
	restoring  bool   // a rewind of files has begun, and has not ended
}

// A turn is the offset of its record, and timeline.compacted as it was then.
type turn struct{ offset, compacted int64 }

// A span is a part of a file.
type span struct{ from, to int64 }

func anyHolds(spans []span, offset int64) bool {
	return slices.ContainsFunc(spans, func(s span) bool { return s.from <= offset && offset < s.to })
}

func readTimeline(file io.ReaderAt) (t timeline, err error) {
	t.file = file
	t.damaged, err = scan(file, 0, t.apply, "session", "turn", "compaction", "rewind", "restoring", "checkpoint")
	return t, err
}

func (t *timeline) apply(r record) {
	switch {
	case r.Type == "session":
		t.version = r.Version
	case r.Type == "checkpoint":
		t.tree, t.open, t.over = r.Tree, r.Open, t.over || r.Over
	case r.Type == "restoring":
		t.restoring = true
	case r.Type == "turn":
		t.turns, t.restoring = append(t.turns, turn{r.offset, t.compacted}), false
	case r.Type == "compaction":
		t.compacted = r.offset
	case r.Type == "rewind" && r.Turn >= 1 && r.Turn <= len(t.turns):
		to := t.turns[r.Turn-1]
		if r.Files {
			t.undone, t.restoring = append(t.undone, span{to.offset, r.offset}), false
		}
		if r.Conversation {
			t.unsaid = append(t.unsaid, span{to.offset, r.offset})
			t.turns, t.compacted = t.turns[:r.Turn-1], to.compacted
		}
	}
}

// said visits the records of these types, from an offset on, that still belong to the conversation.
func (t *timeline) said(from int64, visit func(record), types ...string) (damaged int, err error) {
	return scan(t.file, from, func(r record) {
		if !anyHolds(t.unsaid, r.offset) {
			visit(r)
		}
	}, types...)
}

func (t *timeline) conversation() (c Conversation, err error) {
	c.Damaged, err = t.said(t.compacted, func(r record) {
		switch {
		case r.Type == "compaction":
			c.Messages = r.Messages
		case r.Type == "message":
			c.Messages, c.Unmeasured = append(c.Messages, *r.Message), c.Unmeasured+1
		case r.Main:
			c.Measured, c.Unmeasured = r.Usage.Input, 0
		}
	}, "compaction", "message", "usage")
	c.Damaged = max(c.Damaged, t.damaged)
	return c, err
}
