package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"crucible/mcp/jsonrpc"
)

const (
	maxCall     = time.Hour // however much progress is reported
	maxRounds   = 8         // of a request that a stateless server wants repeated
	maxReplies  = 16        // to a server's requests, being sent at once
	noticeLimit = 300 * time.Millisecond

	stateless       = "2026-07-28"
	newestHandshake = "2025-11-25"

	headerMismatch     = -32020
	unsupportedVersion = -32022

	// Some servers ignore a request that they do not know, so the probe for the stateless revision is
	// given little time. Nothing is lost by that: a slow stateless server is asked again.
	stdioProbeLimit = 500 * time.Millisecond
	httpProbeLimit  = 3 * time.Second
)

// The transports.
const stdio, streamableHTTP, eventStream = "stdio", "Streamable HTTP", "HTTP+SSE"

// A client is one connection to a server.
type client struct {
	server    *server
	transport string
	life      context.Context // ends with the process, the stream or the session
	end       context.CancelFunc
	conn      jsonrpc.Conn
	hangUp    func() // ends the process or the session, once
	greeting  greeting
	replying  chan struct{}
	endpoint  string // where messages are posted

	revision  atomic.Value // a string, empty until the handshake has settled it
	session   atomic.Value // a string, if the handshake of Streamable HTTP gave one
	lastToken atomic.Int64
	watchdogs sync.Map // from a progress token to the timer that gives its call up
}

func (c *client) close() {
	c.conn.Close(errClosed)
	c.hangUp()
	c.end()
}

// stopped returns why the connection takes no more calls, or nil if it does.
func (c *client) stopped() error {
	if c.conn.Err() == nil && c.life.Err() != nil {
		return errSessionLost
	}
	return c.conn.Err()
}

// params holds the parameters of every message.
type params struct {
	Meta         meta            `json:"_meta,omitzero"`
	Name         string          `json:"name,omitempty"`
	URI          string          `json:"uri,omitempty"`
	Arguments    json.RawMessage `json:"arguments,omitempty"`
	Cursor       *string         `json:"cursor,omitempty"` // "" is a cursor like any other
	RequestState json.RawMessage `json:"requestState,omitempty"`
	RequestID    json.RawMessage `json:"requestId,omitempty"`
	Revision     string          `json:"protocolVersion,omitempty"`
	Capabilities *struct{}       `json:"capabilities,omitempty"`
	Client       identity        `json:"clientInfo,omitzero"`
}

type meta struct {
	Revision      string    `json:"io.modelcontextprotocol/protocolVersion,omitempty"`
	Capabilities  *struct{} `json:"io.modelcontextprotocol/clientCapabilities,omitempty"`
	Client        identity  `json:"io.modelcontextprotocol/clientInfo,omitzero"`
	ProgressToken int64     `json:"progressToken,omitempty"`
}

type identity struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// request makes a call, and gives it up when the server has been silent about it for too long.
func (c *client) request(ctx context.Context, method string, p params, result any) error {
	ctx, stop := context.WithTimeoutCause(ctx, max(maxCall, c.server.options.timeout), errors.New("the call took too long"))
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.server.options.timeout, func() { cancel(c.server.options.silence) })
	defer watchdog.Stop()
	if self := (identity{"crucible", c.server.options.Version}); method == "initialize" {
		p = params{Revision: newestHandshake, Capabilities: &struct{}{}, Client: self}
	} else if c.revision.Load() == stateless {
		p.Meta = meta{Revision: stateless, Capabilities: &struct{}{}, Client: self}
	}
	if method == "tools/call" {
		p.Meta.ProgressToken = c.lastToken.Add(1)
		token := strconv.FormatInt(p.Meta.ProgressToken, 10)
		c.watchdogs.Store(token, watchdog)
		defer c.watchdogs.Delete(token)
	}
	for range maxRounds {
		raw, err := c.conn.Call(ctx, method, p)
		if err != nil {
			return err
		}
		var head struct {
			ResultType    string
			InputRequests map[string]json.RawMessage
			RequestState  json.RawMessage
		}
		json.Unmarshal(raw, &head) // a result of another shape is reported below
		switch {
		case head.ResultType == "" || head.ResultType == "complete":
			if err := json.Unmarshal(raw, result); err != nil {
				return fmt.Errorf("the result of %s is malformed: %w", method, err)
			}
			return nil
		case head.ResultType != "input_required":
			return fmt.Errorf("the result of %s is of the unknown type %q", method, head.ResultType)
		case len(head.InputRequests) > 0:
			return errors.New("it asks for input from the user or the model, which crucible does not give to servers")
		}
		p.RequestState = head.RequestState
	}
	return fmt.Errorf("%s was still unfinished after %d rounds", method, maxRounds)
}

