package llm

import (
	"cmp"
	"encoding/json"
	"fmt"
)

// A responsesTool says that it is not strict, or else its optional arguments become required.
type responsesTool struct {
	Type string `json:"type"`
	Tool
	Strict bool `json:"strict"`
}

// An inputItem is a message, a piece of reasoning, a call or a result in a request to Responses.
type inputItem struct {
	Type      string          `json:"type,omitempty"`
	ID        string          `json:"id,omitempty"`
	Role      string          `json:"role,omitempty"`
	Content   any             `json:"content,omitempty"` // a string, or a list of inputPart
	Phase     string          `json:"phase,omitempty"`
	Summary   json.RawMessage `json:"summary,omitempty"`
	Encrypted string          `json:"encrypted_content,omitempty"`
	CallID    string          `json:"call_id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Arguments string          `json:"arguments,omitempty"`
	Output    any             `json:"output,omitempty"` // as Content
}

type inputPart struct {
	Type   string `json:"type"`
	Text   string `json:"text,omitempty"`
	Image  string `json:"image_url,omitempty"`
	Detail string `json:"detail,omitempty"`
}

// renameForResponses turns the options of Chat Completions, extraBody's too, into those of a
// Responses request that the provider does not store.
func (x *exchange) renameForResponses(options map[string]json.RawMessage) {
	for _, name := range []string{"max_tokens", "max_completion_tokens"} {
		if options[name] != nil && options["max_output_tokens"] == nil {
			options["max_output_tokens"] = options[name]
		}
	}
	if effort := options["reasoning_effort"]; effort != nil && string(effort) != "null" {
		options["reasoning"] = fmt.Appendf(nil, `{"effort":%s}`, effort)
	}
	for _, name := range []string{"max_tokens", "max_completion_tokens", "reasoning_effort", "stream_options", "input", "instructions"} {
		delete(options, name)
	}
	options["store"] = []byte("false")
	if options["include"] == nil && !x.quirks.noReasoning {
		options["include"] = []byte(`["reasoning.encrypted_content"]`)
	}
}

// responsesInput returns the history as Responses takes it.
func (x *exchange) responsesInput() (input []inputItem) {
	messages := x.messages()
	if x.quirks.alternate {
		messages = alternate(messages)
	}
	for _, m := range messages {
		switch m.Role {
		case User:
			input = append(input, inputItem{Role: User, Content: m.inputContent()})
		case ToolResult:
			input = append(input, inputItem{Type: "function_call_output", CallID: m.CallID, Output: m.inputContent()})
		case Assistant:
			input = appendReply(input, m)
		}
	}
	return input
}

func (m wireMessage) inputContent() any {
	if len(m.images) == 0 {
		return m.text
	}
	var parts []inputPart
	if !isBlank(m.text) {
		parts = append(parts, inputPart{Type: "input_text", Text: m.text})
	}
	for _, image := range m.images {
		parts = append(parts, inputPart{Type: "input_image", Image: image.url(), Detail: "auto"})
	}
	return parts
}

// appendReply gives a reply back: item by item if it came by this API, and otherwise as its text and its calls.
func appendReply(input []inputItem, m wireMessage) []inputItem {
	items, calls := m.items, m.Calls
	if items == nil {
		items = []outputItem{{Type: "message", Content: []outputText{{Text: m.text}}}}
	}
	appendCall := func() {
		input = append(input, inputItem{Type: "function_call", CallID: calls[0].ID, Name: calls[0].Function.Name, Arguments: calls[0].Function.Arguments})
		calls = calls[1:]
	}
	for _, item := range items {
		switch {
		case item.Type == "reasoning" && item.Encrypted != "": // without it, the provider looks for a stored copy
			input = append(input, inputItem{Type: item.Type, ID: item.ID, Summary: []byte(cmp.Or(item.Summary, "[]")), Encrypted: item.Encrypted})
		case item.Type == "message" && !isBlank(item.text()):
			input = append(input, inputItem{Role: Assistant, Content: item.text(), Phase: item.Phase})
		case item.Type == "function_call" && len(calls) > 0:
			appendCall()
		}
	}
	for len(calls) > 0 {
		appendCall()
	}
	return input
}
