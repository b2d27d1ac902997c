package llm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A responsesTool says that it is not strict, or else its optional arguments become required.
type responsesTool struct {
	Type string `json:"type"`
	Tool
	Strict bool `json:"strict"`
}

// An item is a message, a piece of reasoning, a call or a result in the Responses API.
type item struct {
	Type      string          `json:"type,omitempty"`
	ID        string          `json:"id,omitempty"`
	Role      string          `json:"role,omitempty"`
	Content   any             `json:"content,omitempty"` // a string, or a list of parts
	Phase     string          `json:"phase,omitempty"`
	Summary   json.RawMessage `json:"summary,omitempty"`
	Encrypted string          `json:"encrypted_content,omitempty"`
	CallID    string          `json:"call_id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Arguments loose           `json:"arguments,omitempty"`
	Output    any             `json:"output,omitempty"` // as Content
}

// renameForResponses turns the options of Chat Completions, extraBody's too, into those of a
// Responses request that the provider does not store.
func (x *exchange) renameForResponses(options map[string]json.RawMessage) {
	if effort := options["reasoning_effort"]; effort != nil && string(effort) != "null" {
		options["reasoning"] = fmt.Appendf(nil, `{"effort":%s}`, effort)
	}
	for _, name := range []string{"max_tokens", "max_completion_tokens", "reasoning_effort", "stream_options", "input", "instructions"} {
		if strings.HasPrefix(name, "max_") && options[name] != nil && options["max_output_tokens"] == nil {
			options["max_output_tokens"] = options[name]
		}
		delete(options, name)
	}
	options["store"] = []byte("false")
	if options["include"] == nil && !x.quirks.noReasoning {
		options["include"] = []byte(`["reasoning.encrypted_content"]`)
	}
}

// responsesInput returns the history as Responses takes it.
func (x *exchange) responsesInput() (input []item) {
	for _, m := range x.alternate(x.messages()) {
		var content any = m.text
		if len(m.images) > 0 {
			content = m.parts("input_text", func(url string) part { return part{Type: "input_image", Image: url, Detail: "auto"} })
		}
		switch m.Role {
		case User:
			input = append(input, item{Role: User, Content: content})
		case ToolResult:
			input = append(input, item{Type: "function_call_output", CallID: m.CallID, Output: content})
		case Assistant:
			input = append(input, m.replyItems()...)
		}
	}
	return input
}

// replyItems gives a reply back: item by item if it came by this API, and otherwise as its text and its calls.
func (m wireMessage) replyItems() (list []item) {
	items, calls := m.items, m.Calls
	if items == nil {
		items = append([]item{{Role: Assistant, Content: m.text}}, slices.Repeat([]item{{Type: "function_call"}}, len(calls))...)
	}
	for _, it := range items {
		if it.Type == "function_call" && len(calls) > 0 {
			it.CallID, it.Name, it.Arguments = calls[0].ID, calls[0].Function.Name, loose(calls[0].Function.Arguments)
			calls = calls[1:]
		}
		// Reasoning that is not encrypted would make the provider look for a stored copy.
		if text, _ := it.Content.(string); !isBlank(text) || it.CallID != "" || it.Encrypted != "" {
			list = append(list, it)
		}
	}
	return list
}

// A responseEvent is one event of a Responses stream.
type responseEvent struct {
	Type     string
	Delta    loose
	Item     outputItem
	Response struct {
		Output     []outputItem
		Error      loose
		Incomplete struct{ Reason string } `json:"incomplete_details"`
		Usage      wireUsage
	}
}

// An outputItem is an item as a reply has it.
type outputItem struct {
	item
	Content []struct{ Text, Refusal string } `json:"content"`
}

// addEvent is addChunk for Responses. Only text is taken from the deltas: some servers stream nothing else.
func (a *assembly) addEvent(e responseEvent) (generated int) {
	before := a.content.Len()
	switch e.Type {
	case "response.output_text.delta", "response.refusal.delta":
		a.addItemText(string(e.Delta))
		a.refusal = a.refusal || e.Type == "response.refusal.delta"
	case "response.output_item.done":
		a.addItem(e.Item)
	case "response.completed", "response.incomplete", "response.failed":
		a.endResponse(e)
	}
	return max(a.content.Len()-before, len(e.Delta))
}

// addItemText starts a new paragraph for each message of the reply.
func (a *assembly) addItemText(text string) {
	if text != "" && a.itemText > 0 && a.itemText == a.content.Len() {
		a.content.WriteString("\n\n")
	}
	a.content.WriteString(text)
}

// addItem takes a finished item, and keeps as much of it as goes back in a request.
func (a *assembly) addItem(it outputItem) {
	kept := item{Type: it.Type}
	switch it.Type {
	case "message":
		streamed := a.itemText < a.content.Len()
		for _, part := range it.Content {
			if a.refusal = a.refusal || part.Refusal != ""; !streamed {
				a.addItemText(part.Text + part.Refusal)
			}
		}
		kept = item{Role: Assistant, Content: strings.TrimPrefix(a.content.String()[a.itemText:], "\n\n"), Phase: it.Phase}
		a.itemText = a.content.Len()
	case "function_call":
		a.calls = append(a.calls, &partialCall{Call: Call{ID: it.CallID, Name: it.Name, Arguments: []byte(it.Arguments)}})
	case "reasoning":
		kept.ID, kept.Summary, kept.Encrypted = it.ID, []byte("[]"), it.Encrypted
	}
	a.size += len(it.Type) + len(it.ID) + len(it.Phase) + len(it.Encrypted) + len(it.CallID) + len(it.Name) + len(it.Arguments)
	a.reasoning.items = append(a.reasoning.items, kept)
}

// endResponse takes the final event, and from it the items that had no event of their own.
func (a *assembly) endResponse(e responseEvent) {
	r, done := e.Response, map[string]int{}
	for _, it := range a.reasoning.items {
		done[cmp.Or(it.Type, "message")]++
	}
	for _, it := range r.Output {
		if done[it.Type]--; done[it.Type] < 0 {
			a.addItem(it)
		}
	}
	if a.itemText < a.content.Len() {
		a.addItem(outputItem{item: item{Type: "message"}})
	}
	a.usage, a.finish = r.Usage.usage(), cmp.Or(r.Incomplete.Reason, "stop")
	if !a.filtered() && (r.Incomplete.Reason != "" || e.Type == "response.incomplete") {
		a.finish = "length"
	}
}
