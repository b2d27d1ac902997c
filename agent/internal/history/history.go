// Package history keeps a conversation's messages, and keeps them inside the model's window.
//
// A History holds the messages and counts their tokens, and a Window compacts it when it is nearly
// full. What a model is sent always has exactly one result behind each call. A compaction that fails
// leaves the history as it was.
package history

import (
	"slices"
	"strings"
	"sync"

	"crucible/agent/internal/models"
	"crucible/llm"
	"crucible/store"
)

const (
	// FailurePrefix starts the result of a call that failed or was refused.
	FailurePrefix = "Error: "
	// notePrefix starts what crucible itself tells the model. Some servers take only one system
	// message, so these go in the user's role.
	notePrefix = "[crucible] "

	// TurnNoteMarker starts what crucible adds to the end of a prompt.
	TurnNoteMarker = "\n\n" + notePrefix + "This turn:\n"

	// imageSize is about what an image takes of a window, in characters.
	imageSize     = 1000 * models.CharsPerToken
	maxImageBytes = 16 << 20

	// LostResult is given to a call whose real result never came.
	LostResult = FailurePrefix + "interrupted: crucible stopped before this call reported back. It was not run again, and may have taken effect in part."
)

// A History is the messages that a model is sent, and how much of its window they take. The zero
// value is empty. It is safe for concurrent use.
type History struct {
	mu       sync.Mutex    // guards the fields below
	messages []llm.Message // never changed in place, so that a slice once handed out stays true
	measured int           // tokens of the last prompt, by the endpoint's count; 0 if unknown
	counted  int           // how many of the messages that prompt held
	warned   bool          // that the window is filling up
}

// Restore replaces the history with a stored conversation.
func (h *History) Restore(past store.Conversation) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.messages, h.measured, h.warned = withLatestImages(paired(past.Messages)), past.Measured, false
	h.counted = min(len(past.Messages)-past.Unmeasured, len(h.messages))
}

// All returns the messages.
func (h *History) All() []llm.Message {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clip(h.messages)
}

// Add appends a message.
func (h *History) Add(message llm.Message) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.messages = append(h.messages, message); len(message.Images) > 0 {
		h.messages = withLatestImages(slices.Clone(h.messages))
	}
}

// Measure takes the endpoint's count of the prompt that was just sent.
func (h *History) Measure(tokens int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.measured, h.counted = tokens, len(h.messages)
}

func (h *History) replace(messages []llm.Message) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.messages, h.measured, h.counted, h.warned = messages, 0, 0, false
}

// EndTurn closes any call that a failure left open. Reasoning stays, as it is part of what the provider has cached.
func (h *History) EndTurn() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.messages = paired(h.messages)
	h.counted = min(h.counted, len(h.messages))
}

// Used returns the tokens of the next prompt. fixed is the size of the system message and the tools.
func (h *History) Used(fixed int) (tokens, measured int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.measured == 0 {
		return estimate(fixed, h.messages), 0
	}
	return h.measured + estimate(0, h.messages[h.counted:]), h.measured
}

// atMost returns the endpoint's last count, and high guesses of the tokens of the messages in it and after it.
func (h *History) atMost() (measured, counted, recent int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i, message := range h.messages {
		text := message.Content
		for _, call := range message.Calls {
			text += string(call.Arguments)
		}
		_, most := llm.Tokens(text)
		if most += (Size(message) - len(text)) / models.CharsPerToken; i < h.counted && h.measured > 0 {
			counted += most
		} else {
			recent += most
		}
	}
	return h.measured, counted, recent
}

// withLatestImages lets go of all but the latest maxImageBytes of images. It changes the list, and no message in it.
func withLatestImages(messages []llm.Message) []llm.Message {
	room := maxImageBytes
	for i := len(messages) - 1; i >= 0; i-- {
		images := slices.Clone(messages[i].Images)
		for j := range images {
			if room -= len(images[j].Data); room < 0 {
				images[j].Data = nil
			}
		}
		messages[i].Images = images
	}
	return messages
}

// firstWarning is true once between compactions.
func (h *History) firstWarning() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	first := !h.warned
	h.warned = true
	return first
}

// estimate guesses the tokens of a prompt that the endpoint has not counted.
func estimate(fixed int, messages []llm.Message) int {
	return (fixed + Size(messages...)) / models.CharsPerToken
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

func withoutReasoning(messages []llm.Message) []llm.Message {
	for i, message := range messages {
		messages[i] = message.Saved()
	}
	return messages
}

// paired returns a copy in which each call has exactly one result, right behind it.
func paired(messages []llm.Message) []llm.Message {
	whole := make([]llm.Message, 0, len(messages)+1)
	var open []llm.Call
	closeOpen := func() {
		for _, call := range open {
			whole = append(whole, llm.Message{Role: llm.ToolResult, CallID: call.ID, Content: LostResult})
		}
	}
	for _, message := range messages {
		if message.Role != llm.ToolResult {
			closeOpen()
			whole, open = append(whole, message), slices.Clone(message.Calls)
		} else if i := slices.IndexFunc(open, func(call llm.Call) bool { return call.ID == message.CallID }); i >= 0 {
			whole, open = append(whole, message), slices.Delete(open, i, i+1)
		}
	}
	closeOpen()
	return whole
}

// Note returns a message from crucible itself.
func Note(text string) llm.Message {
	return llm.Message{Role: llm.User, Content: notePrefix + text}
}

func isNote(message llm.Message) bool {
	return message.Role == llm.User && strings.HasPrefix(message.Content, notePrefix)
}

func isPrompt(message llm.Message) bool { return message.Role == llm.User && !isNote(message) }

// AsSeen returns a copy of a conversation without crucible's own words, and with a result for each call.
func AsSeen(messages []llm.Message) []llm.Message {
	seen := withoutReasoning(slices.DeleteFunc(paired(messages), isNote))
	for i, message := range seen {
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
