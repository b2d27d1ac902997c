package mcp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

func (s *server) fetchResources(ctx context.Context) error {
	entries, err := s.list(ctx, "resources/list")
	if err != nil {
		return err
	}
	templates, _ := s.list(ctx, "resources/templates/list") // servers without any refuse this in many ways
	entries = slices.DeleteFunc(append(entries, templates...), func(e entry) bool { return e.URI+e.URITemplate == "" })
	s.locked(func() { s.offer.resources = entries })
	return nil
}

// HasResources reports whether any server offers resources.
func (h *Hub) HasResources() bool {
	return slices.ContainsFunc(h.servers, func(s *server) bool { return s.offered().hasResources })
}

// ListResources asks the named server, or every server if name is empty, for its resources, and
// describes them for the model.
func (h *Hub) ListResources(ctx context.Context, name string) (string, error) {
	if _, err := h.resourceServer(name); err != nil && name != "" {
		return "", err
	}
	var lines []string
	for _, s := range h.servers {
		if name != "" && s.name != name || !s.offered().hasResources {
			continue
		}
		if err := s.fetchResources(ctx); err != nil && name != "" {
			return "", s.errorf("%w", err)
		} else if err != nil {
			lines = append(lines, s.errorf("%w", err).Error())
			continue
		}
		resources := s.offered().resources
		lines = append(lines, fmt.Sprintf("Resources of server %q (%d):", s.name, len(resources)))
		for _, e := range resources {
			details := []string{cmp.Or(e.URI, e.URITemplate+" (a template: fill in the braces)"), e.Name, e.MimeType, oneLine(e.Description, 300)}
			lines = append(lines, strings.Join(slices.DeleteFunc(details, func(detail string) bool { return detail == "" }), " | "))
		}
	}
	return joinContent(lines), nil
}

// ReadResource returns a resource as text.
func (h *Hub) ReadResource(ctx context.Context, name, uri string) (string, error) {
	s, err := h.resourceServer(name)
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

func (h *Hub) resourceServer(name string) (*server, error) {
	s, err := h.server(name)
	if err == nil && !s.offered().hasResources {
		return nil, s.errorf("it offers no resources")
	}
	return s, err
}