func (c *client) handle(m jsonrpc.Message) {
	switch {
	case m.IsRequest():
		select {
		case c.replying <- struct{}{}:
			var refusal error
			if m.Method != "ping" {
				refusal = jsonrpc.Errorf(jsonrpc.MethodNotFound, "crucible does not offer %s", m.Method)
			}
			go func() {
				c.conn.Reply(c.life, m, nil, refusal) // a server that cannot take it shows that on the next call
				<-c.replying
			}()
		default: // a flood of requests must not pile up in memory
		}
	case m.Method == "notifications/progress":
		token := decodeAs[struct{ ProgressToken json.RawMessage }](m.Params).ProgressToken
		if watchdog, ok := c.watchdogs.Load(strings.Trim(string(token), `"`)); ok {
			watchdog.(*time.Timer).Reset(c.server.options.timeout)
		}
	case strings.HasSuffix(m.Method, "/list_changed"):
		c.server.outdate(time.Time{})
	}
}

// cancelled tells the server to stop working on a request.
func (c *client) cancelled(request jsonrpc.Message) {
	// On stateless HTTP, the closed response has already said so.
	if request.Method == "initialize" || request.Method == "server/discover" || c.mirrorsHeaders() {
		return
	}
	ctx, cancel := context.WithTimeout(c.life, noticeLimit)
	defer cancel()
	c.conn.Notify(ctx, "notifications/cancelled", params{RequestID: request.ID})
}

// mirrorsHeaders reports whether this is the stateless revision over HTTP.
func (c *client) mirrorsHeaders() bool {
	return c.transport == streamableHTTP && c.revision.Load() == stateless
}

// connect finds the transport and the revision that the server speaks.
func (s *server) connect(ctx context.Context) (*client, error) {
	switch {
	case s.config.Command != "":
		c, err := s.open(ctx, stdio, stdioProbeLimit)
		if errors.Is(err, errExited) { // some servers exit when the first request is not the handshake
			return s.open(ctx, stdio, 0)
		}
		return c, err
	case s.config.URL == "":
		return nil, errors.New(`its entry needs a "command" or a "url"`)
	case s.config.Type == "sse":
		return s.open(ctx, eventStream, 0)
	}
	c, err := s.open(ctx, streamableHTTP, httpProbeLimit)
	if hasStatus(err, http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed) {
		if old, err := s.open(ctx, eventStream, 0); !errors.Is(err, errNoEventStream) {
			return old, err
		}
	}
	return c, err
}

// open makes one connection. Without a probeLimit it goes straight to the handshake.
func (s *server) open(ctx context.Context, transport string, probeLimit time.Duration) (c *client, err error) {
	if s.life.Err() != nil {
		return nil, errClosed
	}
	c = &client{server: s, transport: transport, endpoint: s.config.URL, replying: make(chan struct{}, maxReplies)}
	c.life, c.end = context.WithCancel(context.Background())
	c.conn.Send, c.conn.Handle, c.conn.Abandoned, c.hangUp = c.exchange, c.handle, c.cancelled, sync.OnceFunc(c.endSession)
	switch transport {
	case stdio:
		err = c.startProcess()
	case eventStream:
		err = c.openEventStream(ctx)
	}
	if err == nil {
		err = c.negotiate(ctx, probeLimit)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// negotiate tries the stateless revision and then the handshake. Servers refuse the probe in too
// many ways to tell them apart, so any failure leads to the handshake.
func (c *client) negotiate(ctx context.Context, probeLimit time.Duration) error {
	probe, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	if probeLimit > 0 && c.discover(probe) {
		return nil
	}
	unanswered := probeLimit > 0 && probe.Err() != nil
	c.revision.Store("")
	c.greeting = greeting{}
	err := c.request(ctx, "initialize", params{}, &c.greeting)
	switch refusal, refused := errors.AsType[*jsonrpc.Error](err); {
	case refused && (unanswered || refusal.Code == unsupportedVersion) && c.discover(ctx):
		return nil
	case err != nil:
		return err
	case !slices.Contains([]string{"2024-11-05", "2025-03-26", "2025-06-18", newestHandshake}, c.greeting.ProtocolVersion):
		return fmt.Errorf("it speaks revision %q of the protocol, which this version of crucible does not", c.greeting.ProtocolVersion)
	}
	c.revision.Store(c.greeting.ProtocolVersion)
	if err = c.conn.Notify(ctx, "notifications/initialized", nil); err == nil && c.transport == streamableHTTP {
		go c.follow(c.life, nil, jsonrpc.Message{}) // the stream on which a server may announce changes
	}
	return err
}

// A greeting is the result of server/discover or of initialize.
type greeting struct {
	SupportedVersions []string
	ProtocolVersion   string
	Capabilities      map[string]*json.RawMessage // any value but null counts
}

// discover reports whether the server speaks the stateless revision.
func (c *client) discover(ctx context.Context) bool {
	c.revision.Store(stateless)
	c.greeting = greeting{}
	ask := func() error { return c.request(ctx, "server/discover", params{}, &c.greeting) }
	if hasCode(ask(), unsupportedVersion) { // the protocol has such a refusal tried once more
		ask()
	}
	return slices.Contains(c.greeting.SupportedVersions, stateless)
}
