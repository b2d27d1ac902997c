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
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"sync"
	"time"
)

const (
	timeoutVariable = "CRUCIBLE_MCP_TIMEOUT"
	defaultTimeout  = time.Minute
	settleLimit     = 10 * time.Second
	maxName         = 64
	maxImages       = 8 // of one result
)

var errClosed = errors.New("the connection was closed")

// A Server says how to reach one server: by running Command, or at URL.
type Server struct {
	Type    string // "sse" goes straight to HTTP+SSE; otherwise the transport is found out
	Command string
	Args    []string
	Dir     string // where Command runs, if not in that of the Options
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
	silence error         // what a longer wait ends in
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
	options.timeout, options.settle = cmp.Or(options.timeout, defaultTimeout), cmp.Or(options.settle, settleLimit)
	options.silence = fmt.Errorf("no answer in %v (%s sets this limit)", options.timeout, timeoutVariable)
	life, stop := context.WithCancelCause(context.Background())
	hub := &Hub{stop: stop}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		s := &server{life: life, name: name, config: servers[name], options: options, dialing: make(chan struct{}, 1)}
		go s.refresh(time.Now())
		hub.servers = append(hub.servers, s)
	}
	return hub
}

// Settle brings the lists up to date for a turn. It waits for servers that are still starting, and
// fetches again what has changed or expired, for 10 s at most. A server that misses that limit goes
// on in the background, and is not waited for again until it has caught up.
func (h *Hub) Settle(ctx context.Context) { each(h.servers, func(s *server) { s.settle(ctx) }) }

// Close ends every connection and every server process, and returns within about a second.
func (h *Hub) Close() {
	h.stop(errClosed)
	each(h.servers, func(s *server) {
		s.dialing <- struct{}{} // a connection that is being made cleans up after itself
		defer func() { <-s.dialing }()
		if c := s.client.Load(); c != nil {
			c.close()
		}
	})
}

// each runs for all items at once, and waits.
func each[T any](items []T, run func(T)) {
	var all sync.WaitGroup
	for _, item := range items {
		all.Go(func() { run(item) })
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
func (h *Hub) Status() (all []Status) {
	tools, prompts := h.Tools(), h.Prompts()
	for _, s := range h.servers {
		status := Status{Name: s.name, Tools: s.namesIn(tools), Resources: s.namesIn(s.listed(resourceList)), Prompts: s.namesIn(prompts)}
		switch outcome, c := s.refreshed.Load(), s.client.Load(); {
		case outcome == nil:
			status.State = Starting
		case c == nil:
			status.State, status.Detail = Failed, (*outcome).Error()
		case c.stopped() != nil:
			status.State, status.Detail = Stopped, c.stopped().Error()
		default:
			status.State, status.Detail = Connected, fmt.Sprint(c.transport, ", revision ", c.revision.Load())
		}
		all = append(all, status)
	}
	return all
}

func (s *server) namesIn(items []Item) (names []string) {
	for _, item := range items {
		if item.Server == s.name {
			names = append(names, item.Name)
		}
	}
	return names
}

// server finds a server by name. With a kind, it must offer that list.
func (h *Hub) server(name, kind string) (*server, error) {
	var names []string
	for _, s := range h.servers {
		if s.name == name && kind != "" && !s.offers(kind) {
			return nil, s.errorf("it offers no %s", kind)
		} else if s.name == name {
			return s, nil
		}
		names = append(names, s.name)
	}
	return nil, fmt.Errorf("there is no MCP server named %q; the servers are %q", name, names)
}

// An Item is a server's tool, or its template for a prompt, which the user runs as a command.
type Item struct {
	Name        string // mcp__server__remote, in a form that model APIs accept
	Server      string
	Remote      string // the server's own name for it
	Description string

	Schema   json.RawMessage // a tool's, mended for the model
	ReadOnly bool            // the server's own claim about a tool

	marks     marks      // a tool's
	arguments []argument // a prompt's
}

// Tools returns the tools that are known now, in a fixed order.
func (h *Hub) Tools() []Item { return h.gather(toolList) }

// Prompts returns the prompts that are known now, in a fixed order.
func (h *Hub) Prompts() []Item { return h.gather(promptList) }

func (h *Hub) gather(kind string) (items []Item) {
	for _, s := range h.servers {
		items = append(items, s.listed(kind)...)
	}
	assignNames(items)
	return items
}

// assignNames keeps to the letters and the length that model APIs allow. A name that is too long or
// would clash ends in a hash of the real one, so it is the same in every run; in a clash, a name
// that needed no change stays.
func assignNames(items []Item) {
	uses, exactUses, unsafe := map[string]int{}, map[string]int{}, regexp.MustCompile(`[^\w-]`)
	for i, item := range items {
		items[i].Name = "mcp__" + item.Server + "__" + item.Remote
		uses[unsafe.ReplaceAllString(items[i].Name, "_")]++
		exactUses[items[i].Name]++
	}
	for i, item := range items {
		name := unsafe.ReplaceAllString(item.Name, "_")
		unique := uses[name] == 1 || name == item.Name && exactUses[name] == 1
		if !unique || len(name) > maxName {
			sum := sha256.Sum256([]byte(item.Server + "\x00" + item.Remote))
			suffix := fmt.Sprintf("_%x", sum[:4])
			name = name[:min(len(name), maxName-len(suffix))] + suffix
		}
		items[i].Name = name
	}
}

// HasResources reports whether any server offers resources.
func (h *Hub) HasResources() bool {
	return slices.ContainsFunc(h.servers, func(s *server) bool { return s.offers(resourceList) })
}

// ListResources asks the named server, or every server if name is empty, for its resources, and
// describes them for the model.
func (h *Hub) ListResources(ctx context.Context, name string) (string, error) {
	if _, err := h.server(name, resourceList); err != nil && name != "" {
		return "", err
	}
	var lines []string
	for _, s := range h.servers {
		if name != "" && s.name != name || !s.offers(resourceList) {
			continue
		}
		if err := s.fetch(ctx, resourceList); err != nil && name != "" {
			return "", s.errorf("%w", err)
		} else if err != nil {
			lines = append(lines, s.errorf("%w", err).Error())
			continue
		}
		resources := s.listed(resourceList)
		lines = append(lines, fmt.Sprintf("Resources of server %q (%d):", s.name, len(resources)))
		for _, resource := range resources {
			lines = append(lines, resource.Description)
		}
	}
	return joinContent(lines), nil
}

// ReadResource returns a resource as text.
func (h *Hub) ReadResource(ctx context.Context, name, uri string) (string, error) {
	s, err := h.server(name, resourceList)
	if err != nil {
		return "", err
	}
	var result struct{ Contents []contents }
	if err := s.request(ctx, "resources/read", params{URI: uri}, &result); err != nil {
		return "", s.errorf("%w", err)
	}
	if len(result.Contents) == 1 {
		return joinContent([]string{result.Contents[0].body()}), nil
	}
	var parts []string
	for _, part := range result.Contents {
		parts = append(parts, part.String())
	}
	return joinContent(parts), nil
}
