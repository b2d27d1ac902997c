package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"crucible/mcp/jsonrpc"
)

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
		c, err := s.open(ctx, startStdio, stdioProbeLimit)
		if _, exited := errors.AsType[*exitError](err); exited {
			// Some servers exit when the first request is not the handshake.
			return s.open(ctx, startStdio, 0)
		}
		return c, err
	case s.config.URL == "":
		return nil, errors.New(`its entry needs a "command" or a "url"`)
	case s.config.Type == "sse":
		return s.open(ctx, openEventStream, 0)
	}
	c, err := s.open(ctx, newStreamable, httpProbeLimit)
	if hasStatus(err, http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed) {
		if old, err := s.open(ctx, openEventStream, 0); err == nil {
			return old, nil
		} else if !errors.Is(err, errNoEventStream) {
			return nil, err
		}
	}
	return c, err
}

// open makes one connection, on the transport that dial gives the client. Without a probeLimit it
// goes straight to the handshake.
func (s *server) open(ctx context.Context, dial func(context.Context, *client) error, probeLimit time.Duration) (c *client, err error) {
	if s.life.Err() != nil {
		return nil, errClosed
	}
	c = newClient(s)
	if err = dial(ctx, c); err != nil {
		c.end()
		return nil, err
	}
	if probeLimit == 0 {
		err = c.initialize(ctx)
	} else {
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
	err := c.discover(probe)
	if err == nil {
		return nil
	}
	unanswered := probe.Err() != nil
	err = c.initialize(ctx)
	refusal, refused := errors.AsType[*jsonrpc.Error](err)
	if refused && (unanswered || refusal.Code == unsupportedVersion) && c.discover(ctx) == nil {
		return nil
	}
	return err
}

// A greeting is the result of server/discover or of initialize.
type greeting struct {
	SupportedVersions []string
	ProtocolVersion   string
	Capabilities      capabilities
}

// capabilities says what a server offers. Any value but null counts.
type capabilities struct{ Tools, Resources, Prompts any }

func (c *client) discover(ctx context.Context) error {
	c.spoken.Store(stateless)
	raw, err := c.conn.Call(ctx, "server/discover", params{Meta: c.meta()})
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && refusal.Code == unsupportedVersion &&
		slices.Contains(decodeAs[struct{ Supported []string }](refusal.Data).Supported, stateless) {
		raw, err = c.conn.Call(ctx, "server/discover", params{Meta: c.meta()})
	}
	result := decodeAs[greeting](raw)
	if !slices.Contains(result.SupportedVersions, stateless) {
		return cmp.Or(err, errors.New("the server is not stateless"))
	}
	c.offers = result.Capabilities
	return nil
}

func (c *client) initialize(ctx context.Context) error {
	c.spoken.Store("")
	raw, err := c.conn.Call(ctx, "initialize", struct {
		ProtocolVersion string   `json:"protocolVersion"`
		Capabilities    struct{} `json:"capabilities"`
		ClientInfo      identity `json:"clientInfo"`
	}{ProtocolVersion: newestHandshake, ClientInfo: c.identity()})
	if err != nil {
		return err
	}
	result := decodeAs[greeting](raw)
	if !slices.Contains([]string{"2024-11-05", "2025-03-26", "2025-06-18", newestHandshake}, result.ProtocolVersion) {
		return fmt.Errorf("it speaks revision %q of the protocol, which this version of crucible does not", result.ProtocolVersion)
	}
	c.offers = result.Capabilities
	c.spoken.Store(result.ProtocolVersion)
	if err := c.conn.Notify(ctx, "notifications/initialized", nil); err != nil {
		return err
	}
	if t, ok := c.transport.(*streamable); ok {
		go t.listen()
	}
	return nil
}
