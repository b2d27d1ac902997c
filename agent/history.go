package agent

import (
	"slices"
	"strings"
	"sync"

	"crucible/llm"
	"crucible/store"
)

const (
	// FailurePrefix starts the result of a call that failed or was refused.
	FailurePrefix = "Error: "
	// nudgePrefix starts what crucible itself tells the model. Some servers take only one system
	// message, so these go in the user's role.
	nudgePrefix = "[crucible] "

	lostResult    = FailurePrefix + "interrupted: crucible stopped before this call reported back. It was not run again, and may have taken effect in part."
	charsPerToken = 4
)

// A history is the messages that a model is sent, and how much of its window they take.
type history struct {
	mu       sync.Mutex
	messages []llm.Message // never changed in place, so that a slice once handed out stays true
	measured int           // tokens of the last prompt, by the endpoint's count; 0 if unknown
	since    int           // characters added after that prompt
	warned   bool          // that the window is filling up
}

func resumed(past store.Conversation) *history {
	recent := past.Messages[len(past.Messages)-past.Unmeasured:]
	return &history{messages: paired(past.Messages), measured: past.Measured, since: size(recent...)}
}

func (h *history) all() []llm.Message {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clip(h.messages)
}

func (h *history) add(message llm.Message) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.messages, h.since = append(h.messages, message), h.since+size(message)
}

func (h *history) measure(tokens int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.measured, h.since = tokens, 0
}

func (h *history) replace(messages []llm.Message) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.messages, h.measured, h.warned = messages, 0, false
}

// endTurn drops the turn's reasoning, and closes any call that a failure left open.
func (h *history) endTurn() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.messages = withoutReasoning(paired(h.messages))
}

// used returns the tokens of the next prompt. fixed is the size of the system message and the tools.
func (h *history) used(fixed int) (tokens, measured int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.measured == 0 {
		return estimate(fixed, h.messages), 0
	}
	return h.measured + h.since/charsPerToken, h.measured
}

// density is how many bytes of this history make a token. Code, numbers and most scripts other than
// Latin have fewer than prose. No tokenizer has fewer than one, so such a count is not believed.
func (h *history) density(fixed int) float64 {
	used, _ := h.used(fixed)
	bytes, tokens := size(h.all()...), used-fixed/charsPerToken
	if tokens <= 0 || bytes < tokens {
		return charsPerToken
	}
	return min(float64(bytes)/float64(tokens), charsPerToken)
}

// firstWarning is true once between compactions.
func (h *history) firstWarning() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	first := !h.warned
	h.warned = true
	return first
}

// estimate guesses the tokens of a prompt that the endpoint has not counted.
func estimate(fixed int, messages []llm.Message) int {
	return (fixed + size(messages...)) / charsPerToken
}

// size counts characters, with a few for the framing of each message.
func size(messages ...llm.Message) (chars int) {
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
			whole = append(whole, llm.Message{Role: llm.ToolResult, CallID: call.ID, Content: lostResult})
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

func nudge(text string) llm.Message {
	return llm.Message{Role: llm.User, Content: nudgePrefix + text}
}

func isNudge(message llm.Message) bool {
	return message.Role == llm.User && strings.HasPrefix(message.Content, nudgePrefix)
}

func isPrompt(message llm.Message) bool { return message.Role == llm.User && !isNudge(message) }
