package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"crucible/mcp/jsonrpc"
)

const (
	maxListItems   = 5000
	maxListPages   = 1000
	maxDescription = 8 << 10
)

// An offer is what a server has listed. Its slices are replaced, never changed.
type offer struct {
	tools        []Tool
	prompts      []Prompt
	resources    []resource
	hasResources bool
}

// fetchLists stores each list as it arrives, so that one that fails or hangs spares the others.
// A list that cannot be fetched stays as it was.
func (s *server) fetchLists(c *client) {
	var all sync.WaitGroup
	fetch := func(offered json.RawMessage, what string, list func() error) {
		if offered == nil {
			return
		}
		all.Go(func() {
			if err := list(); err != nil {
				s.warn("cannot list its %s: %v", what, err)
			}
		})
	}
	s.locked(func() { s.offer.hasResources = c.offers.Resources != nil })
	fetch(c.offers.Tools, "tools", func() error { return s.fetchTools(s.life, c) })
	fetch(c.offers.Prompts, "prompts", s.fetchPrompts)
	fetch(c.offers.Resources, "resources", func() error { return s.fetchResources(s.life) })
	all.Wait()
}

// A page is the result of any of the four list requests.
type page struct {
	Tools, Prompts, Resources, ResourceTemplates []json.RawMessage

	NextCursor *string
	TTL        float64 `json:"ttlMs"`
}

// list returns the entries of every page. A server that lacks the method has an empty list.
func (s *server) list(ctx context.Context, method string) ([]json.RawMessage, error) {
	var entries []json.RawMessage
	var cursor *string
	seen, size := map[string]bool{}, 0
	for {
		var p page
		err := s.request(ctx, method, params{Cursor: cursor}, &p)
		if hasCode(err, jsonrpc.MethodNotFound) {
			return entries, nil
		} else if err != nil {
			s.expireIn(0)
			return nil, err
		}
		s.expireIn(p.TTL)
		for _, entry := range slices.Concat(p.Tools, p.Prompts, p.Resources, p.ResourceTemplates) {
			entries, size = append(entries, entry), size+len(entry)
		}
		cursor = p.NextCursor
		last := cursor == nil || seen[*cursor]
		if !last {
			seen[*cursor], size = true, size+len(*cursor)
		}
		if len(entries) > maxListItems || !last && (len(seen) >= maxListPages || size > jsonrpc.MaxMessage) {
			entries = entries[:min(len(entries), maxListItems)]
			s.warnOnce(fmt.Sprintf("%s is too long; only its first %d entries are used", method, len(entries)))
			return entries, nil
		}
		if last {
			return entries, nil
		}
	}
}

// expireIn notes how long a list stays fresh. Only a stateless server's lists expire: the others
// announce their changes.
func (s *server) expireIn(milliseconds float64) {
	const longest = 24 * time.Hour
	expires := time.Now().Add(time.Duration(min(max(0, milliseconds), float64(longest.Milliseconds()))) * time.Millisecond)
	s.locked(func() {
		if s.client.revision() == stateless && (s.expires.IsZero() || expires.Before(s.expires)) {
			s.expires = expires
		}
	})
}

// parseEntries keeps the first entry of each name. One that parse refuses is left out with a warning.
func parseEntries[T any](s *server, kind string, entries []json.RawMessage, parse func(json.RawMessage) (T, error)) []T {
	var parsed []T
	seen := map[string]bool{}
	for _, entry := range entries {
		name := decodeAs[struct{ Name string }](entry).Name
		if seen[name] {
			continue
		}
		item, err := parse(entry)
		if name == "" {
			err = errors.New("it has no name")
		}
		if err != nil {
			s.warnOnce(fmt.Sprintf("the %s %q is left out: %v", kind, clip(name, 200), err))
			continue
		}
		parsed, seen[name] = append(parsed, item), true
	}
	return parsed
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
