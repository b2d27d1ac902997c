package mcp

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"crucible/mcp/jsonrpc"
)

const (
	eventStreamType = "text/event-stream"
	sessionHeader   = "Mcp-Session-Id"
	maxErrorBody    = 16 << 10
	maxRedirects    = 5
)

var errNoEventStream = errors.New("it offers no event stream")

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
	for name, value := range map[string]string{"MCP-Protocol-Version": c.revision.get(), sessionHeader: c.session.get()} {
		if value != "" {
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
		defer response.Body.Close()
		return nil, newStatusError(response)
	}
	return response, nil
}

func (c *client) post(ctx context.Context, address string, m jsonrpc.Message) (*http.Response, error) {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, " + eventStreamType}}
	if c.mirrorsHeaders() {
		c.server.mirror(header, m)
	}
	return c.do(ctx, http.MethodPost, address, header, rawJSON(m))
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
	if mediaType(response) != eventStreamType {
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

func mediaType(response *http.Response) string {
	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return kind
}

// A statusError is an HTTP status that is not a success. It wraps the JSON-RPC error in the body.
type statusError struct {
	error
	code int
}

func (e statusError) Unwrap() error { return e.error }

func newStatusError(response *http.Response) error {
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

// Over HTTP, the stateless revision repeats parts of each request in headers, so that a proxy can
// route it unread: the method, the name, and the arguments that a tool's schema marks.
const headerMark = "x-mcp-header"

func (s *server) mirror(header http.Header, m jsonrpc.Message) {
	p := decodeAs[params](m.Params)
	if m.Method != "" {
		header.Set("Mcp-Method", m.Method)
	}
	if name := p.Name + p.URI; name != "" {
		header.Set("Mcp-Name", headerValue(name))
	}
	for _, tool := range s.listed(toolList) {
		if m.Method == "tools/call" && tool.Remote == p.Name {
			maps.Copy(header, tool.marks.headers(p.Arguments))
		}
	}
}

// headerValue encodes text that a header could not carry unchanged.
func headerValue(text string) string {
	const open, shut = "=?base64?", "?="
	unprintable := strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if unprintable || text != strings.TrimSpace(text) || strings.HasPrefix(text, open) && strings.HasSuffix(text, shut) {
		return open + base64.StdEncoding.EncodeToString([]byte(text)) + shut
	}
	return text
}

// marks holds the path to each marked argument, by the name of its header.
type marks map[string][]string

// findMarks fails for a schema whose marks could not be obeyed.
func findMarks(root schema) (marks, error) {
	found := marks{}
	err := walk(root, []string{}, 0, func(s schema, path []string) error {
		if _, marked := s[headerMark]; !marked {
			return nil
		}
		name := keyword[string](s, headerMark)
		header := http.CanonicalHeaderKey("Mcp-Param-" + name)
		kinds := slices.DeleteFunc(typesOf(s), func(kind string) bool { return kind == "null" })
		switch {
		case name == "" || strings.ContainsFunc(name, func(r rune) bool { return !isNameRune(r) && !strings.ContainsRune("!#$%&'*+.^`|~", r) }):
			return fmt.Errorf("%q is not a header name", name)
		case found[header] != nil:
			return fmt.Errorf("two arguments are marked for the header %q", name)
		case len(path) == 0:
			return errors.New("something that is not an argument is marked as a header")
		case len(kinds) != 1 || !slices.Contains([]string{"string", "integer", "boolean"}, kinds[0]):
			return fmt.Errorf("the header %q is not a string, an integer or a boolean", name)
		}
		found[header] = path
		return nil
	})
	return found, err
}

func (m marks) headers(arguments json.RawMessage) http.Header {
	header := http.Header{}
	for name, path := range m {
		value := arguments
		for _, step := range path {
			value = decodeAs[map[string]json.RawMessage](value)[step]
		}
		switch decoded := decodeAs[any](value).(type) {
		case string:
			header.Set(name, headerValue(decoded))
		case bool:
			header.Set(name, strconv.FormatBool(decoded))
		case json.Number:
			number, _ := decoded.Float64()
			header.Set(name, strconv.FormatFloat(number, 'f', -1, 64))
		}
	}
	return header
}
