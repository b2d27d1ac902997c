package llmtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"crucible/llm"
)

// parseResponses is ParseRequest for the Responses API. It refuses a request that needs stored state.
func parseResponses(body []byte) (Request, error) {
	var wire struct {
		Model, Instructions string
		Stream              bool
		Store               *bool
		Tools               []struct{ Name string }
		ToolChoice          string `json:"tool_choice"`
		MaxTokens           int    `json:"max_output_tokens"`
		Input               []struct {
			Type, Role, Name, Arguments string
			Content, Output             content
			Summary                     []struct{}
			CallID                      string `json:"call_id"`
			Encrypted                   string `json:"encrypted_content"`
		}
	}
	err := json.Unmarshal(body, &wire)
	r := Request{Model: wire.Model, ToolChoice: wire.ToolChoice, MaxTokens: wire.MaxTokens, Stream: wire.Stream, Responses: true, Body: body}
	if wire.Store == nil || *wire.Store {
		err = errors.New("store is not false")
	}
	for _, tool := range wire.Tools {
		r.Tools = append(r.Tools, tool.Name)
	}
	if wire.Instructions != "" {
		r.Messages = []Message{{Role: "system", Content: wire.Instructions}}
	}
	for _, item := range wire.Input {
		switch item.Type {
		case "reasoning":
			if item.Encrypted == "" || item.Summary == nil {
				err = errors.New("items are not persisted, and reasoning needs a summary")
			}
		case "function_call":
			if len(r.Messages) == 0 || r.Last().Role != llm.Assistant {
				r.Messages = append(r.Messages, Message{Role: llm.Assistant})
			}
			last := &r.Messages[len(r.Messages)-1]
			last.Calls = append(last.Calls, ToolCall{item.Name, item.Arguments, item.CallID})
		case "function_call_output":
			r.Messages = append(r.Messages, Message{Role: llm.ToolResult, Content: string(item.Output), CallID: item.CallID})
		default:
			r.Messages = append(r.Messages, newMessage(item.Role, item.Content))
		}
	}
	return r, cmp.Or(err, checkHistory(r.Messages))
}

// streamResponses answers by the Responses API. Reasoning comes only in encrypted form, as "sealed:" and its text.
func (s *Server) streamResponses(w http.ResponseWriter, r *http.Request, reply Reply) {
	w.Header().Set("Content-Type", "text/event-stream")
	sequence, index := 0, 0
	send := func(name, format string, args ...any) {
		sequence++
		fmt.Fprintf(w, "event: response.%s\ndata: {\"type\":\"response.%[1]s\",\"sequence_number\":%d,%s}\n\n", name, sequence, fmt.Sprintf(format, args...))
	}
	item := func(format string, args ...any) {
		send("output_item.done", `"output_index":%d,"item":{%s}`, index, fmt.Sprintf(format, args...))
		index++
	}
	const head = `"response":{"id":"resp_1","object":"response","created_at":1,"output":[],`
	send("created", head+`"status":"in_progress"}`)
	if reply.Reasoning != "" {
		item(`"type":"reasoning","id":"rs_%d","summary":[],"encrypted_content":%s`, s.calls.Add(1), marshal("sealed:"+reply.Reasoning))
	}
	text := ""
	for _, piece := range append([]string{reply.Text}, reply.Pieces...) {
		if text += piece; piece != "" {
			send("output_text.delta", `"item_id":"msg_1","output_index":%d,"content_index":0,"delta":%s`, index, marshal(piece))
		}
	}
	if text != "" {
		item(`"type":"message","id":"msg_1","role":"assistant","status":"completed","content":[{"type":"output_text","text":%s}]`, marshal(text))
	}
	for _, call := range reply.Calls {
		item(`"type":"function_call","id":"fc_1","call_id":%s,"name":%s,"arguments":%s`, marshal(call.ID), marshal(call.Name), marshal(call.Arguments))
	}
	http.NewResponseController(w).Flush()
	s.pause(r, reply)
	u := reply.Usage
	usage := fmt.Sprintf(`"usage":{"input_tokens":%d,"output_tokens":%d,"total_tokens":%d,"input_tokens_details":{"cached_tokens":%d}}`, u.Input, u.Output, u.Input+u.Output, u.CacheRead)
	if reason := map[string]string{"length": "max_output_tokens", "content_filter": "content_filter"}[reply.Finish]; reason != "" {
		send("incomplete", head+`"status":"incomplete","incomplete_details":{"reason":%q},%s}`, reason, usage)
	} else {
		send("completed", head+`"status":"completed",%s}`, usage)
	}
}
