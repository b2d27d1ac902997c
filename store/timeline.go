package store

import (
	"encoding/json"
	"io"
	"slices"

	"crucible/llm"
)

// A timeline is what a session file amounts to once its compactions and rewinds are applied.
// It holds the places of messages and not their text, so it stays small however long the file is.
type timeline struct {
	talk
	turns   []turn
	effects []effect // those that no rewind has undone
	damaged int
	begun   bool // the file has its first record
}

// A talk is the conversation at one moment.
type talk struct {
	live   []span // what the model is sent
	spoken []span // what the user saw, compacted or not

	measured, unmeasured int // as in Conversation
}

// A turn remembers the conversation as it was just before it.
type turn struct {
	prompt string
	offset int64
	before talk
}

// A Conversation is the history that a model is sent.
type Conversation struct {
	Messages   []llm.Message
	Measured   int // the tokens of the last prompt, as the endpoint counted them; 0 if unknown
	Unmeasured int // how many of the last messages came after that prompt
}

// An effect is a write or a shell command.
type effect struct {
	offset  int64
	command string
	before  *fileState
	after   *fileState // nil if crucible was killed during the write
}

func readTimeline(file io.ReaderAt) (t timeline, err error) {
	t.damaged, err = scan(file, t.apply)
	return t, err
}

func (t *timeline) apply(r record, place span) {
	switch {
	case r.Type == "session":
		t.begun = true
	case r.Type == "turn":
		t.turns = append(t.turns, turn{r.Prompt, place.offset, t.talk})
	case r.Type == "message":
		t.live, t.spoken = append(t.live, place), append(t.spoken, place)
		t.unmeasured++
	case r.Type == "usage" && r.Main:
		t.measured, t.unmeasured = r.Usage.Input, 0
	case r.Type == "compaction":
		t.talk = talk{live: []span{place}, spoken: t.spoken}
	case r.Type == "verdict" && r.Decision != nil && r.Decision.Tool == "bash" && r.Decision.Verdict == "allow":
		t.effects = append(t.effects, effect{offset: place.offset, command: Abridge(r.Decision.Target, 200)})
	case r.Type == "snapshot" && r.File != nil:
		t.effects = append(t.effects, effect{offset: place.offset, before: r.File})
	case r.Type == "written" && r.File != nil:
		for i, e := range slices.Backward(t.effects) {
			if e.before != nil && e.before.Path == r.File.Path {
				t.effects[i].after = r.File
				break
			}
		}
	case r.Type == "rewind" && r.Turn >= 1 && r.Turn <= len(t.turns):
		to := t.turns[r.Turn-1]
		if r.Files {
			t.effects = t.effects[:len(t.effects)-len(t.since(to))]
		}
		if r.Conversation {
			t.talk, t.turns = to.before, t.turns[:r.Turn-1]
		}
	}
}

// since returns the effects of a turn and of all that came later.
func (t *timeline) since(start turn) []effect {
	first := slices.IndexFunc(t.effects, func(e effect) bool { return e.offset > start.offset })
	if first < 0 {
		return nil
	}
	return t.effects[first:]
}

func (t *timeline) conversation(file io.ReaderAt) (Conversation, error) {
	messages, err := t.messages(file, t.live)
	return Conversation{messages, t.measured, min(t.unmeasured, len(messages))}, err
}

// messages decodes the records at these places, and counts those that turn out to be damaged.
func (t *timeline) messages(file io.ReaderAt, places []span) ([]llm.Message, error) {
	messages := make([]llm.Message, 0, len(places))
	var line []byte
	for _, place := range places {
		line = slices.Grow(line[:0], place.length)[:place.length]
		if _, err := file.ReadAt(line, place.offset); err != nil {
			return nil, err
		}
		var r struct {
			Message  *llm.Message
			Messages []llm.Message
		}
		switch {
		case json.Unmarshal(line, &r) != nil:
			t.damaged++
		case r.Message != nil:
			messages = append(messages, *r.Message)
		default:
			messages = append(messages, r.Messages...)
		}
	}
	return messages, nil
}
