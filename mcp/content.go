package mcp

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// A block is one piece of a tool's result or of a prompt. Anything but text is named in brackets.
type block struct {
	text   string
	image  []byte
	isText bool // the server gave text, and not a thing that is only named
}

// UnmarshalJSON keeps only text and images, since a result may have a hundred thousand blocks.
func (b *block) UnmarshalJSON(data []byte) error {
	var sent struct {
		Type, Text, Data, MimeType, URI, Name string
		Resource                              contents
	}
	err := json.Unmarshal(data, &sent)
	switch sent.Type {
	case "text", "":
		b.text, b.isText = sent.Text, sent.Text != ""
	case "image":
		b.text, b.image = notShown(sent.Type, sent.MimeType, sent.Data), decoded(sent.Data)
	case "audio":
		b.text = notShown(sent.Type, sent.MimeType, sent.Data)
	case "resource_link":
		b.text = fmt.Sprintf("[link to the resource %q: %s]", sent.Name, sent.URI)
	case "resource":
		b.text = sent.Resource.String()
		if strings.HasPrefix(sent.Resource.MimeType, "image/") && isBinary(decoded(sent.Resource.Blob)) {
			b.image = decoded(sent.Resource.Blob)
		}
	default: // its members may have any shape
		b.text, err = fmt.Sprintf("[content of type %q, not shown]", sent.Type), nil
	}
	return err
}

// contents is the body of a resource.
type contents struct{ URI, MimeType, Text, Blob string }

func (c contents) String() string { return fmt.Sprintf("[resource %s]\n%s", c.URI, c.body()) }

// body also shows a blob that turns out to be text.
func (c contents) body() string {
	if c.Blob == "" {
		return c.Text
	}
	if data := decoded(c.Blob); data != nil && !isBinary(data) {
		return string(data)
	}
	return notShown("binary data", c.MimeType, c.Blob)
}

func isBinary(data []byte) bool {
	return !utf8.Valid(data) || slices.ContainsFunc(data, func(b byte) bool { return b < ' ' && b != '\n' && b != '\r' && b != '\t' })
}

// decoded returns nil for anything but base64 with something in it.
func decoded(encoded string) []byte {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	if err != nil || len(data) == 0 {
		return nil
	}
	return data
}

func notShown(kind, mimeType, encoded string) string {
	size := base64.RawStdEncoding.DecodedLen(len(strings.TrimRight(encoded, "=")))
	return fmt.Sprintf("[%s, %s, %d bytes, not shown]", kind, cmp.Or(mimeType, "unknown type"), size)
}

func joinContent(parts []string) string { return cmp.Or(strings.Join(parts, "\n"), "(no content)") }

func oneLine(text string, limit int) string {
	return clip(strings.Join(strings.Fields(text), " "), limit)
}

// clip cuts text to about limit bytes, between characters.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// HasResources reports whether any server offers resources.
func (h *Hub) HasResources() bool { return slices.ContainsFunc(h.servers, (*server).hasResources) }

func (s *server) hasResources() bool {
	c := s.client.Load()
	return c != nil && c.offers[resourceList] != nil
}

// ListResources asks the named server, or every server if name is empty, for its resources, and
// describes them for the model.
func (h *Hub) ListResources(ctx context.Context, name string) (string, error) {
	if _, err := h.resourceServer(name); err != nil && name != "" {
		return "", err
	}
	var lines []string
	for _, s := range h.servers {
		if name != "" && s.name != name || !s.hasResources() {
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
	if err == nil && !s.hasResources() {
		return nil, s.errorf("it offers no resources")
	}
	return s, err
}
