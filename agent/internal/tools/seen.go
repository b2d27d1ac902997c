package tools

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"sync"

	"crucible/agent/internal/call"
)

// Files remembers which files one model has seen, so that it overwrites nothing that it does not
// know. It is safe for concurrent use.
type Files struct {
	mu      sync.Mutex // guards the fields below
	images  Images
	seen    map[string]Seen
	parts   map[string]map[int]bool // the lines read of a file that is not yet seen whole
	changed map[string]Seen
}

// Seen says which content of a file the model last read or wrote.
type Seen struct {
	Hash  string
	Whole bool // it has seen all of it
}

// NewFiles returns the state of a model that has seen nothing.
func NewFiles() *Files {
	return &Files{seen: map[string]Seen{}, parts: map[string]map[int]bool{}, changed: map[string]Seen{}}
}

// Tools returns read_file, ls, glob, grep, write_file and edit_file.
func (f *Files) Tools() []Tool {
	return []Tool{f.readFile(), ls(), glob(), grep(), f.writeFile(), f.editFile()}
}

// Restore replaces what is remembered by what a session has recorded.
func (f *Files) Restore(seen map[string]Seen) {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.parts, func(path string, _ map[int]bool) bool { return f.seen[path] != seen[path] })
	f.seen = seen
}

// Changed returns what has been seen since it was last called, for the session to record.
func (f *Files) Changed() map[string]Seen {
	f.mu.Lock()
	defer f.mu.Unlock()
	changed := f.changed
	f.changed = map[string]Seen{}
	return changed
}

func (f *Files) recall(path string) Seen {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.seen[path]
}

// sawLines notes a read of a file with so many lines. Several reads can add up to the whole.
func (f *Files) sawLines(path, hash string, lines int, read map[int]bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	before := f.seen[path]
	if before.Hash == hash {
		maps.Copy(read, f.parts[path])
	}
	now := Seen{hash, len(read) == lines || before == Seen{hash, true}}
	if f.set(path, now); !now.Whole {
		f.parts[path] = read
	}
}

// wrote notes a write. The model knows an edited file only as well as it knew the old content.
func (f *Files) wrote(op call.Op, old call.Content, text string) {
	now := f.recall(old.Path)
	switch {
	case !old.Exists || op == call.Write:
		now = Seen{hashOf(text), true}
	case now.Hash == "" || !old.Whole || now.Hash != hashOf(old.Text):
		return
	case op == call.Append:
		now.Hash = hashOf(old.Text, text)
	default:
		now.Hash = hashOf(text)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.set(old.Path, now)
}

// set needs f.mu.
func (f *Files) set(path string, now Seen) {
	delete(f.parts, path)
	if f.seen[path] != now {
		f.seen[path], f.changed[path] = now, now
	}
}

// checkKnown refuses to replace content that the model has not seen, unless it says that it means to.
func (f *Files) checkKnown(old call.Content, replaceUnread bool) error {
	const wayOn = ", or change a part with edit_file. To discard what you have not seen, set replace_unread"
	switch seen := f.recall(old.Path); {
	case old.Whole && old.Text == "":
	case seen.Hash != "" && old.Whole && seen.Hash != hashOf(old.Text):
		return advise(errors.New("it has changed"), " since you read it. Read it again first, so that the change is not lost")
	case seen.Whole || replaceUnread:
	case seen.Hash != "":
		return advise(errors.New("only a part of it has been read"), ". Read the rest first"+wayOn)
	default:
		return advise(errors.New("it exists, and has not been read"), ". Read it first with read_file"+wayOn)
	}
	return nil
}

func hashOf(texts ...string) string {
	sum, buffer := sha256.New(), make([]byte, 32<<10) // a copy of a whole text could be 32 MB
	for _, text := range texts {
		for text != "" {
			n := copy(buffer, text)
			sum.Write(buffer[:n])
			text = text[n:]
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}
