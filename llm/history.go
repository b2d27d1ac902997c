package llm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
)

const (
	noOutput = "(no output)"
	noResult = "Interrupted: this call has no result, and may or may not have run."

	// standInSignature is the value that Gemini accepts on a call that it did not make.
	standInSignature = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`
)

// A wireMessage is a message as Chat Completions takes it. The input of Responses is made from it too.
type wireMessage struct {
	Role             string            `json:"role"`
	Content          any               `json:"content"` // a string, a list of parts, or nil
	Calls            []wireCall        `json:"tool_calls,omitempty"`
	CallID           string            `json:"tool_call_id,omitempty"`
	ReasoningContent *string           `json:"reasoning_content,omitempty"`
	Reasoning        string            `json:"reasoning,omitempty"`
	Blocks           []thinkingBlock   `json:"thinking_blocks,omitempty"`
	Details          []reasoningDetail `json:"reasoning_details,omitempty"`

	text   string // with images, what Content is made from
	images []Image
	items  []item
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

// messages returns the history in a form that every provider takes: paired, and with nothing empty. It also sets x.prefix.
func (x *exchange) messages() []wireMessage {
	out := make([]wireMessage, 0, len(x.Messages)+1)
	if x.System != "" {
		out = append(out, wireMessage{Role: "system", text: x.System})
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
	var calls []wireCall // that await their results
	for _, m := range Paired(x.Messages, noResult) {
		switch sent := x.withholdImages(m); {
		case m.Role == ToolResult:
			if isBlank(sent.Content) {
				sent.Content = noOutput
			}
			out, calls = append(out, wireMessage{Role: ToolResult, text: sent.Content, images: sent.Images, CallID: calls[0].ID}), calls[1:]
		case m.Role == Assistant && (len(m.Calls) > 0 || !isBlank(m.Text())):
			out = append(out, x.assistant(m, prefix.Sum64(), len(out)))
			calls = out[len(out)-1].Calls
		case m.Role != Assistant && (!isBlank(m.Content) || len(m.Images) > 0):
			out = append(out, wireMessage{Role: User, text: sent.Content, images: sent.Images})
		}
		prefix.WriteString(m.Content)
		for _, call := range m.Calls {
			prefix.Write(call.Arguments)
		}
	}
	x.prefix = prefix.Sum64()
	return out
}

// assistant converts a reply that will stand at position in the request. Reasoning,
// signatures and call ids go back only to the model that made them.
func (x *exchange) assistant(m Message, prefix uint64, position int) wireMessage {
	own := m.Model == x.Model
	if !own {
		m = m.Saved()
	}
	if len(m.Calls) == 0 { // unsigned reasoning is of use only in a tool loop
		m.Content, m.Reasoning.text, m.Reasoning.field = m.Text(), "", ""
	}
	w := wireMessage{Role: Assistant}
	if !isBlank(m.Content) {
		w.text = m.Content
	}
	for i, call := range m.Calls {
		c := wireCall{ID: call.ID, Type: "function"}
		var arguments bytes.Buffer
		json.Compact(&arguments, call.Arguments) // as a session file has them, so that a resume sends the same bytes
		c.Function.Name, c.Function.Arguments = plainName(call.Name), cmp.Or(arguments.String(), "{}")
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
		w.Blocks, w.Details, w.items = r.blocks, r.details, r.items
	}
	switch signed := len(r.blocks)+len(r.details) > 0; {
	case x.quirks.reasoningKey || !signed && r.field == "reasoning_content":
		w.ReasoningContent = new(r.text)
	case !signed:
		w.Reasoning = r.text
	}
	return w
}

// Paired returns a history in which each call has exactly one result, right behind it, and no result
// lacks its call. A call whose result does not come before the next reply gets the text lost.
func Paired(messages []Message, lost string) []Message {
	paired := make([]Message, 0, len(messages))
	for i, m := range messages {
		if m.Role != ToolResult {
			paired = append(paired, m)
		}
		for j := 0; m.Role == Assistant && j < len(m.Calls); j++ {
			paired = append(paired, resultOf(m.Calls[j].ID, messages[i+1:], lost))
		}
	}
	return paired
}

func resultOf(id string, after []Message, lost string) Message {
	for i := 0; i < len(after) && after[i].Role != Assistant; i++ {
		if after[i].Role == ToolResult && after[i].CallID == id {
			return after[i]
		}
	}
	return Message{Role: ToolResult, CallID: id, Content: lost}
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

// withholdImages returns m with a line of text in the place of each image that is not to be sent.
func (x *exchange) withholdImages(m Message) Message {
	m.Images = slices.DeleteFunc(slices.Clone(m.Images), func(image Image) bool {
		var reason string
		switch {
		case x.quirks.noImages || x.Traits.NoImages || x.Local.NoImages:
			reason = "this model does not take images"
		case len(image.Data) == 0:
			reason = "it is no longer kept"
		case x.quirks.refusedImages != "" && strings.Contains(x.quirks.refusedImages, x.hash(image)):
			reason = "the model refused it"
		default:
			return false
		}
		m.Content = strings.TrimLeft(m.Content+"\n[An image is left out here: "+reason+".]", "\n")
		return true
	})
	return m
}

func (x *exchange) hash(image Image) string {
	return fmt.Sprintf("[%x]", maphash.Bytes(x.client.seed, image.Data))
}

// moveImagesOutOfResults puts the images of a step's results in a user message after them, as a
// result may hold only text.
func moveImagesOutOfResults(messages []wireMessage) []wireMessage {
	carrier := wireMessage{Role: User, text: "[crucible] The images in the tool results above, in order:"}
	for i := 0; i < len(messages); i++ {
		if messages[i].Role == ToolResult {
			carrier.images, messages[i].images = append(carrier.images, messages[i].images...), nil
		}
		if lastResult := i+1 == len(messages) || messages[i+1].Role != ToolResult; lastResult && carrier.images != nil {
			messages, carrier.images = slices.Insert(messages, i+1, carrier), nil
		}
	}
	return messages
}

// alternate suits a template in which user and assistant take turns, and calls and their results
// do not count. It joins neighbours of one role, and puts a few words where a turn is missing.
func (x *exchange) alternate(messages []wireMessage) (out []wireMessage) {
	if !x.quirks.alternate {
		return messages
	}
	spoke := Assistant // so that the user is due
	for _, m := range messages {
		switch last := len(out) - 1; {
		case m.Role != User && m.Role != Assistant || len(m.Calls) > 0:
		case m.Role != spoke:
			spoke = m.Role
		case last >= 0 && out[last].Role == m.Role:
			out[last].text += "\n\n" + m.text
			out[last].images, out[last].items = slices.Concat(out[last].images, m.images), nil
			continue
		case m.Role == User:
			out = append(out, wireMessage{Role: Assistant, text: "I have the results."})
		default:
			out = append(out, wireMessage{Role: User, text: "[crucible] Go on."})
		}
		out = append(out, m)
	}
	return out
}
