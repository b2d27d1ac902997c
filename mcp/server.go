package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"crucible/mcp/jsonrpc"
)

const (
	maxListItems   = 5000
	maxListPages   = 1000
	maxDescription = 8 << 10
	longestTTL     = 24 * 3600 * 1000 // milliseconds
)

// The lists that a server may offer. These are also the names of its capabilities.
const toolList, promptList, resourceList = "tools", "prompts", "resources"

// A server is one configured server, across the connections that are made to it.
type server struct {
	life    context.Context // ends with the Hub
	name    string
	config  Server
	options Options

	dialing    chan struct{}          // a lock that can be given up on, held while connecting
	client     atomic.Pointer[client] // the latest connection
	refreshing sync.Mutex
	refreshed  atomic.Pointer[error] // how the latest refresh ended; nil during the first
	late       atomic.Bool           // a turn has waited in vain for the refresh under way
	lists      sync.Map              // from a kind to its []Item, which is replaced and never changed

	mu      sync.Mutex
	expires time.Time // when the first list goes stale
	warned  []string
}

// refresh connects and fetches the lists, if they were stale at the time given. Each is stored as it
// arrives, so that one that fails or hangs spares the others. A server that never connected is left alone.
func (s *server) refresh(at time.Time) {
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
	var stale bool
	if s.locked(func() { stale = s.expires.Before(at) }); !stale || s.refreshed.Load() != nil && s.client.Load() == nil {
		return
	}
	_, err := s.connection(s.life)
	defer s.refreshed.Store(&err)
	if err != nil {
		s.warn("not available: %v", err)
		return
	}
	s.locked(func() { s.expires = at.AddDate(100, 0, 0) }) // unless the server says otherwise
	each([]string{toolList, promptList, resourceList}, func(kind string) {
		if err := s.fetch(s.life, kind); err != nil {
			s.warn("cannot list its %s: %v", kind, err)
		}
	})
}

