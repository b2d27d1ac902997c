package llmtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"crucible/llm"
)

func marshal(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}

// content is a message's text, sent as a string or as a list of parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct{ Text content }
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		*c += part.Text
	}
	return err
}

// ParseRequest decodes the body of a chat request, and fails where a provider would.
func ParseRequest(body []byte) (Request, error) {
	type function struct {
		ID       string
		Function struct{ Name, Arguments string }
	}
	var wire struct {
		Model    string
		Stream   bool
		Tools    []function
		Messages []struct {
			Role    string
			Content content
			Calls   []function `json:"tool_calls"`
			CallID  string     `json:"tool_call_id"`
		}
		ToolChoice string `json:"tool_choice"`
		MaxTokens  int    `json:"max_tokens"`
		NewMax     int    `json:"max_completion_tokens"`
	}
	err := json.Unmarshal(body, &wire)
	r := Request{Model: wire.Model, ToolChoice: wire.ToolChoice, MaxTokens: cmp.Or(wire.MaxTokens, wire.NewMax), Stream: wire.Stream, Body: body}
	for _, tool := range wire.Tools {
		r.Tools = append(r.Tools, tool.Function.Name)
	}
	for _, m := range wire.Messages {
		message := newMessage(m.Role, m.Content)
		message.CallID = m.CallID
		for _, call := range m.Calls {
			message.Calls = append(message.Calls, ToolCall{call.Function.Name, call.Function.Arguments, call.ID})
		}
		r.Messages = append(r.Messages, message)
	}
	return r, cmp.Or(err, checkHistory(r.Messages))
}

func checkHistory(messages []Message) error {
	if len(messages) == 0 {
		return errors.New("there are no messages")
	}
	var open []string
	for i, m := range messages {
		answered := slices.Index(open, m.CallID)
		switch {
		case m.Role == "system" && i > 0:
			return fmt.Errorf("message %d: the system message must come first", i)
		case m.Content+m.Note == "" && len(m.Calls) == 0:
			return fmt.Errorf("message %d is empty", i)
		case m.Role == llm.ToolResult && answered < 0:
			return fmt.Errorf("message %d: a result with no call", i)
		case m.Role == llm.ToolResult:
			open = slices.Delete(open, answered, answered+1)
		case len(open) > 0:
			return fmt.Errorf("message %d: call %s has no result", i, open[0])
		}
		for _, call := range m.Calls {
			if call.ID == "" || call.Name == "" || !json.Valid([]byte(call.Arguments)) {
				return fmt.Errorf("message %d: a malformed call", i)
			}
			open = append(open, call.ID)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("call %s has no result", open[0])
	}
	return nil
}

// complete fills in what a script left out.
func (s *Server) complete(request Request, reply Reply) Reply {
	size := len(reply.Text) + len(reply.Reasoning) + len(strings.Join(reply.Pieces, ""))
	reply.Calls = slices.Clone(reply.Calls)
	for i, call := range reply.Calls {
		reply.Calls[i].ID = cmp.Or(call.ID, fmt.Sprint("call_", s.calls.Add(1)))
		reply.Finish = cmp.Or(reply.Finish, "tool_calls")
		size += len(call.Arguments)
	}
	reply.Finish = cmp.Or(reply.Finish, "stop")
	if reply.Usage == (llm.Usage{}) {
		reply.Usage = llm.Usage{Input: len(request.Body) / 4, Output: size/4 + 1}
	}
	return reply
}

func (s *Server) stream(w http.ResponseWriter, r *http.Request, reply Reply) {
	w.Header().Set("Content-Type", "text/event-stream")
	started := false
	delta := func(format string, args ...any) {
		fmt.Fprintf(w, `data: {"choices":[{"index":0,"delta":{`+format+"}}]}\n\n", args...)
		started = true
	}
	flush := func() {
		if started {
			http.NewResponseController(w).Flush()
		}
	}
	if reply.Reasoning != "" {
		delta(`"reasoning_content":%s`, marshal(reply.Reasoning))
	}
	if reply.Signature != "" {
		delta(`"thinking_blocks":[{"type":"thinking","thinking":%s,"signature":%s}]`, marshal(reply.Reasoning), marshal(reply.Signature))
	}
	if reply.Text != "" {
		delta(`"content":%s`, marshal(reply.Text))
	}
	for _, piece := range reply.Pieces {
		flush()
		if reply.Delay > 0 {
			due := make(chan struct{})
			time.AfterFunc(reply.Delay, func() { close(due) })
			s.wait(r, due)
		}
		delta(`"content":%s`, marshal(piece))
	}
	for i, call := range reply.Calls {
		delta(`"tool_calls":[{"index":%d,"id":%s,"type":"function","function":{"name":%s}}]`, i, marshal(call.ID), marshal(call.Name))
		delta(`"tool_calls":[{"index":%d,"function":{"arguments":%s}}]`, i, marshal(call.Arguments))
	}
	if reply.Wait != nil || reply.Hang || reply.Drop {
		flush()
		s.pause(r, reply)
	}
	fmt.Fprintf(w, `data: {"choices":[{"index":0,"delta":{},"finish_reason":%s}]}`+"\n\n", marshal(reply.Finish))
	fmt.Fprintf(w, `data: {"choices":[],"usage":%s}`+"\n\ndata: [DONE]\n\n", usageJSON(reply.Usage))
}

// writeWhole answers an unstreamed request, with text only.
func writeWhole(w http.ResponseWriter, reply Reply) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"choices":[{"index":0,"message":{"role":"assistant","content":%s},"finish_reason":%s}],"usage":%s}`,
		marshal(reply.Text+strings.Join(reply.Pieces, "")), marshal(reply.Finish), usageJSON(reply.Usage))
}

func usageJSON(u llm.Usage) string {
	cost := ""
	if u.Cost != 0 {
		cost = fmt.Sprintf(`,"cost":%g`, u.Cost)
	}
	return fmt.Sprintf(`{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d,"cache_creation_tokens":%d}%s}`,
		u.Input, u.Output, u.Input+u.Output, u.CacheRead, u.CacheWrite, cost)
}

// infoRow is a model's row in LiteLLM's /model/info.
func infoRow(m Model) string {
	return `{"model_name":` + marshal(m.ID) + `,"model_info":` + marshal(struct {
		ID         string  `json:"key"`
		Input      float64 `json:"input_cost_per_token,omitempty"`
		Output     float64 `json:"output_cost_per_token,omitempty"`
		CacheRead  float64 `json:"cache_read_input_token_cost,omitempty"`
		CacheWrite float64 `json:"cache_creation_input_token_cost,omitempty"`
		Window     int     `json:"max_input_tokens,omitempty"`
		MaxOutput  int     `json:"max_output_tokens,omitempty"`
		Mode       string  `json:"mode,omitempty"`
		Provider   string  `json:"litellm_provider,omitempty"`
	}(m)) + `}`
}
