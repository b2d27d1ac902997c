package mcp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"crucible/llm/sse"
	"crucible/mcp/jsonrpc"
)

const (
	eventStreamType = "text/event-stream"
	sessionHeader   = "Mcp-Session-Id"
	maxErrorBody    = 16 << 10
	maxRedirects    = 5
	defaultRetry    = time.Second
	shortestRetry   = 10 * time.Millisecond
)

var (
	errNoEventStream = errors.New("it offers no event stream")
	errSessionLost   = errors.New("the server has forgotten the session")
	errStreamEnded   = errors.New("the connection ended before the answer came")
)

// do makes a request for either HTTP transport, and fails unless the status is 2xx. The configured
// headers go to the configured host only, and no error repeats the URL, since either may hold a key.
func (c *client) do(ctx context.Context, method, address string, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil || request.Host == "" || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return nil, errors.New(`its "url" must be an address that starts with http:// or https://`)
	}
	request.Header.Set("User-Agent", "crucible/"+c.server.options.Version)
	for name, value := range c.server.config.Headers {
		request.Header.Set(name, value)
	}
	for name, value := range map[string]any{"MCP-Protocol-Version": c.revision.Load(), sessionHeader: c.session.Load()} {
		if value, _ := value.(string); value != "" {
			request.Header.Set(name, value)
		}
	}
	maps.Copy(request.Header, header)
	response, err := (&http.Client{Transport: c.server.options.Transport, CheckRedirect: checkRedirect}).Do(request)
	if untrusted, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return nil, fmt.Errorf("%w; name its root certificate in caFile", untrusted)
	} else if err != nil {
		return nil, errors.Unwrap(err) // the outer error has the URL
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, newStatusError(response)
	}
	return response, nil
}

// getEvents opens a stream of server-sent events, after the one with that id unless it is empty.
func (c *client) getEvents(ctx context.Context, lastEvent string) (io.ReadCloser, error) {
	header := http.Header{"Accept": {eventStreamType}}
	if lastEvent != "" {
		header.Set("Last-Event-ID", lastEvent)
	}
	response, err := c.do(ctx, http.MethodGet, c.server.config.URL, header, nil)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoEventStream, err)
	}
	if kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")); kind != eventStreamType {
		response.Body.Close()
		return nil, errNoEventStream
	}
	return response.Body, nil
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	from, to := earlier[len(earlier)-1].URL, next.URL
	upgrade := from.Scheme == "http" && to.Scheme == "https" && from.Port() == "" && strings.EqualFold(from.Host, to.Host)
	switch {
	case origin(from) != origin(to) && !upgrade:
		return fmt.Errorf(`it redirects to %s://%s, which is not followed; if you trust that host, put it in "url"`, to.Scheme, to.Host)
	case next.Method != earlier[0].Method:
		return fmt.Errorf(`it has moved to %s://%s%s; put that in "url"`, to.Scheme, to.Host, to.Path)
	case len(earlier) > maxRedirects:
		return errors.New("it redirects in a loop")
	}
	return nil
}

// origin is the scheme, the host and any port but the scheme's own.
func origin(u *url.URL) string {
	usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usualPort)
}

// A statusError is an HTTP status that is not a success. It wraps the JSON-RPC error in the body.
type statusError struct {
	error
	code int
}

func (e statusError) Unwrap() error { return e.error }

func newStatusError(response *http.Response) error {
	defer response.Body.Close()
	code := response.StatusCode
	failure := fmt.Errorf("HTTP %d %s", code, http.StatusText(code))
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody)) // the status alone will do
	if m, err := jsonrpc.Parse(body); err == nil && m.Error != nil {
		failure = fmt.Errorf("%w: %w", failure, m.Error)
	} else if text := oneLine(string(body), 200); text != "" && !strings.HasPrefix(text, "<") {
		failure = fmt.Errorf("%w: %s", failure, text)
	}
	if code == http.StatusUnauthorized || code == http.StatusForbidden {
		failure = fmt.Errorf(`%w; check the token in its "headers" (crucible does not log in with OAuth)`, failure)
	}
	return statusError{failure, code}
}

func hasStatus(err error, codes ...int) bool {
	failure, ok := errors.AsType[statusError](err)
	return ok && slices.Contains(codes, failure.code)
}

// exchange posts a message. Streamable HTTP answers a request with JSON or an event stream, and
// exchange returns only when that response has been delivered.
func (c *client) exchange(ctx context.Context, m jsonrpc.Message) error {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, " + eventStreamType}}
	if c.mirrorsHeaders() {
		c.server.mirror(header, m)
	}
	response, err := c.do(ctx, http.MethodPost, c.endpoint, header, rawJSON(m))
	// The protocol asks for a 404 when a session is unknown, but some servers send a 400 about it.
	aboutSession := hasStatus(err, http.StatusBadRequest) && strings.Contains(strings.ToLower(err.Error()), "session")
	if c.session.Load() != nil && (aboutSession || hasStatus(err, http.StatusNotFound)) {
		c.end() // calls under way keep their own outcomes: they may have run
		return fmt.Errorf("%w: %v", errSessionLost, err)
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if id := response.Header.Get(sessionHeader); id != "" && m.Method == "initialize" && c.transport == streamableHTTP {
		c.session.Store(id)
	}
	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	switch {
	case !m.IsRequest() || c.transport == eventStream:
		return nil
	case kind == eventStreamType:
		return c.follow(ctx, response.Body, m)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, jsonrpc.MaxMessage+1))
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", errStreamEnded, err)
	case len(body) > jsonrpc.MaxMessage:
		return jsonrpc.ErrTooLarge
	case !c.deliver(body, m):
		return fmt.Errorf(`its answer (HTTP %d, type %q) is not an MCP response; check the "url"`, response.StatusCode, kind)
	}
	return nil
}

// follow reads a stream, or opens one, until it answers request, if there is one. A stream that breaks
// is resumed where the server allows that. The request is never sent again, since it may have had its effect.
func (c *client) follow(ctx context.Context, stream io.ReadCloser, request jsonrpc.Message) (err error) {
	for last := (sse.Event{Retry: defaultRetry}); ; stream = nil {
		if stream == nil {
			if stream, err = c.getEvents(ctx, last.ID); err != nil {
				return errStreamEnded
			}
		}
		err = c.read(sse.NewReader(stream), request, &last)
		stream.Close()
		if err != errStreamEnded || request.IsRequest() && last.ID == "" || c.revision.Load() == stateless {
			return err
		}
		select {
		case <-time.After(max(shortestRetry, last.Retry)):
		case <-ctx.Done():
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
	if c.session.Load() == nil {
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
	c.endpoint = endpoint.String()
	go func() {
		c.conn.Close(c.read(events, jsonrpc.Message{}, &sse.Event{}))
		c.end()
	}()
	return nil
}
