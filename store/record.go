package store

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"crucible/llm"
	"crucible/store/internal/chunks"
)

const (
	formatVersion = 2
	// maxRecord is far above the largest prompt or window. A longer line counts as damage.
	maxRecord = 64 << 20
)

// ErrNewerFormat means that a later release wrote the session.
var ErrNewerFormat = errors.New("a newer crucible wrote this session; upgrade to open it")

// A record is one line of a session file. Type says which of the other fields it has.
type record struct {
	Type string    `json:"type"`
	Time time.Time `json:"time,omitzero"`

	Version int    `json:"version,omitempty"` // session
	Project string `json:"project,omitempty"` // session
	From    string `json:"from,omitempty"`    // session: the one that the earlier records were copied from

	Turn   int    `json:"turn,omitempty"`   // turn, rewind
	Prompt string `json:"prompt,omitempty"` // turn

	Message  *llm.Message  `json:"message,omitempty"`  // message
	Messages []llm.Message `json:"messages,omitempty"` // compaction: the whole new history

	Model string    `json:"model,omitempty"` // usage
	Usage llm.Usage `json:"usage,omitzero"`  // usage
	Main  bool      `json:"main,omitempty"`  // usage: the prompt was this conversation, as it stands

	Decision *Decision `json:"call,omitempty"`    // verdict
	ID       string    `json:"id,omitempty"`      // verdict, outcome
	Outcome  string    `json:"outcome,omitempty"` // outcome
	Partial  bool      `json:"partial,omitempty"` // outcome
	Watched  bool      `json:"watched,omitempty"` // verdict: checkpoints surround the command

	File *fileState `json:"file,omitempty"` // snapshot, written
	Seen *Seen      `json:"seen,omitempty"` // seen

	// These are a checkpoint's.
	Tree      chunks.Hash `json:"tree,omitzero"`
	Changes   chunks.Hash `json:"changes,omitzero"`    // since the checkpoint before, if that was open
	Lost      bool        `json:"lost,omitempty"`      // they are unknown, as its tree is gone
	Shared    bool        `json:"shared,omitempty"`    // another run may have made some of them
	Open      bool        `json:"open,omitempty"`      // commands run from here on
	Running   bool        `json:"running,omitempty"`   // one goes on unwatched
	Until     time.Time   `json:"until,omitzero"`      // it should have been taken then
	Uncovered []string    `json:"uncovered,omitempty"` // some of the paths that it did not look into
	Over      bool        `json:"over,omitempty"`      // a limit is the reason for one

	Files        bool `json:"files,omitempty"`        // rewind
	Conversation bool `json:"conversation,omitempty"` // rewind

	offset int64 // where scan found it
}

// sound reports whether a record has what its type cannot do without.
func (r record) sound() bool {
	switch r.Type {
	case "message":
		return r.Message != nil && (r.Message.Role == llm.User || r.Message.Role == llm.Assistant || r.Message.Role == llm.ToolResult)
	case "compaction":
		return len(r.Messages) > 0
	case "verdict":
		return r.Decision != nil
	case "snapshot", "written":
		return r.File != nil && filepath.IsAbs(r.File.Path)
	case "seen":
		return r.Seen != nil
	}
	return r.Type != ""
}

// marshal returns one line of JSON. It is for types that cannot fail to encode.
func marshal(value any) []byte {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return line.Bytes()
}

// scan visits the records of these types from an offset on, and counts the damaged lines that it meets.
func scan(file io.ReaderAt, from int64, visit func(record), types ...string) (damaged int, err error) {
	reader := bufio.NewReaderSize(io.NewSectionReader(file, from, 1<<62), 64<<10)
	var line []byte
	for end, length := from, int64(0); err == nil; {
		first := end == 0
		line, length, err = readLine(reader, line[:0])
		end += length
		if int64(len(line)) < length { // too long, or behind a run of NULs
			damaged++
		}
		// Its two ends can tell that a line is of another type, which spares decoding most of a file.
		rest, typed := bytes.CutPrefix(line, []byte(`{"type":"`))
		name, _, _ := bytes.Cut(rest, []byte(`"`))
		other := !first && typed && bytes.HasSuffix(line, []byte("}\n")) && !slices.Contains(types, string(name))
		if other || len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		r := record{offset: end - int64(len(line))}
		failure := json.Unmarshal(line, &r)
		switch {
		case r.Version > formatVersion && (first || r.Type == "session"):
			return damaged, fmt.Errorf("%w (its format is %d, and this one reads %d)", ErrNewerFormat, r.Version, formatVersion)
		case failure != nil || !r.sound():
			damaged++
		case slices.Contains(types, r.Type):
			visit(r)
		}
	}
	if err == io.EOF {
		err = nil
	}
	return damaged, err
}

// readLine returns what follows the last NUL of the next line, and the length of the whole line.
// A crash can leave NULs in place of data that never reached the disk.
func readLine(reader *bufio.Reader, line []byte) (_ []byte, length int64, err error) {
	for {
		part, err := reader.ReadSlice('\n')
		length += int64(len(part))
		if len(line) > maxRecord {
			line = line[:0]
		}
		if bytes.IndexByte(part, 0) >= 0 {
			line, part = line[:0], part[bytes.LastIndexByte(part, 0)+1:]
		}
		line = append(line, part...)
		if err != bufio.ErrBufferFull {
			return line, length, err
		}
	}
}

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

	checkpoint record // the last one
	over       bool   // any was over a limit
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
		t.checkpoint, t.over = r, t.over || r.Over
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
