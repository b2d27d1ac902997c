package mcp

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// longAgo is when lists that have changed went stale.
var longAgo = time.Unix(0, 0)

// A server is one configured server, across the connections that are made to it.
type server struct {
	life    context.Context // ends with the Hub
	name    string
	config  Server
	options Options

	dialing chan struct{} // a lock that can be given up on, held while connecting

	mu      sync.Mutex
	client  *client
	started bool  // the first connection has failed, or its lists are in
	failure error // why the first connection failed
	offer   offer
	busy    chan struct{} // closed when the start or refresh under way has ended
	late    bool          // a turn has already waited in vain for busy
	expires time.Time     // when the first list goes stale; zero for never
	warned  []string
}

func startServer(life context.Context, name string, config Server, options Options) *server {
	s := &server{life: life, name: name, config: config, options: options, dialing: make(chan struct{}, 1)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.beginRefresh()
	return s
}

// beginRefresh connects if need be and fetches the lists, in the background. s.mu must be held.
func (s *server) beginRefresh() {
	busy := make(chan struct{})
	s.busy = busy
	go func() {
		defer close(busy)
		c, err := s.connection(s.life)
		if err == nil {
			s.locked(func() { s.expires = time.Time{} })
			s.fetchLists(c)
		} else {
			s.warn("not available: %v", err)
		}
		s.locked(func() { s.started, s.failure, s.busy, s.late = true, err, nil, false })
	}()
}

// settle waits for the work under way, and then for a refresh if the lists were stale at the time
// given. It reports false if ctx ended first.
func (s *server) settle(ctx context.Context, at time.Time) bool {
	if !s.await(ctx) {
		return false
	}
	s.locked(func() {
		if s.busy == nil && !s.expires.IsZero() && s.expires.Before(at) && s.client != nil {
			s.beginRefresh()
		}
	})
	return s.await(ctx)
}

func (s *server) await(ctx context.Context) bool {
	s.mu.Lock()
	busy, late := s.busy, s.late
	s.mu.Unlock()
	if busy == nil || late {
		return true
	}
	select {
	case <-busy:
		return true
	case <-ctx.Done():
		return false
	}
}

// outdate has the lists fetched again for the first turn after the time given.
func (s *server) outdate(at time.Time) {
	s.locked(func() {
		if s.expires.IsZero() || at.Before(s.expires) {
			s.expires = at
		}
	})
}

func (s *server) markLate() {
	s.locked(func() { s.late = s.busy != nil })
	s.warn("no answer after %v; going on without waiting for it", s.options.settle)
}

// connection returns the open connection, and makes a new one if there is none.
func (s *server) connection(ctx context.Context) (*client, error) {
	select {
	case s.dialing <- struct{}{}:
		defer func() { <-s.dialing }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if c := s.current(); c != nil && c.stopped() == nil {
		return c, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, s.options.timeout, s.silence())
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	c, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	s.locked(func() { s.client, s.expires = c, longAgo })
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
	if c := s.current(); c != nil {
		c.close()
	}
}

func (s *server) state() (State, string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !s.started:
		return Starting, ""
	case s.client == nil:
		return Failed, s.failure.Error()
	case s.client.stopped() != nil:
		return Stopped, s.client.stopped().Error()
	}
	return Connected, fmt.Sprintf("%v, revision %s", s.client.transport, s.client.revision())
}

func (s *server) current() *client {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.client
}

func (s *server) offered() offer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.offer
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
