package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"crucible/llm/sse"
	"crucible/mcp/jsonrpc"
)

const (
	sessionHeader = "Mcp-Session-Id"
	defaultRetry  = time.Second
	shortestRetry = 10 * time.Millisecond
)

var (
	errSessionLost = errors.New("the server has forgotten the session")
	errStreamEnded = errors.New("the connection ended before the answer came")
)

// streamable is Streamable HTTP: a POST for each message, answered with JSON or an event stream.
type streamable struct {
	remote
	session atomic.Value // the string that the handshake's response gave
}

func newStreamable(_ context.Context, c *client) error {
	r, err := newRemote(c)
	c.transport = &streamable{remote: r}
	return err
}

func (t *streamable) String() string { return "Streamable HTTP" }

func (t *streamable) header() http.Header {
	header := http.Header{}
	if revision := t.client.revision(); revision != "" {
		header.Set("MCP-Protocol-Version", revision)
	}
	if id, _ := t.session.Load().(string); id != "" {
		header.Set(sessionHeader, id)
	}
	return header
}

// send returns only when a request's response has been delivered.
func (t *streamable) send(ctx context.Context, m jsonrpc.Message) error {
	header := t.header()
	if t.client.mirrorsHeaders() {
		t.client.server.mirror(header, m)
	}
	response, err := t.post(ctx, t.url, header, m)
	if header.Get(sessionHeader) != "" && forgotSession(err) {
		t.client.end() // calls under way keep their own outcomes: they may have run
		return fmt.Errorf("%w: %v", errSessionLost, err)
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if m.Method == "initialize" {
		t.session.Store(response.Header.Get(sessionHeader))
	}
	switch {
	case !m.IsRequest():
		return nil
	case mediaType(response) == eventStreamType:
		return t.follow(ctx, response.Body, m)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, jsonrpc.MaxMessage+1))
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", errStreamEnded, err)
	case len(body) > jsonrpc.MaxMessage:
		return jsonrpc.ErrTooLarge
	case !t.deliver(body, m):
		return fmt.Errorf(`its answer (HTTP %d, type %q) is not an MCP response; check the "url"`, response.StatusCode, mediaType(response))
	}
	return nil
}

// forgotSession accepts a 400 about the session as well as the 404 that the protocol asks for.
func forgotSession(err error) bool {
	return hasStatus(err, http.StatusNotFound) ||
		hasStatus(err, http.StatusBadRequest) && strings.Contains(strings.ToLower(err.Error()), "session")
}

// follow reads a stream until it answers request. A stream that breaks is resumed where the server
// allows that. The request is never sent again, since it may have had its effect.
func (t *streamable) follow(ctx context.Context, stream io.ReadCloser, request jsonrpc.Message) error {
	var at position
	for {
		err := t.drain(stream, request, &at)
		if !errors.Is(err, errStreamEnded) || at.lastEvent == "" || t.client.revision() == stateless {
			return err
		}
		if stream, err = t.resume(ctx, at); err != nil {
			return errStreamEnded
		}
	}
}

// listen holds open the stream on which a server announces changes. A server need not have one.
func (t *streamable) listen() {
	var at position
	stream, err := t.events(t.client.life, t.header())
	for err == nil && errors.Is(t.drain(stream, jsonrpc.Message{}, &at), errStreamEnded) {
		stream, err = t.resume(t.client.life, at)
	}
}

func (t *streamable) drain(stream io.ReadCloser, request jsonrpc.Message, at *position) error {
	defer stream.Close()
	return t.read(sse.NewReader(stream), request, at)
}

func (t *streamable) resume(ctx context.Context, at position) (io.ReadCloser, error) {
	select {
	case <-time.After(max(shortestRetry, cmp.Or(at.retry, defaultRetry))):
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	header := t.header()
	if at.lastEvent != "" {
		header.Set("Last-Event-ID", at.lastEvent)
	}
	return t.events(ctx, header)
}

// close ends the session as a courtesy: the server may refuse, or be gone.
func (t *streamable) close() {
	header := t.header()
	if header.Get(sessionHeader) == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*exitGrace)
	defer cancel()
	if response, err := t.do(ctx, http.MethodDelete, t.url, header, nil); err == nil {
		response.Body.Close()
	}
}
