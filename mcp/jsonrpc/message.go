// Package jsonrpc is two-way JSON-RPC 2.0, as the Model Context Protocol and the Agent Client
// Protocol use it. Either side may call the other, and each numbers its own requests.
//
// A Conn matches responses to calls over any transport. Reader and Writer are the transport for
// pipes: one message a line.
package jsonrpc

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// The standard error codes.
const (
	ParseError     = -32700
	InvalidRequest = -32600
	MethodNotFound = -32601
	InvalidParams  = -32602
	InternalError  = -32603
)

const version = "2.0"

// An Error is the error member of a response.
type Error struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

// Errorf returns an Error with a formatted message.
func Errorf(code int, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return fmt.Sprintf("%s (error %d)", e.Message, e.Code) }

// UnmarshalJSON also takes an error of the wrong shape, which must still end its call.
func (e *Error) UnmarshalJSON(data []byte) error {
	type plain Error
	if json.Unmarshal(data, (*plain)(e)) != nil {
		*e = Error{Code: InternalError, Message: string(data)}
	}
	return nil
}

// A Message is a request, a notification (no ID) or a response (no Method).
type Message struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *Error          `json:"error,omitempty"`
}

// IsRequest reports whether m must be answered.
func (m Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// Answers reports whether m is the response to request.
func (m Message) Answers(request Message) bool { return m.Method == "" && m.key() == request.key() }

// key treats the ids 7 and "7" as one, since some peers echo a number as a string.
func (m Message) key() string { return string(bytes.Trim(m.ID, `"`)) }

// Parse decodes one message. With an error, which is the one to answer with, the Message holds
// only the id, if a usable one was given. A result is a part of data, which must not change.
func Parse(data []byte) (Message, *Error) {
	var parsed struct {
		Message
		Result uncopied `json:"result"`
	}
	err := json.Unmarshal(data, &parsed)
	m := parsed.Message
	m.Result = json.RawMessage(parsed.Result)
	if _, broken := err.(*json.SyntaxError); broken {
		return Message{}, Errorf(ParseError, "not JSON: %v", err)
	}
	if m.ID != nil && bytes.ContainsAny(m.ID[:1], "{[tf") {
		return Message{}, Errorf(InvalidRequest, "an id must be a string or a number")
	}
	call := m.Method != "" && m.Version == version
	response := m.Method == "" && (m.Result != nil || m.Error != nil)
	if err != nil || !call && !response {
		return Message{ID: m.ID}, Errorf(InvalidRequest, "not a JSON-RPC 2.0 message")
	}
	return m, nil
}

// uncopied is a json.RawMessage that spares the copy of what may be megabytes.
type uncopied []byte

func (u *uncopied) UnmarshalJSON(data []byte) error {
	*u = data
	return nil
}

// ParseAll decodes a message or a batch, and leaves out whatever is not a message.
func ParseAll(data []byte) []Message {
	var batch []json.RawMessage
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) || json.Unmarshal(data, &batch) != nil {
		batch = []json.RawMessage{data}
	}
	var messages []Message
	for _, item := range batch {
		if m, err := Parse(item); err == nil {
			messages = append(messages, m)
		}
	}
	return messages
}

// encode sends nil as {}, because peers refuse null for params and for a result.
func encode(value any) (json.RawMessage, error) {
	data, err := json.Marshal(value)
	if string(data) == "null" {
		data = []byte("{}")
	}
	return data, err
}
