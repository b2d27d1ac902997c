package llm

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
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
		if (x.NoCalls || len(x.Tools) == 0) && !x.quirks.refuses("tool_choice") {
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
	extra, options := x.client.config.ExtraBody, map[string]json.RawMessage{"stream": strconv.AppendBool(nil, x.stream)}
	if x.MaxTokens > 0 && extra["max_tokens"] == nil && extra["max_completion_tokens"] == nil {
		name := "max_tokens"
		if x.quirks.newCapName {
			name = "max_completion_tokens"
		}
		options[name] = []byte(strconv.Itoa(x.MaxTokens))
	}
	if x.stream { // a probe stays minimal: a thinking budget would not fit its cap
		options["stream_options"] = []byte(`{"include_usage":true}`)
		if x.CacheKey != "" {
			options["prompt_cache_key"], _ = json.Marshal(x.CacheKey)
		}
		maps.DeleteFunc(options, func(name string, _ json.RawMessage) bool { return x.quirks.refuses(name) })
		maps.Copy(options, extra)
	}
	if level := x.effort(); level != "" && (x.Traits.NestedEffort || x.client.isOpenRouter()) {
		options["reasoning"], options["reasoning_effort"] = fmt.Appendf(nil, `{"effort":%q}`, level), []byte("null")
	} else if level != "" {
		options["reasoning_effort"] = strconv.AppendQuote(nil, level)
	}
	if x.quirks.allowEffort {
		options["allowed_openai_params"] = []byte(`["reasoning_effort"]`)
	}
	if x.usesResponses() {
		x.renameForResponses(options)
	}
	maps.DeleteFunc(options, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	return options
}

// effort is the level to send, or "".
func (x *exchange) effort() string {
	switch {
	case x.quirks.noEffort && len(x.Tools) > 0 && !x.usesResponses():
		return "none"
	case x.Effort == x.quirks.effortRefused:
		return x.quirks.effortInstead
	}
	return x.Effort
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

// How much of a tool's schema is sent, for a server that makes a grammar of it.
const (
	wholeSchema = iota
	noPatterns
	bareSchema // only names, types and descriptions stay
)

// simplify returns a schema without the keywords that level leaves out. One that has none of
// them keeps its bytes, and so the order of its properties.
func simplify(schema json.RawMessage, level int) json.RawMessage {
	var tree any
	if level != wholeSchema && json.Unmarshal(schema, &tree) == nil && prune(tree, level) > 0 {
		schema, _ = json.Marshal(tree)
	}
	return schema
}

// prune deletes keywords from a schema, or a list of them, and returns how many.
func prune(tree any, level int) (deleted int) {
	list, _ := tree.([]any)
	for _, schema := range list {
		deleted += prune(schema, level)
	}
	schema, _ := tree.(map[string]any)
	for keyword, value := range schema {
		switch named, _ := value.(map[string]any); {
		case keyword == "properties" || keyword == "$defs" || keyword == "definitions": // one of the names may well be "pattern"
			deleted += prune(slices.Collect(maps.Values(named)), level)
		case keyword == "type" || keyword == "description" || keyword == "required" || keyword == "enum":
		case keyword == "pattern" || keyword == "patternProperties" || level == bareSchema && keyword != "items":
			delete(schema, keyword)
			deleted++
		default:
			deleted += prune(value, level)
		}
	}
	return deleted
}

// A part is a piece of a message's content.
type part struct {
	Type         string          `json:"type"`
	Text         string          `json:"text,omitempty"`
	Image        any             `json:"image_url,omitempty"` // the URL in Responses, and an object with it in Chat Completions
	Detail       string          `json:"detail,omitempty"`
	CacheControl json.RawMessage `json:"cache_control,omitempty"`
}

func (m wireMessage) parts(textType string, imagePart func(url string) part) (parts []part) {
	if !isBlank(m.text) || len(m.images) == 0 {
		parts = append(parts, part{Type: textType, Text: m.text})
	}
	for _, image := range m.images {
		parts = append(parts, imagePart("data:"+image.MediaType+";base64,"+base64.StdEncoding.EncodeToString(image.Data)))
	}
	return parts
}

// chatMessages returns the history as Chat Completions takes it.
func (x *exchange) chatMessages() []wireMessage {
	messages := x.alternate(moveImagesOutOfResults(x.messages()))
	marking := x.stream && x.quirks.claude && !x.quirks.refuses("cache_control")
	lastReply := len(messages) - 1
	for lastReply > 0 && messages[lastReply].Role != Assistant {
		lastReply--
	}
	for i := range messages {
		// A message keeps its form when the mark moves on.
		if m := &messages[i]; len(m.images) > 0 || marking && m.Role != Assistant {
			parts := m.parts("text", func(url string) part { return part{Type: "image_url", Image: map[string]string{"url": url}} })
			// Claude caches only up to a mark, and looks back only a little way from one. So the
			// system message, the end of the last request and the end of this one each get a mark.
			if marking && (i == 0 || i == lastReply-1 || i == len(messages)-1) {
				parts[len(parts)-1].CacheControl = []byte(`{"type":"ephemeral"}`)
			}
			m.Content = parts
		} else if m.text != "" {
			m.Content = m.text
		}
	}
	return messages
}
