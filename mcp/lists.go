package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"crucible/mcp/jsonrpc"
)

const (
	maxListItems   = 5000
	maxListPages   = 1000
	maxDescription = 8 << 10
	longestTTL     = 24 * 3600 * 1000 // milliseconds
)

// An offer is what a server has listed. Its slices are replaced, never changed.
type offer struct {
	tools, prompts []Item
	resources      []entry
	hasResources   bool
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

// fetchLists connects if need be, which is all that can fail. It stores each list as it arrives, so
// that one that fails or hangs spares the others. A list that cannot be fetched stays as it was.
func (s *server) fetchLists() error {
	c, err := s.connection(s.life)
	if err != nil {
		s.warn("not available: %v", err)
		return err
	}
	s.locked(func() { s.expires, s.offer.hasResources = never, c.offers["resources"] != nil })
	var all sync.WaitGroup
	for kind, fetch := range map[string]func(context.Context) error{"tools": s.fetchTools, "prompts": s.fetchPrompts, "resources": s.fetchResources} {
		if c.offers[kind] != nil {
			all.Go(func() {
				if err := fetch(s.life); err != nil {
					s.warn("cannot list its %s: %v", kind, err)
				}
			})
		}
	}
	all.Wait()
	return nil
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
		if s.client.Load().revision.get() == stateless { // the other revisions announce their changes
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
		more = cursor != nil && !seen[*cursor]
		if more {
			seen[*cursor], size = true, size+len(*cursor)
		}
		if len(listed) > room || more && (len(seen) >= maxListPages || size > jsonrpc.MaxMessage) {
			s.warnOnce(fmt.Sprintf("%s is too long; only its first %d entries are used", method, len(entries)))
			break
		}
	}
	return entries, nil
}

// items sorts by name, so that a server that shuffles its list does not change the model's. It keeps
// the first entry of each name. One that describe refuses is left out with a warning.
func (s *server) items(kind string, entries []entry, describe func(entry) (Item, error)) (items []Item) {
	slices.SortStableFunc(entries, func(a, b entry) int { return strings.Compare(a.Name, b.Name) })
	for _, e := range slices.CompactFunc(entries, func(a, b entry) bool { return a.Name == b.Name }) {
		item, err := describe(e)
		if e.Name == "" {
			err = errors.New("it has no name")
		}
		if err != nil {
			s.warnOnce(fmt.Sprintf("the %s %q is left out: %v", kind, clip(e.Name, 200), err))
			continue
		}
		item.Server, item.Remote = s.name, e.Name
		items = append(items, item)
	}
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
