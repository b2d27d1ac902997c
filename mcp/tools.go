package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
)

// A Tool is a server's tool, as it is shown to the model.
type Tool struct {
	Name        string // mcp__server__tool, in a form that model APIs accept
	Server      string
	Remote      string // the server's own name for it
	Description string
	Schema      json.RawMessage
	ReadOnly    bool // the server's own claim

	marks marks
}

// Tools returns the tools that are known now, sorted by name.
func (h *Hub) Tools() []Tool {
	var tools []Tool
	for _, s := range h.servers {
		tools = append(tools, s.offered().tools...)
	}
	names := make([]naming, len(tools))
	for i, tool := range tools {
		names[i] = naming{&tools[i].Name, tool.Server, tool.Remote}
	}
	assignNames(names)
	slices.SortFunc(tools, func(a, b Tool) int { return strings.Compare(a.Name, b.Name) })
	return tools
}

type listedTool struct {
	Name, Title, Description string
	InputSchema              json.RawMessage
	Annotations              struct{ ReadOnlyHint json.RawMessage }
	Execution                struct{ TaskSupport string }
}

func (s *server) fetchTools(ctx context.Context, c *client) error {
	entries, err := s.list(ctx, "tools/list")
	if err != nil {
		return err
	}
	// A tool that runs only as a task would fail on every call. That is no fault of the server's.
	entries = slices.DeleteFunc(entries, func(entry json.RawMessage) bool {
		return decodeAs[listedTool](entry).Execution.TaskSupport == "required"
	})
	tools := parseEntries(s, "tool", entries, func(entry json.RawMessage) (tool Tool, err error) {
		var listed listedTool
		if json.Unmarshal(entry, &listed) != nil {
			return tool, errors.New("its entry is malformed")
		}
		tool = Tool{
			Server: s.name, Remote: listed.Name,
			Description: clip(cmp.Or(listed.Description, listed.Title), maxDescription),
			ReadOnly:    decodeAs[bool](listed.Annotations.ReadOnlyHint),
		}
		if tool.Schema, err = modelSchema(listed.InputSchema); err == nil && c.mirrorsHeaders() {
			tool.marks, err = findMarks(decodeAs[schema](listed.InputSchema))
		}
		return tool, err
	})
	s.locked(func() { s.offer.tools = tools })
	return nil
}

// Call runs a tool and returns its result as text. isError is the tool's own report of a failure,
// and err means that no result came.
func (h *Hub) Call(ctx context.Context, tool Tool, args json.RawMessage) (text string, isError bool, err error) {
	s, err := h.server(tool.Server)
	if err != nil {
		return "", false, err
	}
	if len(args) == 0 || string(args) == "null" {
		args = json.RawMessage("{}")
	}
	var result struct {
		Content           []block
		StructuredContent json.RawMessage
		IsError           bool
	}
	call := func() error {
		p := params{Name: tool.Remote, Arguments: args, mirrored: s.marksOf(tool.Remote).headers(args)}
		return s.request(ctx, "tools/call", p, &result)
	}
	// Wrong headers mean that the schema has changed, and that the tool has not run.
	if err = call(); hasStatus(err, http.StatusBadRequest) && hasCode(err, headerMismatch) && s.fetchTools(ctx, s.current()) == nil {
		err = call()
	}
	if err != nil {
		return "", false, s.errorf("%w", err)
	}
	var parts []string
	for _, content := range result.Content {
		parts = append(parts, content.String())
	}
	// Where there is text, structured content only repeats it.
	hasText := slices.ContainsFunc(result.Content, func(b block) bool { return b.Text != "" })
	if !hasText && result.StructuredContent != nil && string(result.StructuredContent) != "null" {
		parts = append(parts, string(result.StructuredContent))
	}
	return joinContent(parts), result.IsError, nil
}

func (s *server) marksOf(remote string) marks {
	for _, tool := range s.offered().tools {
		if tool.Remote == remote {
			return tool.marks
		}
	}
	return nil
}
