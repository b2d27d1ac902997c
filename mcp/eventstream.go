package mcp

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"crucible/llm/sse"
	"crucible/mcp/jsonrpc"
)

// eventStream is HTTP+SSE, the first HTTP transport: one long GET carries all that the server says,
// and its first event names the address to POST to.
type eventStream struct {
	remote
	endpoint *url.URL
}

func openEventStream(ctx context.Context, c *client) error {
	r, err := newRemote(c)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, c.end)() // ctx limits the opening, and the stream outlives it
	t := &eventStream{remote: r}
	events, err := t.open()
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return err
	}
	c.transport = t
	go func() {
		c.conn.Close(t.read(events, jsonrpc.Message{}, &position{}))
		c.end()
	}()
	return nil
}

// open leaves the stream to be closed by the end of the client's life.
func (t *eventStream) open() (*sse.Reader, error) {
	stream, err := t.events(t.client.life, http.Header{})
	if err != nil {
		return nil, err
	}
	events := sse.NewReader(stream)
	var event sse.Event
	for event.Name != "endpoint" {
		if event, err = events.Next(); err != nil {
			return nil, errNoEventStream
		}
	}
	if t.endpoint, err = t.url.Parse(strings.TrimSpace(event.Data)); err != nil || !sameOrigin(t.url, t.endpoint) {
		return nil, fmt.Errorf("it wants messages sent to %q, which is not on the configured host", clip(event.Data, 200))
	}
	return events, nil
}

func (t *eventStream) String() string { return "HTTP+SSE" }

func (t *eventStream) send(ctx context.Context, m jsonrpc.Message) error {
	response, err := t.post(ctx, t.endpoint, http.Header{}, m)
	if err == nil {
		response.Body.Close()
	}
	return err
}

func (t *eventStream) close() {}
