package mcp

import (
	"context"
	"encoding/json"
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
