package llmtest

import (
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"crucible/llm"
)

// A Request is a chat request as the server received it.
type Request struct {
	Model      string
	Messages   []Message // the system message first
	Tools      []string  // names
	ToolChoice string
	MaxTokens  int
	Stream     bool
	Responses  bool // it came by the Responses API
	Header     http.Header
	Body       []byte
}

// A Message is one message of a Request.
type Message struct {
	Role, Content string
	Calls         []ToolCall
	CallID        string
	Note          string // what crucible says about the turn at the end of a prompt, which Content then lacks
}

// newMessage parts a prompt from its note.
func newMessage(role string, text content) Message {
	m := Message{Role: role, Content: string(text)}
	if i := strings.LastIndex(m.Content, "\n\n[crucible] This turn:\n"); i >= 0 && role == llm.User {
		m.Content, m.Note = m.Content[:i], m.Content[i+2:]
	}
	return m
}

// Last returns the last message.
func (r Request) Last() Message { return r.Messages[len(r.Messages)-1] }

// System returns the text of the system message, if there is one.
func (r Request) System() string {
	if r.Messages[0].Role != "system" {
		return ""
	}
	return r.Messages[0].Content
}

// A ToolCall is a call in a Reply or in a Request's history. The server fills in a missing ID.
type ToolCall struct{ Name, Arguments, ID string }

// A Reply tells the server how to answer.
type Reply struct {
	Text      string
	Pieces    []string      // more text, a chunk for each
	Delay     time.Duration // before each of Pieces
	Reasoning string
	Signature string // makes Reasoning a signed block, as Claude's is
	Calls     []ToolCall
	Finish    string    // by default "stop", or "tool_calls"
	Usage     llm.Usage // by default a token for every four bytes

	// These take effect after the text and calls, if there are any, and before the finish.
	Wait <-chan struct{} // pause until it is closed
	Hang bool            // stay silent until the client leaves
	Drop bool            // cut the connection

	Status int // if set, the reply is this status and Body
	Body   string
	Header http.Header
}

// Text is a reply that says s.
func Text(s string) Reply { return Reply{Text: s} }

// Call is a reply that calls one tool.
func Call(name, arguments string) Reply {
	return Reply{Calls: []ToolCall{{Name: name, Arguments: arguments}}}
}

// Fail is an error reply. It carries "Retry-After: 0", so that retries take no time.
func Fail(status int, message string) Reply {
	return Reply{
		Status: status,
		Body:   `{"error":{"message":` + marshal(message) + `}}`,
		Header: http.Header{"Retry-After": {"0"}, "Content-Type": {"application/json"}},
	}
}

// Sequence is a script that gives each reply once, in order, and then fails with status 400.
func Sequence(replies ...Reply) func(Request) Reply {
	var served atomic.Int64
	return func(Request) Reply {
		if n := int(served.Add(1)); n <= len(replies) {
			return replies[n-1]
		}
		return Fail(http.StatusBadRequest, "the script has no more replies")
	}
}

// Alternating is script behind a chat template like Mistral's: user and assistant must take
// turns, and calls and their results do not count.
func Alternating(script func(Request) Reply) func(Request) Reply {
	return func(r Request) Reply {
		spoke := llm.Assistant
		for _, m := range r.Messages {
			if m.Role == spoke && len(m.Calls) == 0 {
				return Fail(http.StatusBadRequest, "conversation roles must alternate user/assistant/user/assistant/...")
			}
			if m.Role == llm.User || m.Role == llm.Assistant && len(m.Calls) == 0 {
				spoke = m.Role
			}
		}
		return script(r)
	}
}
