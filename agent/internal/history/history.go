// Package history keeps a conversation's messages, and keeps them inside the model's window.
//
// A History holds the messages and counts their tokens, and a Window compacts it when it is nearly
// full. What a model is sent always has exactly one result behind each call. A compaction that fails
// leaves the history as it was.
package history

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"

	"crucible/agent/internal/models"
	"crucible/llm"
	"crucible/store"
)

const (
	// FailurePrefix starts the result of a call that failed or was refused.
	FailurePrefix = "Error: "
	// LostResult is given to a call whose real result never came.
	LostResult = FailurePrefix + "interrupted: crucible stopped before this call reported back. " +
		"It was not run again, and may have taken effect in part."
	// notePrefix starts what crucible itself tells the model. Some servers take only one system
	// message, so these go in the user's role.
	notePrefix = "[crucible] "
	// TurnNoteMarker starts what crucible adds to the end of a prompt.
	TurnNoteMarker = "\n\n" + notePrefix + "This turn:\n"

	imageSize                = 1000 * models.CharsPerToken // about what an image takes of a window
	maxImages, maxImageBytes = 20, 16 << 20                // in one request
)

// A History is the messages that a model is sent, and how much of its window they take. The zero
// value is empty. One goroutine at a time changes it, and any may read it meanwhile.
type History struct {
	latest atomic.Pointer[state]
	warned atomic.Bool // that the window is filling up
}

// A state is replaced and never changed, so that a slice once handed out stays true.
type state struct {
	messages []llm.Message
	measured int // tokens of the last prompt, by the endpoint's count; 0 if unknown
	counted  int // how many of the messages that prompt held
}

func (h *History) state() state { return *cmp.Or(h.latest.Load(), &state{}) }

// Restore replaces the history with a stored conversation.
func (h *History) Restore(past store.Conversation) {
	s := state{messages: withLatestImages(llm.Paired(past.Messages, LostResult)), measured: past.Measured}
	if s.measured > 0 {
		s.counted = min(max(len(past.Messages)-past.Unmeasured, 0), len(s.messages))
	}
	h.latest.Store(&s)
	h.warned.Store(false)
}

// All returns the messages.
func (h *History) All() []llm.Message { return slices.Clip(h.state().messages) }

// Add appends a message.
func (h *History) Add(message llm.Message) {
	s := h.state()
	if s.messages = append(s.messages, message); len(message.Images) > 0 {
		s.messages = withLatestImages(slices.Clone(s.messages))
	}
	h.latest.Store(&s)
}

// Measure takes the endpoint's count, above zero, of the prompt that was just sent.
func (h *History) Measure(tokens int) {
	messages := h.state().messages
	h.latest.Store(&state{messages, tokens, len(messages)})
}

// Used returns the tokens of the next prompt. fixed is the size of the system message and the tools.
func (h *History) Used(fixed int) (tokens, measured int) {
	s := h.state()
	return cmp.Or(s.measured, fixed/models.CharsPerToken) + Size(s.messages[s.counted:]...)/models.CharsPerToken, s.measured
}

// withLatestImages lets go of all but the latest images. It changes the list, and no message in it.
func withLatestImages(messages []llm.Message) []llm.Message {
	count, bytes := 0, 0
	for i := range slices.Backward(messages) {
		messages[i].Images = slices.Clone(messages[i].Images)
		for j, image := range slices.Backward(messages[i].Images) {
			if count, bytes = count+1, bytes+len(image.Data); count > maxImages || bytes > maxImageBytes {
				messages[i].Images[j].Data = nil
			}
		}
	}
	return messages
}

// Size counts characters, with a few for the framing of each message.
func Size(messages ...llm.Message) (chars int) {
	for _, message := range messages {
		chars += 16 + len(message.Content) + len(message.Images)*imageSize
		for _, call := range message.Calls {
			chars += 16 + len(call.Name) + len(call.Arguments)
		}
	}
	return chars
}

// Note returns a message from crucible itself.
func Note(text string) llm.Message {
	return llm.Message{Role: llm.User, Content: notePrefix + Quoted(text)}
}

// Quoted keeps outside text in a user message from passing for crucible's own words.
func Quoted(text string) string { return strings.ReplaceAll(text, "[crucible]", "[quoted: crucible]") }

func isNote(m llm.Message) bool {
	return m.Role == llm.User && strings.HasPrefix(m.Content, notePrefix)
}

// Notes returns the texts of crucible's own messages.
func Notes(messages []llm.Message) (texts []string) {
	for _, m := range messages {
		if isNote(m) {
			texts = append(texts, m.Content[len(notePrefix):])
		}
	}
	return texts
}

func isPrompt(m llm.Message) bool { return m.Role == llm.User && !isNote(m) }

// AsSeen returns a copy of a conversation without crucible's own words, and with a result for each call.
func AsSeen(messages []llm.Message) []llm.Message {
	seen := slices.DeleteFunc(llm.Paired(messages, LostResult), isNote)
	for i, message := range seen {
		seen[i] = message.Saved()
		if end := strings.LastIndex(message.Content, TurnNoteMarker); end >= 0 && isPrompt(message) {
			seen[i].Content = message.Content[:end]
		}
	}
	return seen
}

// LastTurn returns the messages from the last prompt on, as AsSeen does.
func (h *History) LastTurn() []llm.Message {
	messages := h.All()
	for i, message := range slices.Backward(messages) {
		if isPrompt(message) {
			return AsSeen(messages[i:])
		}
	}
	return nil
}

// label returns the text behind the last of these bold labels, from its line or else the next.
// A label in a code block does not count.
func label(reply string, names ...string) (text string, found bool) {
	fenced, pending := false, false
	for line := range strings.Lines(reply) {
		if strings.HasPrefix(strings.TrimSpace(line), "```") {
			fenced = !fenced
			continue
		}
		for _, name := range names {
			for _, form := range []string{"**" + name + ":**", "**" + name + "**:"} {
				if _, rest, ok := strings.Cut(line, form); ok && !fenced {
					line, text, found, pending = rest, "", true, true
				}
			}
		}
		if line = strings.TrimSpace(line); pending && line != "" {
			text, pending = strings.TrimPrefix(strings.TrimPrefix(line, "- "), "* "), false
		}
	}
	return text, found
}

// NextAction returns what a reply names as the next action, or "".
func NextAction(reply string) string {
	next, _ := label(reply, "Next", "Próximo", "Proximo")
	return store.Abridge(next, 500)
}

// HasLabels reports whether a reply says under a label what was done.
func HasLabels(reply string) bool {
	_, found := label(reply, "Done", "Feito")
	return found
}

// LastNext returns the next action that closes a conversation.
func LastNext(messages []llm.Message) string {
	if n := len(messages); n > 0 && messages[n-1].Role == llm.Assistant {
		return NextAction(messages[n-1].Content)
	}
	return ""
}
