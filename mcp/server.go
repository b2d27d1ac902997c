package mcp

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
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
