// Package jsonrpc is two-way JSON-RPC 2.0, as the Model Context Protocol and the Agent Client
// Protocol use it. Either side may call the other, and each numbers its own requests.
//
// A Conn matches responses to calls over any transport. Reader and Writer are the transport for
// pipes: one message a line.
package jsonrpc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"sync/atomic"
)

// A Conn is one side of a connection. It is safe for concurrent use once its fields are set.
type Conn struct {
	// Send passes a message to the peer. It may hand the response to Receive before it returns.
	Send func(context.Context, Message) error
	// Handle gets the peer's requests and notifications, in order. It must not wait for the peer.
	Handle func(Message)
	// Abandoned, if set, gets each request whose context ended before its response came.
	Abandoned func(request Message)

	lastID  atomic.Int64
	waiting sync.Map // from the key of a request to the channel for its outcome
	closed  atomic.Pointer[error]
}

type outcome struct {
	result json.RawMessage
	err    error
}

// Call sends a request and returns its result. An error from the peer is an *Error. If ctx ends
// first, Call returns its cause and the late response is dropped.
func (c *Conn) Call(ctx context.Context, method string, params any) (json.RawMessage, error) {
	data, err := encode(params)
	if err != nil {
		return nil, err
	}
	request := Message{Version: version, ID: strconv.AppendInt(nil, c.lastID.Add(1), 10), Method: method, Params: data}
	done := make(chan outcome, 1)
	c.waiting.Store(request.key(), done)
	defer c.waiting.Delete(request.key())
	if err := c.Err(); err != nil { // checked after the Store, so that no Close goes unseen
		return nil, err
	}
	if err := c.Send(ctx, request); err != nil && ctx.Err() == nil {
		c.finish(request.key(), outcome{err: err})
	}
	select {
	case response := <-done:
		return response.result, response.err
	case <-ctx.Done():
		if c.Abandoned != nil {
			c.Abandoned(request)
		}
		return nil, context.Cause(ctx)
	}
}

// finish ends a call, if it is still waiting.
func (c *Conn) finish(key any, with outcome) {
	if done, ok := c.waiting.LoadAndDelete(key); ok {
		done.(chan outcome) <- with
	}
}

// Notify sends a notification.
func (c *Conn) Notify(ctx context.Context, method string, params any) error {
	data, err := encode(params)
	if err != nil {
		return err
	}
	return c.Send(ctx, Message{Version: version, Method: method, Params: data})
}

// Reply answers request with result, or with failure if that is not nil. A failure that holds no
// *Error goes as an internal error.
func (c *Conn) Reply(ctx context.Context, request Message, result any, failure error) error {
	response := Message{Version: version, ID: request.ID}
	if response.ID == nil {
		response.ID = json.RawMessage("null")
	}
	if failure == nil {
		response.Result, failure = encode(result)
	}
	if failure != nil && !errors.As(failure, &response.Error) {
		response.Error = Errorf(InternalError, "%v", failure)
	}
	return c.Send(ctx, response)
}

// Receive takes a message from the peer.
func (c *Conn) Receive(m Message) {
	switch {
	case m.Method != "":
		c.Handle(m)
	case m.Error != nil:
		c.finish(m.key(), outcome{err: m.Error})
	default:
		c.finish(m.key(), outcome{result: m.Result})
	}
}

// Fail ends every waiting call with err. It is for a response that was lost unread, when nobody
// knows whose it was.
func (c *Conn) Fail(err error) {
	for key := range maps.Collect(c.waiting.Range) { // a copy, which spares the calls that start meanwhile
		c.finish(key, outcome{err: err})
	}
}

// Close ends waiting and later calls with the first reason that it was given.
func (c *Conn) Close(reason error) {
	c.closed.CompareAndSwap(nil, &reason)
	c.Fail(c.Err())
}

// Err returns the reason given to Close, or nil while the connection is open.
func (c *Conn) Err() error {
	if reason := c.closed.Load(); reason != nil {
		return *reason
	}
	return nil
}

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
func ParseAll(data []byte) (messages []Message) {
	var batch []json.RawMessage
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) || json.Unmarshal(data, &batch) != nil {
		batch = []json.RawMessage{data}
	}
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
