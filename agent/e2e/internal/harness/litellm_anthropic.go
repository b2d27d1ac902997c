//go:build interop

package harness

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"crucible/llm"
	"crucible/llm/llmtest"
)

// anthropicUpstream serves a script in the dialect of Anthropic's Messages API.
func anthropicUpstream(script func(llmtest.Request) llmtest.Reply) http.HandlerFunc {
	var calls atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		request, err := parseAnthropic(body)
		reply := llmtest.Fail(http.StatusBadRequest, fmt.Sprint(err))
		if err == nil {
			reply = script(request)
		}
		u := cmp.Or(reply.Usage, llm.Usage{Input: len(body) / 4, Output: 5})
		usage := fmt.Sprintf(`{"input_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d,"output_tokens":%d}`,
			u.Input-u.CacheRead-u.CacheWrite, u.CacheRead, u.CacheWrite, u.Output)
		head := fmt.Sprintf(`"id":"msg_1","type":"message","role":"assistant","model":%q,"usage":%s`, request.Model, usage)
		w.Header().Set("Content-Type", "application/json")
		switch {
		case reply.Status != 0:
			w.WriteHeader(reply.Status)
			io.WriteString(w, reply.Body)
		case request.Stream:
			streamAnthropic(w, head, u.Output, reply, &calls)
		default:
			fmt.Fprintf(w, `{%s,"stop_reason":"end_turn","content":[{"type":"text","text":%q}]}`, head, reply.Text)
		}
	}
}

func streamAnthropic(w http.ResponseWriter, head string, output int, reply llmtest.Reply, calls *atomic.Int64) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(name, fields string) { fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", name, fields) }
	index, stop := 0, "end_turn"
	block := func(start string, deltas ...string) {
		send("content_block_start", fmt.Sprintf(`,"index":%d,"content_block":{%s}`, index, start))
		for _, delta := range deltas {
			send("content_block_delta", fmt.Sprintf(`,"index":%d,"delta":{%s}`, index, delta))
		}
		if !reply.Drop {
			send("content_block_stop", fmt.Sprintf(`,"index":%d`, index))
		}
		index++
	}
	halves := func(format, text string) []string {
		return []string{fmt.Sprintf(format, text[:len(text)/2]), fmt.Sprintf(format, text[len(text)/2:])}
	}
	send("message_start", `,"message":{`+head+`,"content":[]}`)
	if reply.Reasoning != "" {
		signature := fmt.Sprintf(`"type":"signature_delta","signature":%q`, "signed:"+reply.Reasoning)
		block(`"type":"thinking","thinking":""`, append(halves(`"type":"thinking_delta","thinking":%q`, reply.Reasoning), signature)...)
	}
	if reply.Text != "" {
		block(`"type":"text","text":""`, halves(`"type":"text_delta","text":%q`, reply.Text)...)
	}
	for _, call := range reply.Calls {
		id := cmp.Or(call.ID, fmt.Sprint("toolu_", calls.Add(1)))
		block(fmt.Sprintf(`"type":"tool_use","id":%q,"name":%q,"input":{}`, id, call.Name), halves(`"type":"input_json_delta","partial_json":%q`, call.Arguments)...)
		stop = "tool_use"
	}
	if reply.Drop {
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
	send("message_delta", fmt.Sprintf(`,"delta":{"stop_reason":%q},"usage":{"output_tokens":%d}`, stop, output))
	send("message_stop", "")
}

type anthropicBlock struct {
	Type, Text, ID, Name, Thinking, Signature string
	Input                                     json.RawMessage
	CallID                                    string `json:"tool_use_id"`
	Content                                   anthropicBlocks
}

type anthropicBlocks []anthropicBlock

func (b *anthropicBlocks) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*b = anthropicBlocks{{Type: "text"}}
		return json.Unmarshal(data, &(*b)[0].Text)
	}
	return json.Unmarshal(data, (*[]anthropicBlock)(b))
}

func (b anthropicBlocks) text() (text string) {
	for _, block := range b {
		text += block.Text
	}
	return text
}

// parseAnthropic flattens a request, and refuses what the Messages API would.
func parseAnthropic(body []byte) (llmtest.Request, error) {
	var wire struct {
		Model    string
		Stream   bool
		System   anthropicBlocks
		Tools    []struct{ Name string }
		Messages []struct {
			Role    string
			Content anthropicBlocks
		}
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return llmtest.Request{}, err
	}
	r := llmtest.Request{Model: wire.Model, Stream: wire.Stream, Body: body, Messages: []llmtest.Message{{Role: "system", Content: wire.System.text()}}}
	for _, tool := range wire.Tools {
		r.Tools = append(r.Tools, tool.Name)
	}
	var open, used []string
	validID := regexp.MustCompile(`^[\w-]+$`)
	for _, m := range wire.Messages {
		due, reply := open, llmtest.Message{Role: llm.Assistant, Content: m.Content.text()}
		open = nil
		for _, b := range m.Content {
			switch {
			case b.Type == "text" && strings.TrimSpace(b.Text) == "":
				return r, errors.New("a text block is empty")
			case b.Type == "thinking" && b.Signature != "signed:"+b.Thinking:
				return r, errors.New("a block of thought was altered")
			case b.Type == "tool_use" && (len(r.Tools) == 0 || !validID.MatchString(b.ID) || slices.Contains(used, b.ID)):
				return r, errors.New("a call needs a list of tools, and a plain identifier of its own")
			case b.Type == "tool_use":
				open, used = append(open, b.ID), append(used, b.ID)
				reply.Calls = append(reply.Calls, llmtest.ToolCall{Name: b.Name, Arguments: string(b.Input), ID: b.ID})
			case b.Type == "tool_result" && (len(due) == 0 || due[0] != b.CallID):
				return r, errors.New("a result has no call")
			case b.Type == "tool_result":
				due = due[1:]
				r.Messages = append(r.Messages, llmtest.Message{Role: llm.ToolResult, Content: b.Content.text(), CallID: b.CallID})
			case m.Role == llm.User:
				r.Messages = append(r.Messages, llmtest.Message{Role: llm.User, Content: b.Text})
			}
		}
		if len(due) > 0 {
			return r, errors.New("a call has no result")
		}
		if m.Role == llm.Assistant {
			r.Messages = append(r.Messages, reply)
		}
	}
	if len(open) > 0 || strings.Count(string(body), `"cache_control"`) > 4 {
		return r, errors.New("the last call has no result, or there are too many marks")
	}
	return r, nil
}
