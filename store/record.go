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

	File *fileState `json:"file,omitempty"` // snapshot, written

	Seen *Seen `json:"seen,omitempty"` // seen

	// These are a checkpoint's.
	Tree      string    `json:"tree,omitempty"`
	Changes   string    `json:"changes,omitempty"`   // since the checkpoint before, if that was open
	Open      bool      `json:"open,omitempty"`      // commands run from here on
	Running   bool      `json:"running,omitempty"`   // one goes on unwatched
	Until     time.Time `json:"until,omitzero"`      // it should have been taken then
	Uncovered []string  `json:"uncovered,omitempty"` // some of the paths that it did not look into
	Over      bool      `json:"over,omitempty"`      // a limit is the reason for one

	Files        bool `json:"files,omitempty"`        // rewind
	Conversation bool `json:"conversation,omitempty"` // rewind

	offset int64 // where scan found it
}

// sound reports whether a record has what its type cannot do without.
func (r record) sound() bool {
	hasRole := func(m llm.Message) bool {
		return m.Role == llm.User || m.Role == llm.Assistant || m.Role == llm.ToolResult
	}
	switch r.Type {
	case "message":
		return r.Message != nil && hasRole(*r.Message)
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
	for end := from; err == nil; {
		first := end == 0
		var length int64
		line, length, err = readLine(reader, line[:0])
		end += length
		if int64(len(line)) < length { // too long, or behind a run of NULs
			damaged++
		}
		if len(bytes.TrimSpace(line)) == 0 || !first && isOtherThan(types, line) {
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

// isOtherThan tells from its two ends that a line is a record of none of these types, which
// spares decoding most of a file.
func isOtherThan(types []string, line []byte) bool {
	rest, typed := bytes.CutPrefix(line, []byte(`{"type":"`))
	name, _, _ := bytes.Cut(rest, []byte(`"`))
	return typed && bytes.HasSuffix(line, []byte("}\n")) && !slices.Contains(types, string(name))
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