func (s *server) locked(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// settle waits for any refresh under way, and then for another if the lists were stale when it began.
func (s *server) settle(ctx context.Context) {
	if s.late.Load() {
		return
	}
	work, done := context.WithCancel(s.life)
	go func(began time.Time) {
		defer done()
		s.refresh(began)
	}(time.Now())
	select {
	case <-work.Done():
	case <-ctx.Done():
	case <-time.After(s.options.settle):
		s.late.Store(true)
		context.AfterFunc(work, func() { s.late.Store(false) })
		s.warn("no answer after %v; going on without waiting for it", s.options.settle)
	}
}

// outdate has the lists fetched again for the first turn after the time given.
func (s *server) outdate(at time.Time) {
	s.locked(func() { s.expires = slices.MinFunc([]time.Time{s.expires, at}, time.Time.Compare) })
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
	ctx, cancel := context.WithTimeoutCause(ctx, s.options.timeout, s.options.silence)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	c, err := s.connect(ctx)
	if err == nil {
		s.client.Store(c)
		s.outdate(time.Time{})
	}
	return c, err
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

func (s *server) warn(format string, args ...any) {
	if s.life.Err() == nil {
		s.options.Warn(clip(s.errorf(format, args...).Error(), 1000))
	}
}

func (s *server) errorf(format string, args ...any) error {
	return fmt.Errorf("MCP server %q: %w", s.name, fmt.Errorf(format, args...))
}

// An entry is a tool, a prompt, a resource or a resource template, as it was listed.
type entry struct {
	Name, Title, Description   string
	InputSchema                json.RawMessage
	Annotations                struct{ ReadOnlyHint bool }
	Execution                  struct{ TaskSupport string }
	Arguments                  []argument
	URI, URITemplate, MimeType string
}

// list returns the entries of every page. A server that lacks the method has an empty list.
func (s *server) list(ctx context.Context, method string) (entries []entry, err error) {
	var cursor *string
	seen, size := map[string]bool{}, 0
	for more := true; more; {
		var page struct {
			Tools, Prompts, Resources, ResourceTemplates []json.RawMessage

			NextCursor *string
			TTL        float64 `json:"ttlMs"`
		}
		err := s.request(ctx, method, params{Cursor: cursor}, &page)
		if hasCode(err, jsonrpc.MethodNotFound) {
			return entries, nil
		}
		if s.client.Load().revision.Load() == stateless { // the other revisions announce their changes
			s.outdate(time.Now().Add(time.Duration(min(max(0, page.TTL), longestTTL)) * time.Millisecond))
		}
		if err != nil {
			return nil, err
		}
		listed := slices.Concat(page.Tools, page.Prompts, page.Resources, page.ResourceTemplates)
		room := maxListItems - len(entries)
		for _, data := range listed[:min(len(listed), room)] {
			var e entry
			json.Unmarshal(data, &e) // a member of the wrong type stays empty, and the others are read
			entries, size = append(entries, e), size+len(data)
		}
		cursor = page.NextCursor
		if more = cursor != nil && !seen[*cursor]; more {
			seen[*cursor], size = true, size+len(*cursor)
		}
		if len(listed) > room || more && (len(seen) >= maxListPages || size > jsonrpc.MaxMessage) {
			s.warnOnce(fmt.Sprintf("%s is too long; only its first %d entries are used", method, len(entries)))
			break
		}
	}
	return entries, nil
}

// fetch replaces one list. Tools and prompts are sorted by name, so that a server that shuffles them
// does not change what the model sees, and the first of each name is kept.
func (s *server) fetch(ctx context.Context, kind string) error {
	if !s.offers(kind) {
		return nil
	}
	entries, err := s.list(ctx, kind+"/list")
	if err != nil {
		return err
	}
	if kind == resourceList {
		templates, _ := s.list(ctx, "resources/templates/list") // servers without any refuse this in many ways
		entries = slices.DeleteFunc(append(entries, templates...), func(e entry) bool { return e.URI+e.URITemplate == "" })
	} else {
		// A tool that runs only as a task would fail on every call. That is no fault of the server's.
		entries = slices.DeleteFunc(entries, func(e entry) bool { return e.Execution.TaskSupport == "required" })
		slices.SortStableFunc(entries, func(a, b entry) int { return strings.Compare(a.Name, b.Name) })
		entries = slices.CompactFunc(entries, func(a, b entry) bool { return a.Name == b.Name })
	}
	var items []Item
	for _, e := range entries {
		if item, err := s.item(kind, e); err == nil {
			items = append(items, item)
		} else {
			s.warnOnce(fmt.Sprintf("the %s %q is left out: %v", strings.TrimSuffix(kind, "s"), clip(e.Name, 200), err))
		}
	}
	s.lists.Store(kind, items)
	return nil
}

// item makes an Item of an entry. For a resource, Name is its address and Description a line for the model.
func (s *server) item(kind string, e entry) (item Item, err error) {
	item = Item{Server: s.name, Remote: e.Name}
	switch description := cmp.Or(e.Description, e.Title); {
	case kind == resourceList:
		details := []string{cmp.Or(e.URI, e.URITemplate+" (a template: fill in the braces)"), e.Name, e.MimeType, oneLine(e.Description, 300)}
		details = slices.DeleteFunc(details, func(detail string) bool { return detail == "" })
		item.Name, item.Description = cmp.Or(e.URI, e.URITemplate), strings.Join(details, " | ")
	case e.Name == "":
		err = errors.New("it has no name")
	case kind == promptList:
		item.Description, item.arguments = oneLine(description, 300), e.Arguments
	default:
		item.Description, item.ReadOnly = clip(description, maxDescription), e.Annotations.ReadOnlyHint
		if item.Schema, err = modelSchema(e.InputSchema); err == nil && s.client.Load().mirrorsHeaders() {
			item.marks, err = findMarks(decodeAs[schema](e.InputSchema))
		}
	}
	return item, err
}

func (s *server) offers(kind string) bool {
	c := s.client.Load()
	return c != nil && c.greeting.Capabilities[kind] != nil
}

func (s *server) listed(kind string) []Item {
	stored, _ := s.lists.Load(kind)
	items, _ := stored.([]Item)
	return items
}

// warnOnce is for what each refresh would find again. A server gets 20 such warnings.
func (s *server) warnOnce(warning string) {
	fresh := false
	s.locked(func() {
		if fresh = len(s.warned) < 20 && !slices.Contains(s.warned, warning); fresh {
			s.warned = append(s.warned, warning)
		}
	})
	if fresh {
		s.warn("%s", warning)
	}
}

func hasCode(err error, code int) bool {
	failure, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && failure.Code == code
}
