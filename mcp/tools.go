package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

func (s *server) fetchTools(ctx context.Context) error {
	entries, err := s.list(ctx, "tools/list")
	if err != nil {
		return err
	}
	// A tool that runs only as a task would fail on every call. That is no fault of the server's.
	entries = slices.DeleteFunc(entries, func(e entry) bool { return e.Execution.TaskSupport == "required" })
	tools := s.items("tool", entries, func(e entry) (tool Item, err error) {
		tool = Item{Description: clip(cmp.Or(e.Description, e.Title), maxDescription), ReadOnly: e.Annotations.ReadOnlyHint}
		if tool.Schema, err = modelSchema(e.InputSchema); err == nil && s.current().mirrorsHeaders() {
			tool.marks, err = findMarks(decodeAs[schema](e.InputSchema))
		}
		return tool, err
	})
	s.locked(func() { s.offer.tools = tools })
	return nil
}

// Call is CallTool without the images.
func (h *Hub) Call(ctx context.Context, tool Item, args json.RawMessage) (text string, isError bool, err error) {
	result, err := h.call(ctx, tool, args, 0)
	return result.Text, result.IsError, err
}

// maxImages is how many images of one result are kept.
const maxImages = 8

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
	if len(args) == 0 || string(args) == "null" {
		args = json.RawMessage("{}")
	}
	var result struct {
		Content           []block
		StructuredContent json.RawMessage
		IsError           bool
	}
	call := func() error { return s.request(ctx, "tools/call", params{Name: tool.Remote, Arguments: args}, &result) }
	// Wrong headers mean that the schema has changed, and that the tool has not run.
	if err = call(); hasStatus(err, http.StatusBadRequest) && hasCode(err, headerMismatch) && s.fetchTools(ctx) == nil {
		err = call()
	}
	if err != nil {
		return Result{}, s.errorf("%w", err)
	}
	var parts []string
	var images [][]byte
	for _, content := range result.Content {
		if content.image != nil && len(images) < imageLimit {
			images = append(images, content.image)
			content.text = strings.Replace(content.text, ", not shown]", "]", 1)
		}
		parts = append(parts, content.text)
	}
	// Where there is text, structured content only repeats it.
	hasText := slices.ContainsFunc(result.Content, func(b block) bool { return b.isText })
	if !hasText && result.StructuredContent != nil && string(result.StructuredContent) != "null" {
		parts = append(parts, string(result.StructuredContent))
	}
	return Result{joinContent(parts), images, result.IsError}, nil
}
