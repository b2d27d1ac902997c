package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"crucible/llm/sse"
	"crucible/mcp/jsonrpc"
)

const (
	defaultRetry  = time.Second
	shortestRetry = 10 * time.Millisecond
)

var (
	errSessionLost = errors.New("the server has forgotten the session")
	errStreamEnded = errors.New("the connection ended before the answer came")
)

// exchange is Streamable HTTP: a POST for each message, answered with JSON or an event stream. It
// returns only when a request's response has been delivered.
func (c *client) exchange(ctx context.Context, m jsonrpc.Message) error {
	response, err := c.post(ctx, c.server.config.URL, m)
	// The protocol asks for a 404 when a session is unknown, but some servers send a 400 about it.
	aboutSession := hasStatus(err, http.StatusBadRequest) && strings.Contains(strings.ToLower(err.Error()), "session")
	if c.session.get() != "" && (aboutSession || hasStatus(err, http.StatusNotFound)) {
		c.end() // calls under way keep their own outcomes: they may have run
		return fmt.Errorf("%w: %v", errSessionLost, err)
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if m.Method == "initialize" {
		c.session.Store(response.Header.Get(sessionHeader))
	}
	switch {
	case !m.IsRequest():
		return nil
	case mediaType(response) == eventStreamType:
		return c.follow(ctx, response.Body, m)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, jsonrpc.MaxMessage+1))
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", errStreamEnded, err)
	case len(body) > jsonrpc.MaxMessage:
		return jsonrpc.ErrTooLarge
	case !c.deliver(body, m):
		return fmt.Errorf(`its answer (HTTP %d, type %q) is not an MCP response; check the "url"`, response.StatusCode, mediaType(response))
	}
	return nil
}

// listen holds open the stream on which a server announces changes. A server need not have one.
func (c *client) listen() {
	if stream, err := c.getEvents(c.life, ""); err == nil {
		c.follow(c.life, stream, jsonrpc.Message{})
	}
}

// follow reads a stream until it answers request, if there is one. A stream that breaks is resumed
// where the server allows that. The request is never sent again, since it may have had its effect.
func (c *client) follow(ctx context.Context, stream io.ReadCloser, request jsonrpc.Message) error {
	for last := (sse.Event{Retry: defaultRetry}); ; {
		err := c.read(sse.NewReader(stream), request, &last)
		stream.Close()
		if err != errStreamEnded || request.IsRequest() && last.ID == "" || c.revision.get() == stateless {
			return err
		}
		select {
		case <-time.After(max(shortestRetry, last.Retry)):
		case <-ctx.Done():
		}
		if stream, err = c.getEvents(ctx, last.ID); err != nil {
			return errStreamEnded
		}
	}
}

// read hands over the messages of a stream, until it ends or one of them answers request. It keeps
// the latest id and retry time in last.
func (c *client) read(events *sse.Reader, request jsonrpc.Message, last *sse.Event) error {
	for {
		event, err := events.Next()
		switch {
		case errors.Is(err, sse.ErrTooLarge):
			return jsonrpc.ErrTooLarge
		case cmp.Or(event.Name, "message") == "message" && c.deliver([]byte(event.Data), request):
			return nil
		case err != nil:
			return errStreamEnded
		}
		last.ID, last.Retry = cmp.Or(event.ID, last.ID), cmp.Or(event.Retry, last.Retry)
	}
}

// deliver hands over the messages in data, and reports whether one of them answers request.
func (c *client) deliver(data []byte, request jsonrpc.Message) (answered bool) {
	for _, m := range jsonrpc.ParseAll(data) {
		if m.Error != nil && isNull(m.ID) {
			m.ID = request.ID // it came in reply to that POST
		}
		c.conn.Receive(m)
		answered = answered || request.IsRequest() && m.Answers(request)
	}
	return answered
}

// endSession is a courtesy: the server may refuse, or be gone.
func (c *client) endSession() {
	if c.session.get() == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*exitGrace)
	defer cancel()
	if response, err := c.do(ctx, http.MethodDelete, c.server.config.URL, nil, nil); err == nil {
		response.Body.Close()
	}
}

// openEventStream starts HTTP+SSE, the first HTTP transport: one long GET carries all that the
// server says, and its first event names the address to POST to. The end of c.life closes it.
func (c *client) openEventStream(ctx context.Context) error {
	defer context.AfterFunc(ctx, c.end)() // ctx limits the opening, and the stream outlives it
	stream, err := c.getEvents(c.life, "")
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	events := sse.NewReader(stream)
	var event sse.Event
	for event.Name != "endpoint" {
		if event, err = events.Next(); err != nil {
			return cmp.Or(context.Cause(ctx), errNoEventStream)
		}
	}
	configured, _ := url.Parse(c.server.config.URL) // the GET has checked it
	endpoint, err := configured.Parse(strings.TrimSpace(event.Data))
	if err != nil || origin(endpoint) != origin(configured) {
		return fmt.Errorf("it wants messages sent to %q, which is not on the configured host", clip(event.Data, 200))
	}
	c.conn.Send = func(ctx context.Context, m jsonrpc.Message) error {
		response, err := c.post(ctx, endpoint.String(), m)
		if err == nil {
			response.Body.Close()
		}
		return err
	}
	go func() {
		c.conn.Close(c.read(events, jsonrpc.Message{}, &sse.Event{}))
		c.end()
	}()
	return nil
}
