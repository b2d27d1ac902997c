package llm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strconv"
	"strings"
)

type wireMessage struct {
	Role             string            `json:"role"`
	Content          any               `json:"content"` // a string, a list of one markedText, or nil
	Calls            []wireCall        `json:"tool_calls,omitempty"`
	CallID           string            `json:"tool_call_id,omitempty"`
	ReasoningContent *string           `json:"reasoning_content,omitempty"`
	Reasoning        string            `json:"reasoning,omitempty"`
	Blocks           []thinkingBlock   `json:"thinking_blocks,omitempty"`
	Details          []reasoningDetail `json:"reasoning_details,omitempty"`
}

type wireCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	ExtraContent   json.RawMessage `json:"extra_content,omitempty"`
	ProviderFields json.RawMessage `json:"provider_specific_fields,omitempty"`
}

type wireTool struct {
	Type     string `json:"type"`
	Function Tool   `json:"function"`
}

type markedText struct {
	Type         string          `json:"type"`
	Text         string          `json:"text"`
	CacheControl json.RawMessage `json:"cache_control"`
}

const (
	noOutput = "(no output)"
	noResult = "Interrupted: this call has no result, and may or may not have run."

	// standInSignature is the value that Gemini accepts on a call that it did not make.
	standInSignature = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`
)

// size is about the number of bytes that the model will read.
func (r Request) size() int {
	size := len(r.System)
	for _, tool := range r.Tools {
		size += len(tool.Description) + len(tool.Parameters)
	}
	for _, m := range r.Messages {
		size += len(m.Content)
		for _, call := range m.Calls {
			size += len(call.Arguments)
		}
	}
	return size
}

// body encodes the request. The same history gives the same bytes, so that prefix caches hit.
func (x *exchange) body() ([]byte, error) {
	size := x.size()
	out := bytes.NewBuffer(make([]byte, 0, size+size/8+128*len(x.Messages)+2048))
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	var failure error
	write := func(before string, value any) {
		out.WriteString(before)
		failure = cmp.Or(failure, encoder.Encode(value))
		out.Truncate(out.Len() - 1) // the encoder's newline
	}

	write(`{"model":`, x.Model)
	options := x.options()
	for _, name := range slices.Sorted(maps.Keys(options)) {
		write(",", name)
		write(":", options[name])
	}
	if tools := x.tools(); len(tools) > 0 {
		write(`,"tools":`, tools)
		if (x.NoCalls || len(x.Tools) == 0) && !x.quirks.noToolChoice {
			write(`,"tool_choice":`, "none")
		}
	}
	out.WriteString(`,"messages":[`)
	messages, separator := x.messages(), ""
	for i := range messages {
		write(separator, &messages[i])
		separator = ","
	}
	out.WriteString("]}")
	return out.Bytes(), failure
}

func (x *exchange) options() map[string]json.RawMessage {
	extra, options := x.client.config.ExtraBody, map[string]json.RawMessage{}
	options["stream"] = strconv.AppendBool(nil, x.stream)
	if x.MaxTokens > 0 && extra["max_tokens"] == nil && extra["max_completion_tokens"] == nil {
		name := "max_tokens"
		if x.quirks.newCapName {
			name = "max_completion_tokens"
		}
		options[name] = []byte(strconv.Itoa(x.MaxTokens))
	}
	if x.stream && !x.quirks.noStreamOptions {
		options["stream_options"] = []byte(`{"include_usage":true}`)
	}
	if x.stream { // a probe stays minimal: a thinking budget would not fit its cap
		maps.Copy(options, extra)
	}
	if x.quirks.noEffort && len(x.Tools) > 0 {
		options["reasoning_effort"] = []byte(`"none"`)
	}
	maps.DeleteFunc(options, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	return options
}

func (x *exchange) tools() (tools []wireTool) {
	for _, tool := range x.Tools {
		tools = append(tools, wireTool{"function", tool})
	}
	// Anthropic refuses a history with calls unless some tool is listed.
	if tools == nil && slices.ContainsFunc(x.Messages, func(m Message) bool { return len(m.Calls) > 0 }) {
		tools = []wireTool{{"function", Tool{"none", "No tool is available.", []byte(`{"type":"object","properties":{}}`)}}}
	}
	return tools
}

// messages returns the history in a form that every provider takes: each call is followed
// directly by one result, no result lacks its call, and nothing is empty. It also sets x.prefix.
func (x *exchange) messages() []wireMessage {
	out := make([]wireMessage, 0, len(x.Messages)+1)
	if x.System != "" {
		out = append(out, wireMessage{Role: "system", Content: x.System})
	}
	var prefix maphash.Hash
	prefix.SetSeed(x.client.seed)
	maphash.WriteComparable(&prefix, x.quirks.epoch)
	prefix.WriteString(x.System)
	for _, tool := range x.Tools {
		prefix.WriteString(tool.Name)
		prefix.WriteString(tool.Description)
		prefix.Write(tool.Parameters)
	}
	for i, m := range x.Messages {
		switch {
		case m.Role == Assistant && (len(m.Calls) > 0 || !isBlank(m.Text())):
			out = append(out, x.assistant(m, prefix.Sum64(), len(out)))
			out = appendResults(out, m.Calls, x.Messages[i+1:])
		case m.Role != Assistant && m.Role != ToolResult && !isBlank(m.Content):
			out = append(out, wireMessage{Role: User, Content: m.Content})
		}
		prefix.WriteString(m.Content)
		for _, call := range m.Calls {
			prefix.Write(call.Arguments)
		}
	}
	x.prefix = prefix.Sum64()

	// Claude caches only up to a mark: one after the system message, and one at the end.
	if len(out) > 0 && x.stream && x.isFor("claude", "anthropic") && !x.quirks.noCacheMarks {
		for _, m := range []*wireMessage{&out[0], &out[len(out)-1]} {
			if text, ok := m.Content.(string); ok {
				m.Content = []markedText{{"text", text, []byte(`{"type":"ephemeral"}`)}}
			}
		}
	}
	return out
}

// assistant converts a reply that will stand at position in the request. Reasoning,
// signatures and call ids go back only to the model that made them.
func (x *exchange) assistant(m Message, prefix uint64, position int) wireMessage {
	own := m.Model == x.Model
	if !own {
		m = m.Saved()
	}
	w := wireMessage{Role: Assistant}
	if !isBlank(m.Content) {
		w.Content = m.Content
	}
	for i, call := range m.Calls {
		c := wireCall{ID: call.ID, Type: "function"}
		c.Function.Name, c.Function.Arguments = plainName(call.Name), cmp.Or(string(call.Arguments), "{}")
		if !own || x.quirks.plainIDs || c.ID == "" {
			c.ID = fmt.Sprintf("c%08d", position+i) // nine letters and digits suit every provider
		}
		if own && !x.quirks.noReasoning {
			c.ExtraContent, c.ProviderFields = call.ExtraContent, call.ProviderFields
		}
		if x.quirks.signCalls && c.ExtraContent == nil && i == 0 {
			c.ExtraContent = []byte(standInSignature)
		}
		w.Calls = append(w.Calls, c)
	}
	if x.quirks.noReasoning {
		return w
	}
	r := m.Reasoning
	if r.prefix == prefix {
		w.Blocks, w.Details = r.blocks, r.details
	}
	switch signed := len(r.blocks)+len(r.details) > 0; {
	case x.quirks.reasoningKey || !signed && r.field == "reasoning_content":
		w.ReasoningContent = new(r.text)
	case !signed:
		w.Reasoning = r.text
	}
	return w
}

// appendResults answers the calls of out's last message from the results that precede the next reply.
func appendResults(out []wireMessage, calls []Call, after []Message) []wireMessage {
	if next := slices.IndexFunc(after, func(m Message) bool { return m.Role == Assistant }); next >= 0 {
		after = after[:next]
	}
	for i, sent := range out[len(out)-1].Calls {
		content := noResult
		if found := slices.IndexFunc(after, func(m Message) bool { return m.Role == ToolResult && m.CallID == calls[i].ID }); found >= 0 {
			content = after[found].Content
		}
		if isBlank(content) {
			content = noOutput
		}
		out = append(out, wireMessage{Role: ToolResult, Content: content, CallID: sent.ID})
	}
	return out
}

// plainName keeps a name that a model made up from spoiling every later request.
func plainName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
	return cmp.Or(name[:min(len(name), 64)], "unnamed")
}

func isBlank(s string) bool { return strings.TrimSpace(s) == "" }
