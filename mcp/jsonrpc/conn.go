package jsonrpc

import (
	"context"
	"encoding/json"
	"errors"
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
