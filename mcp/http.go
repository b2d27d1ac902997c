package mcp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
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
	maxErrorBody    = 16 << 10
	maxRedirects    = 5
)

// A remote makes the requests of both HTTP transports. The configured headers go to the
// configured host only, and no error repeats the URL, since either may hold a key.
type remote struct {
	client *client
	url    *url.URL
}

func newRemote(c *client) (remote, error) {
	address, err := url.Parse(c.server.config.URL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return remote{}, errors.New(`its "url" must be an address that starts with http:// or https://`)
	}
	return remote{c, address}, nil
}

// do returns a response with a 2xx status, or else an error.
func (r remote) do(ctx context.Context, method string, to *url.URL, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, to.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "crucible/"+r.client.server.options.Version)
	for name, value := range r.client.server.config.Headers {
		request.Header.Set(name, value)
	}
	maps.Copy(request.Header, header)
	response, err := (&http.Client{Transport: r.client.server.options.Transport, CheckRedirect: checkRedirect}).Do(request)
	if untrusted, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return nil, fmt.Errorf("%w; name its root certificate in caFile", untrusted)
	} else if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, failure.Err
	}
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		return nil, newStatusError(response)
	}
	return response, err
}

func (r remote) post(ctx context.Context, to *url.URL, header http.Header, m jsonrpc.Message) (*http.Response, error) {
	body, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	header.Set("Content-Type", "application/json")
	header.Set("Accept", "application/json, "+eventStreamType)
	return r.do(ctx, http.MethodPost, to, header, body)
}

var errNoEventStream = errors.New("it offers no event stream")

// events opens a stream of server-sent events.
func (r remote) events(ctx context.Context, header http.Header) (io.ReadCloser, error) {
	header.Set("Accept", eventStreamType)
	response, err := r.do(ctx, http.MethodGet, r.url, header, nil)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoEventStream, err)
	}
	if mediaType(response) != eventStreamType {
		response.Body.Close()
		return nil, errNoEventStream
	}
	return response.Body, nil
}

// A position says where and when a broken stream can be taken up again.
type position struct {
	lastEvent string
	retry     time.Duration
}

// read hands over the messages of a stream, until it ends or one of them answers request.
func (r remote) read(events *sse.Reader, request jsonrpc.Message, at *position) error {
	for {
		event, err := events.Next()
		switch {
		case errors.Is(err, sse.ErrTooLarge):
			return jsonrpc.ErrTooLarge
		case cmp.Or(event.Name, "message") == "message" && r.deliver([]byte(event.Data), request):
			return nil
		case err != nil:
			return errStreamEnded
		}
		*at = position{cmp.Or(event.ID, at.lastEvent), cmp.Or(event.Retry, at.retry)}
	}
}

// deliver hands over the messages in data, and reports whether one of them answers request.
func (r remote) deliver(data []byte, request jsonrpc.Message) (answered bool) {
	for _, m := range jsonrpc.ParseAll(data) {
		if m.Error != nil && (m.ID == nil || string(m.ID) == "null") {
			m.ID = request.ID // it came in reply to that POST
		}
		r.client.conn.Receive(m)
		answered = answered || request.IsRequest() && m.Answers(request)
	}
	return answered
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	from, to := earlier[len(earlier)-1].URL, next.URL
	upgrade := from.Scheme == "http" && to.Scheme == "https" && from.Port() == "" && strings.EqualFold(from.Host, to.Host)
	switch {
	case !sameOrigin(from, to) && !upgrade:
		return fmt.Errorf(`it redirects to %s://%s, which is not followed; if you trust that host, put it in "url"`, to.Scheme, to.Host)
	case next.Method != earlier[0].Method:
		return fmt.Errorf(`it has moved to %s://%s%s; put that in "url"`, to.Scheme, to.Host, to.Path)
	case len(earlier) > maxRedirects:
		return errors.New("it redirects in a loop")
	}
	return nil
}

func sameOrigin(a, b *url.URL) bool {
	host := func(u *url.URL) string {
		if u.Scheme == "https" {
			return strings.TrimSuffix(u.Host, ":443")
		}
		return strings.TrimSuffix(u.Host, ":80")
	}
	return a.Scheme == b.Scheme && strings.EqualFold(host(a), host(b))
}

func mediaType(response *http.Response) string {
	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return kind
}

// A statusError is an HTTP status that is not a success. It wraps the JSON-RPC error in the body.
type statusError struct {
	code  int
	cause error
}

func newStatusError(response *http.Response) *statusError {
	failure := &statusError{code: response.StatusCode}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody)) // the status alone will do
	if m, err := jsonrpc.Parse(body); err == nil && m.Error != nil {
		failure.cause = m.Error
	} else if text := oneLine(string(body)); text != "" && !strings.HasPrefix(text, "<") {
		failure.cause = errors.New(clip(text, 200))
	}
	return failure
}

func (e *statusError) Unwrap() error { return e.cause }

func (e *statusError) Error() string {
	text := fmt.Sprintf("HTTP %d %s", e.code, http.StatusText(e.code))
	if e.cause != nil {
		text += ": " + e.cause.Error()
	}
	if e.code == http.StatusUnauthorized || e.code == http.StatusForbidden {
		text += `; check the token in its "headers" (crucible does not log in with OAuth)`
	}
	return text
}

func hasStatus(err error, codes ...int) bool {
	failure, ok := errors.AsType[*statusError](err)
	return ok && slices.Contains(codes, failure.code)
}
