package mcp

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

const (
	maxName   = 64
	maxImages = 8 // of one result
)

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
	uses, exactUses := map[string]int{}, map[string]int{}
	for _, item := range items {
		uses[safeName(item.exactName())]++
		exactUses[item.exactName()]++
	}
	for i, item := range items {
		name := safeName(item.exactName())
		unique := uses[name] == 1 || name == item.exactName() && exactUses[name] == 1
		if !unique || len(name) > maxName {
			sum := sha256.Sum256([]byte(item.Server + "\x00" + item.Remote))
			suffix := fmt.Sprintf("_%x", sum[:4])
			name = name[:min(len(name), maxName-len(suffix))] + suffix
		}
		items[i].Name = name
	}
}

func (item Item) exactName() string { return "mcp__" + item.Server + "__" + item.Remote }

func safeName(name string) string {
	return strings.Map(func(r rune) rune {
		if isNameRune(r) {
			return r
		}
		return '_'
	}, name)
}

func isNameRune(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '-'
}

// Call is CallTool without the images.
func (h *Hub) Call(ctx context.Context, tool Item, args json.RawMessage) (text string, isError bool, err error) {
	result, err := h.call(ctx, tool, args, 0)
	return result.Text, result.IsError, err
}

// A Result is what a tool returned.
type Result struct {
	Text    string   // it names each image
	Images  [][]byte // the content of image files, of a type that has not been checked
	IsError bool     // the tool's own report of a failure
}

// CallTool runs a tool. An error means that no result came.
func (h *Hub) CallTool(ctx context.Context, tool Item, args json.RawMessage) (Result, error) {
	return h.call(ctx, tool, args, maxImages)
}

func (h *Hub) call(ctx context.Context, tool Item, args json.RawMessage, imageLimit int) (Result, error) {
	s, err := h.server(tool.Server)
	if err != nil {
		return Result{}, err
	}
	if isNull(args) {
		args = json.RawMessage("{}")
	}
	var result struct {
		Content           []block
		StructuredContent json.RawMessage
		IsError           bool
	}
	call := func() error { return s.request(ctx, "tools/call", params{Name: tool.Remote, Arguments: args}, &result) }
	// Wrong headers mean that the schema has changed, and that the tool has not run.
	if err = call(); hasStatus(err, http.StatusBadRequest) && hasCode(err, headerMismatch) && s.fetch(ctx, toolList) == nil {
		err = call()
	}
	if err != nil {
		return Result{}, s.errorf("%w", err)
	}
	var parts []string
	var images [][]byte
	hasText := false
	for _, content := range result.Content {
		if content.image != nil && len(images) < imageLimit {
			images = append(images, content.image)
			content.text = strings.Replace(content.text, ", not shown]", "]", 1)
		}
		parts, hasText = append(parts, content.text), hasText || content.isText
	}
	if !hasText && !isNull(result.StructuredContent) { // beside text, it is only a repeat
		parts = append(parts, string(result.StructuredContent))
	}
	return Result{joinContent(parts), images, result.IsError}, nil
}
