package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"crucible/mcp/jsonrpc"
)

// never is when lists go stale that the server has given no lifetime.
var never = time.Unix(1<<40, 0)

// A server is one configured server, across the connections that are made to it.
type server struct {
	life    context.Context // ends with the Hub
	name    string
	config  Server
	options Options

	dialing chan struct{}          // a lock that can be given up on, held while connecting
	client  atomic.Pointer[client] // the latest connection
	lists   sync.Map               // from a kind to its []Item, which is replaced and never changed

	mu      sync.Mutex
	started bool          // the first connection has failed, or its lists are in
	failure error         // why the first connection failed
	busy    chan struct{} // closed when the start or refresh under way has ended
	late    bool          // a turn has already waited in vain for busy
	expires time.Time     // when the first list goes stale
	warned  []string
}

// refresh returns the work under way, or nil if there is none to wait for. If the lists were stale
// at the time given, it first starts to connect and to fetch them.
func (s *server) refresh(at time.Time) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.late {
		return nil
	}
	if s.busy == nil && s.expires.Before(at) && (s.client.Load() != nil || !s.started) {
		s.busy, s.expires = make(chan struct{}), at // if it cannot connect, the next turn tries again
		go func(busy chan struct{}) {
			defer close(busy)
			err := s.fetchLists()
			s.locked(func() { s.started, s.failure, s.busy, s.late = true, err, nil, false })
		}(s.busy)
	}
	return s.busy
}

// settle waits for the work under way, and then for a refresh if the lists were stale when it began.
func (s *server) settle(ctx context.Context) {
	began, limit := time.Now(), time.After(s.options.settle)
	for range 2 {
		busy := s.refresh(began)
		if busy == nil {
			return
		}
		select {
		case <-busy:
		case <-ctx.Done():
			return
		case <-limit:
			s.locked(func() { s.late = s.busy != nil })
			s.warn("no answer after %v; going on without waiting for it", s.options.settle)
			return
		}
	}
}

// outdate has the lists fetched again for the first turn after the time given.
func (s *server) outdate(at time.Time) {
	s.locked(func() {
		if at.Before(s.expires) {
			s.expires = at
		}
	})
}

// connection returns the open connection, and makes a new one if there is none.
func (s *server) connection(ctx context.Context) (*client, error) {
	select {
	case s.dialing <- struct{}{}:
		defer func() { <-s.dialing }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if c := s.client.Load(); c != nil && c.stopped() == nil {
		return c, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, s.options.timeout, s.silence())
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	c, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	s.client.Store(c)
	s.outdate(time.Time{})
	return c, nil
}

// request makes one call. It is repeated only if the server has forgotten the session, in which
// case it has not run.
func (s *server) request(ctx context.Context, method string, p params, result any) error {
	for retried := false; ; retried = true {
		c, err := s.connection(ctx)
		if err == nil {
			err = c.request(ctx, method, p, result)
		}
		if !errors.Is(err, errSessionLost) || retried {
			return err
		}
	}
}

// close waits for a connection that is being made: the end of s.life has it clean up after itself.
func (s *server) close() {
	s.dialing <- struct{}{}
	defer func() { <-s.dialing }()
	if c := s.client.Load(); c != nil {
		c.close()
	}
}

// status leaves out the tools and prompts, whose names depend on the other servers.
func (s *server) status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := Status{Name: s.name, State: Starting}
	switch c := s.client.Load(); {
	case !s.started:
	case c == nil:
		status.State, status.Detail = Failed, s.failure.Error()
	case c.stopped() != nil:
		status.State, status.Detail = Stopped, c.stopped().Error()
	default:
		status.State, status.Detail = Connected, c.transport+", revision "+c.revision.get()
	}
	for _, resource := range s.listed(resourceList) {
		status.Resources = append(status.Resources, resource.Remote)
	}
	return status
}

func (s *server) locked(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *server) silence() error {
	return fmt.Errorf("no answer in %v (%s sets this limit)", s.options.timeout, timeoutVariable)
}

func (s *server) warn(format string, args ...any) {
	if s.life.Err() == nil {
		s.options.Warn(clip(s.errorf(format, args...).Error(), 1000))
	}
}

func (s *server) errorf(format string, args ...any) error {
	return fmt.Errorf("MCP server %q: %w", s.name, fmt.Errorf(format, args...))
}

const (
	stateless       = "2026-07-28"
	newestHandshake = "2025-11-25"

	headerMismatch     = -32020
	unsupportedVersion = -32022
)

// Some servers ignore a request that they do not know, so the probe for the stateless revision is
// given little time. Nothing is lost by that: a slow stateless server is asked again.
const (
	stdioProbeLimit = 500 * time.Millisecond
	httpProbeLimit  = 3 * time.Second
)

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
	c = &client{server: s, transport: transport, replying: make(chan struct{}, maxReplies)}
	c.life, c.end = context.WithCancel(context.Background())
	c.conn.Handle, c.conn.Abandoned, c.hangUp = c.handle, c.cancelled, c.endSession
	switch transport {
	case stdio:
		err = c.startProcess()
	case eventStream:
		err = c.openEventStream(ctx)
	case streamableHTTP:
		c.conn.Send = c.exchange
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
	err := c.initialize(ctx)
	refusal, refused := errors.AsType[*jsonrpc.Error](err)
	if refused && (unanswered || refusal.Code == unsupportedVersion) && c.discover(ctx) {
		return nil
	}
	return err
}

// A greeting is the result of server/discover or of initialize.
type greeting struct {
	SupportedVersions []string
	ProtocolVersion   string
	Capabilities      map[string]*json.RawMessage
}

// discover reports whether the server speaks the stateless revision.
func (c *client) discover(ctx context.Context) bool {
	c.revision.Store(stateless)
	raw, err := c.conn.Call(ctx, "server/discover", params{Meta: c.meta()})
	if hasCode(err, unsupportedVersion) { // the protocol has such a refusal tried once more
		raw, _ = c.conn.Call(ctx, "server/discover", params{Meta: c.meta()})
	}
	result := decodeAs[greeting](raw)
	c.offers = result.Capabilities
	return slices.Contains(result.SupportedVersions, stateless)
}

func (c *client) initialize(ctx context.Context) error {
	c.revision.Store("")
	raw, err := c.conn.Call(ctx, "initialize", struct {
		ProtocolVersion string   `json:"protocolVersion"`
		Capabilities    struct{} `json:"capabilities"`
		ClientInfo      identity `json:"clientInfo"`
	}{ProtocolVersion: newestHandshake, ClientInfo: identity{"crucible", c.server.options.Version}})
	if err != nil {
		return err
	}
	result := decodeAs[greeting](raw)
	if !slices.Contains([]string{"2024-11-05", "2025-03-26", "2025-06-18", newestHandshake}, result.ProtocolVersion) {
		return fmt.Errorf("it speaks revision %q of the protocol, which this version of crucible does not", result.ProtocolVersion)
	}
	c.offers = result.Capabilities
	c.revision.Store(result.ProtocolVersion)
	err = c.conn.Notify(ctx, "notifications/initialized", nil)
	if err == nil && c.transport == streamableHTTP {
		go c.listen()
	}
	return err
}
