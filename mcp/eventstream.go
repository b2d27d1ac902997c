package mcp

import (
	"context"
	"errors"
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

func openEventStream(ctx context.Context, c *client) (transport, error) {
	r, err := newRemote(c)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, c.end)() // ctx limits the opening, and the stream outlives it
	t := &eventStream{remote: r}
	events, err := t.open()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, err
	}
	c.transport = t // before the first message is read, since that may need an answer
	go t.read(events)
	return t, nil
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

func (t *eventStream) read(events *sse.Reader) {
	defer t.client.end()
	for {
		event, err := events.Next()
		if isMessage(event) {
			for _, m := range jsonrpc.ParseAll([]byte(event.Data)) {
				t.client.conn.Receive(m)
			}
		}
		if errors.Is(err, sse.ErrTooLarge) {
			t.client.conn.Close(jsonrpc.ErrTooLarge)
			return
		} else if err != nil {
			t.client.conn.Close(errors.New("its event stream ended"))
			return
		}
	}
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
