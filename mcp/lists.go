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
	s.locked(func() { s.expires = never })
	var all sync.WaitGroup
	for _, kind := range []string{toolList, promptList, resourceList} {
		if c.offers[kind] != nil {
			all.Go(func() {
				if err := s.fetch(s.life, kind); err != nil {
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

// fetch replaces one list. Tools and prompts are sorted by name, so that a server that shuffles them
// does not change what the model sees, and the first of each name is kept.
func (s *server) fetch(ctx context.Context, kind string) error {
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

// item makes an Item of an entry. For a resource, Remote is its address and Description a line for the model.
func (s *server) item(kind string, e entry) (item Item, err error) {
	item = Item{Server: s.name, Remote: e.Name}
	switch description := cmp.Or(e.Description, e.Title); {
	case kind == resourceList:
		details := []string{cmp.Or(e.URI, e.URITemplate+" (a template: fill in the braces)"), e.Name, e.MimeType, oneLine(e.Description, 300)}
		details = slices.DeleteFunc(details, func(detail string) bool { return detail == "" })
		item.Remote, item.Description = cmp.Or(e.URI, e.URITemplate), strings.Join(details, " | ")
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
