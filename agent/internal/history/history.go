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

	// LostResult is given to a call whose real result never came.
	LostResult = FailurePrefix + "interrupted: crucible stopped before this call reported back. It was not run again, and may have taken effect in part."
)

// A History is the messages that a model is sent, and how much of its window they take. The zero
// value is empty. It is safe for concurrent use.
type History struct {
	mu       sync.Mutex    // guards the fields below
	messages []llm.Message // never changed in place, so that a slice once handed out stays true
	measured int           // tokens of the last prompt, by the endpoint's count; 0 if unknown
	since    int           // characters added after that prompt
	warned   bool          // that the window is filling up
}

// Restore replaces the history with a stored conversation.
func (h *History) Restore(past store.Conversation) {
	recent := past.Messages[len(past.Messages)-past.Unmeasured:]
	h.mu.Lock()
	defer h.mu.Unlock()
	h.messages, h.measured, h.since, h.warned = paired(past.Messages), past.Measured, Size(recent...), false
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
	h.messages, h.since = append(h.messages, message), h.since+Size(message)
}

// Measure takes the endpoint's count of the prompt that was just sent.
func (h *History) Measure(tokens int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.measured, h.since = tokens, 0
}

func (h *History) replace(messages []llm.Message) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.messages, h.measured, h.warned = messages, 0, false
}

// EndTurn drops the turn's reasoning, and closes any call that a failure left open.
func (h *History) EndTurn() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.messages = withoutReasoning(paired(h.messages))
}

// Used returns the tokens of the next prompt. fixed is the size of the system message and the tools.
func (h *History) Used(fixed int) (tokens, measured int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.measured == 0 {
		return estimate(fixed, h.messages), 0
	}
	return h.measured + h.since/models.CharsPerToken, h.measured
}

// density is how many bytes of this history make a token. Code, numbers and most scripts other than
// Latin have fewer than prose. No tokenizer has fewer than one, so such a count is not believed.
func (h *History) density(fixed int) float64 {
	used, _ := h.Used(fixed)
	bytes, tokens := Size(h.All()...), used-fixed/models.CharsPerToken
	if tokens <= 0 || bytes < tokens {
		return models.CharsPerToken
	}
	return min(float64(bytes)/float64(tokens), models.CharsPerToken)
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
		chars += 16 + len(message.Content)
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
func AsSeen(messages []llm.Message) []llm.Message { return slices.DeleteFunc(paired(messages), isNote) }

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
