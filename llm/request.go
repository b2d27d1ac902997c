package llm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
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
	if x.usesResponses() {
		write(`,"instructions":`, x.System)
		write(`,"input":`, x.responsesInput())
	} else {
		write(`,"messages":`, x.chatMessages())
	}
	out.WriteString("}")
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
	if x.CacheKey != "" && !x.quirks.noCacheKey {
		options["prompt_cache_key"], _ = json.Marshal(x.CacheKey)
	}
	if x.stream { // a probe stays minimal: a thinking budget would not fit its cap
		maps.Copy(options, extra)
	}
	x.addEffort(options)
	if x.usesResponses() {
		x.renameForResponses(options)
	}
	maps.DeleteFunc(options, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	return options
}

type chatTool struct {
	Type     string `json:"type"`
	Function Tool   `json:"function"`
}

func (x *exchange) tools() (list []any) {
	tools := x.Tools
	// Anthropic refuses a history with calls unless some tool is listed.
	if len(tools) == 0 && slices.ContainsFunc(x.Messages, func(m Message) bool { return len(m.Calls) > 0 }) {
		tools = []Tool{{"none", "No tool is available.", []byte(`{"type":"object","properties":{}}`)}}
	}
	for _, tool := range tools {
		tool.Parameters = simplify(tool.Parameters, x.quirks.schemas)
		if x.usesResponses() {
			list = append(list, responsesTool{Type: "function", Tool: tool})
		} else {
			list = append(list, chatTool{"function", tool})
		}
	}
	return list
}
