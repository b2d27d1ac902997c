// Package mcp is a client for the Model Context Protocol.
//
// A Hub connects to every configured server at once and presents their tools, resources and
// prompts under names and schemas that model APIs accept. It speaks stdio, Streamable HTTP and the
// older HTTP+SSE, in the four revisions that open with a handshake and in the stateless one, and
// finds out by itself which of them a server uses.
//
// A server is not trusted to behave. What it sends has a size limit and what is asked of it has a
// time limit. A failure costs only that server, list or call, and a server that stopped is started
// again when it is next needed. The client declares no capability, so a server cannot ask for the
// user's input, the model or the project's folders. Whether a call may be made is not decided here.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	timeoutVariable = "CRUCIBLE_MCP_TIMEOUT"
	defaultTimeout  = time.Minute
	settleLimit     = 10 * time.Second
)

var errClosed = errors.New("the connection was closed")

// A Server says how to reach one server: by running Command, or at URL.
type Server struct {
	Type    string // "sse" goes straight to HTTP+SSE; otherwise the transport is found out
	Command string
	Args    []string
	Env     map[string]string
	URL     string
	Headers map[string]string
}

// Options holds what all of a Hub's servers share.
type Options struct {
	Dir       string            // where commands run
	Version   string            // crucible's, for servers to see
	Transport http.RoundTripper // carries the requests to URLs
	Warn      func(string)      // called from any goroutine, with text that may come from a server

	timeout time.Duration // the longest wait for a start, an answer or a sign of progress
	settle  time.Duration
}

// A Hub is a set of servers. It is safe for concurrent use.
type Hub struct {
	servers []*server // sorted by name
	stop    context.CancelCauseFunc
}

// Start connects to the servers in the background. The Hub must be closed.
func Start(servers map[string]Server, options Options) *Hub {
	setting := os.Getenv(timeoutVariable)
	if timeout, err := time.ParseDuration(setting); err == nil && timeout > 0 {
		options.timeout = timeout
	} else if setting != "" {
		options.Warn(fmt.Sprintf("%s=%q is ignored: it must be a duration, such as 90s or 10m", timeoutVariable, setting))
	}
	options.timeout = cmp.Or(options.timeout, defaultTimeout)
	options.settle = cmp.Or(options.settle, settleLimit)
	life, stop := context.WithCancelCause(context.Background())
	hub := &Hub{stop: stop}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		s := &server{life: life, name: name, config: servers[name], options: options, dialing: make(chan struct{}, 1)}
		s.refresh(time.Now())
		hub.servers = append(hub.servers, s)
	}
	return hub
}

// Settle brings the lists up to date for a turn. It waits for servers that are still starting, and
// fetches again what has changed or expired, for 10 s at most. A server that misses that limit goes
// on in the background, and is not waited for again until it has caught up.
func (h *Hub) Settle(ctx context.Context) { h.each(func(s *server) { s.settle(ctx) }) }

// Close ends every connection and every server process, and returns within about a second.
func (h *Hub) Close() {
	h.stop(errClosed)
	h.each((*server).close)
}

// each runs for all servers at once, and waits.
func (h *Hub) each(run func(*server)) {
	var all sync.WaitGroup
	for _, s := range h.servers {
		all.Go(func() { run(s) })
	}
	all.Wait()
}

// A State says whether a server can be used.
type State string

// The states of a server.
const (
	Starting  State = "starting"
	Connected State = "connected"
	Stopped   State = "stopped" // it was connected, and is started again when it is next needed
	Failed    State = "failed"  // it never connected
)

// A Status describes one server. Its text may come from the server.
type Status struct {
	Name      string
	State     State
	Detail    string   // the transport and revision, or what went wrong
	Tools     []string // as the model sees them
	Resources []string // URIs and URI templates
	Prompts   []string // as commands, without the slash
}

// Status describes every server, in the order of their names. It does not wait.
func (h *Hub) Status() []Status {
	all, byName := make([]Status, len(h.servers)), map[string]*Status{}
	for i, s := range h.servers {
		all[i], byName[s.name] = s.status(), &all[i]
	}
	for _, tool := range h.Tools() {
		byName[tool.Server].Tools = append(byName[tool.Server].Tools, tool.Name)
	}
	for _, prompt := range h.Prompts() {
		byName[prompt.Server].Prompts = append(byName[prompt.Server].Prompts, prompt.Name)
	}
	return all
}

func (h *Hub) server(name string) (*server, error) {
	var names []string
	for _, s := range h.servers {
		if s.name == name {
			return s, nil
		}
		names = append(names, s.name)
	}
	return nil, fmt.Errorf("there is no MCP server named %q; the servers are %q", name, names)
}
