package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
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
)

// The transports.
const (
	stdio          = "stdio"
	streamableHTTP = "Streamable HTTP"
	eventStream    = "HTTP+SSE"
)

// A client is one connection to a server.
type client struct {
	server    *server
	transport string
	life      context.Context // ends with the process, the stream or the session
	end       context.CancelFunc
	conn      jsonrpc.Conn
	hangUp    func() // ends the process or the session
	closing   sync.Once
	offers    map[string]*json.RawMessage // the server's capabilities; any value but null counts
	replying  chan struct{}

	revision  sharedText // empty until the handshake has settled it
	session   sharedText // of Streamable HTTP, if the handshake gave one
	lastToken atomic.Int64
	watchdogs sync.Map // from a progress token to the timer that gives its call up
}

// sharedText is a string that is safe for concurrent use.
type sharedText struct{ atomic.Value }

func (t *sharedText) get() string {
	text, _ := t.Load().(string)
	return text
}

func (c *client) close() {
	c.closing.Do(func() {
		c.conn.Close(errClosed)
		c.hangUp()
		c.end()
	})
}

// stopped returns why the connection takes no more calls, or nil if it does.
func (c *client) stopped() error {
	if c.conn.Err() == nil && c.life.Err() != nil {
		return errSessionLost
	}
	return c.conn.Err()
}

// params holds the parameters of every request but the handshake.
type params struct {
	Meta         meta            `json:"_meta,omitzero"`
	Name         string          `json:"name,omitempty"`
	URI          string          `json:"uri,omitempty"`
	Arguments    json.RawMessage `json:"arguments,omitempty"`
	Cursor       *string         `json:"cursor,omitempty"` // "" is a cursor like any other
	RequestState json.RawMessage `json:"requestState,omitempty"`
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

func (c *client) meta() meta {
	if c.revision.get() != stateless {
		return meta{}
	}
	return meta{Revision: stateless, Capabilities: &struct{}{}, Client: identity{"crucible", c.server.options.Version}}
}

// request makes a call, and gives it up when the server has been silent about it for too long.
func (c *client) request(ctx context.Context, method string, p params, result any) error {
	ctx, stop := context.WithTimeoutCause(ctx, max(maxCall, c.server.options.timeout), errors.New("the call took too long"))
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.server.options.timeout, func() { cancel(c.server.silence()) })
	defer watchdog.Stop()
	if p.Meta = c.meta(); method == "tools/call" {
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
			go c.reply(m)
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

func (c *client) reply(request jsonrpc.Message) {
	defer func() { <-c.replying }()
	var refusal error
	if request.Method != "ping" {
		refusal = jsonrpc.Errorf(jsonrpc.MethodNotFound, "crucible does not offer %s", request.Method)
	}
	c.conn.Reply(c.life, request, nil, refusal) // a server that cannot take it shows that on the next call
}

// cancelled tells the server to stop working on a request.
func (c *client) cancelled(request jsonrpc.Message) {
	// On stateless HTTP, the closed response has already said so.
	if request.Method == "initialize" || request.Method == "server/discover" || c.mirrorsHeaders() {
		return
	}
	ctx, cancel := context.WithTimeout(c.life, noticeLimit)
	defer cancel()
	c.conn.Notify(ctx, "notifications/cancelled", struct {
		RequestID json.RawMessage `json:"requestId"`
	}{request.ID})
}

// mirrorsHeaders reports whether this is the stateless revision over HTTP.
func (c *client) mirrorsHeaders() bool {
	return c.transport == streamableHTTP && c.revision.get() == stateless
}
