package llm

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// step returns a reply of model m that makes one call, and the call's result.
func step(id string) []Message {
	return []Message{
		{Role: Assistant, Model: "m", Calls: []Call{{ID: id, Name: "ls", Arguments: []byte("{}")}}},
		{Role: ToolResult, CallID: id, Content: "files"},
	}
}

func TestPlainRequest(t *testing.T) {
	e := serve(t, says("Hi"))
	e.mustChat(t, ask(step("a<b")...))
	want := `{"model":"m","max_tokens":32768,"stream":true,"stream_options":{"include_usage":true},` +
		`"tools":[{"type":"function","function":{"name":"ls"}}],"messages":[{"role":"system","content":"rules"},{"role":"user","content":"hi"},` +
		`{"role":"assistant","content":null,"tool_calls":[{"id":"a<b","type":"function","function":{"name":"ls","arguments":"{}"}}]},` +
		`{"role":"tool","content":"files","tool_call_id":"a<b"}]}`
	if e.last() != want {
		t.Errorf("got  %s\nwant %s", e.last(), want)
	}
}

func TestNoCalls(t *testing.T) {
	e := serve(t, streams(deltas(`"content":"Hi"`)+calls(fn("ls", ""))+done))
	request := ask(step("a")...)
	request.NoCalls = true
	if got := outline(e.mustChat(t, request)); got != "Hi" {
		t.Errorf("got %s", got)
	}
	check(t, e.last(), `"tools":[{"type":"function","function":{"name":"ls"`, `"tool_choice":"none"`)

	request.Tools, request.NoCalls = nil, false
	e.mustChat(t, request)
	check(t, e.last(), `"tools":[{`, `"tool_choice":"none"`)

	request.Messages, request.NoCalls = request.Messages[:1], true
	e.mustChat(t, request)
	check(t, e.last(), "!tool")
}

func TestCacheMarksAreForClaudeOnly(t *testing.T) {
	e := serve(t, says("Hi"))
	for names, want := range map[[2]string]int{{"Claude-X", ""}: 3, {"m", "bedrock/us.anthropic.x"}: 3, {"m", "gemini/x"}: 0} {
		request := ask(step("a")...)
		request.Model, request.Provider = names[0], names[1]
		if e.mustChat(t, request); strings.Count(e.last(), "cache_control") != want {
			t.Errorf("%v: want %d marks in %s", names, want, e.last())
		}
	}
}

func TestClaudeIsRecognisedByItsReply(t *testing.T) {
	for _, first := range []http.HandlerFunc{
		capture(t, "claude_stream"),
		answers(200, deltas(`"content":"Hi"`)+done, "llm_provider-anthropic-organization-id", "x"),
	} {
		e := serve(t, first)
		if !e.mustChat(t, ask()).Learned.Claude {
			t.Error("the reply does not say that it is Claude's")
		}
		e.mustChat(t, ask())
		check(t, e.last(), "cache_control")
	}
}

func TestEffort(t *testing.T) {
	const unknownToLiteLLM = "UnsupportedParamsError: %s does not support parameters: ['reasoning_effort']. Send allowed_openai_params=['reasoning_effort'], also with tools"
	for refusal, want := range map[string]string{
		"Unknown parameter: stream_options":                   `"reasoning_effort":"minimal"`,
		`invalid reasoning value: 'minimal' (must be "high")`: `"reasoning_effort":"low"`,
		fmt.Sprintf(unknownToLiteLLM, "openai"):               `"allowed_openai_params":["reasoning_effort"]`,
	} {
		e, request := serve(t, refuses(refusal), says("Hi")), ask()
		request.Effort = "minimal"
		e.mustChat(t, request)
		check(t, e.last(), want)
	}
	for _, refusal := range []string{`"m" does not support thinking`, fmt.Sprintf(unknownToLiteLLM, "anthropic")} {
		e, request := serve(t, refuses(refusal), says("Hi")), ask()
		request.Effort = "low"
		e.mustChat(t, request)
		check(t, e.last()+e.notices[0], "!reasoning_effort\"", "effort low: retrying with default")

		request.Effort, request.Traits.NestedEffort = "high", true
		e.mustChat(t, request)
		check(t, e.last(), `"reasoning":{"effort":"high"}`, "!reasoning_effort")
	}
}

func TestReasoningGoesBackToItsModelOnly(t *testing.T) {
	call := calls(`"id":"a",`+fn("ls", "")) + done
	for name, c := range map[string]struct {
		reply http.HandlerFunc
		back  []string
		kept  bool // a call's signature outlives the turn
	}{
		"reasoning_content": {streams(deltas(`"reasoning_content":"h","reasoning":"h"`, `"reasoning_content":"mm"`) + call), []string{`"reasoning_content":"hmm"`}, false},
		"reasoning":         {streams(deltas(`"reasoning":"hmm"`) + call), []string{`"reasoning":"hmm"`}, false},
		"think tags":        {streams(deltas(`"content":"<think>hmm</think>"`) + call), []string{`<think>hmm`}, false},
		"Claude":            {capture(t, "claude_stream"), []string{`"thinking_blocks":[{"type":"thinking","thinking":"Let me look.","signature":"SIGabc"}]`}, false},
		"redacted, unsigned": {
			streams(deltas(`"thinking_blocks":[{"type":"redacted_thinking","data":"D"},{"type":"thinking","thinking":"hmm"}]`) + call),
			[]string{`"thinking_blocks":[{"type":"redacted_thinking","data":"D"}]`}, false,
		},
		"OpenRouter": {
			streams(deltas(`"reasoning":"h","reasoning_details":[{"type":"t","index":0,"text":"h"}]`, `"reasoning_details":[{"type":"t","index":0,"text":"mm"}]`,
				`"reasoning_details":[{"type":"t","index":0,"signature":"S"},{"type":"e","index":0,"data":"D"}]`) + call),
			[]string{`"reasoning_details":[{"type":"t","index":0,"text":"hmm","signature":"S"},{"type":"e","index":0,"data":"D"}]`}, false,
		},
		"Gemini":          {streams(calls(`"id":"a",`+fn("ls", ""), `"extra_content":{"google":{"s":"S"}}`) + done), []string{`"extra_content":{"google":{"s":"S"}}`}, true},
		"Gemini, proxied": {capture(t, "gemini_stream"), []string{`__thought__U0lH+/9hYmM="`, `"provider_specific_fields":{"thought_signature":"U0lH+/9hYmM="}`}, true},
	} {
		t.Run(name, func(t *testing.T) {
			e := serve(t, c.reply, says("Hi"))
			m := e.mustChat(t, ask()).Message
			e.mustChat(t, ask(m))
			check(t, e.last(), c.back...)

			none := []string{"!hmm", "!reasoning", "!think", "!extra_content", "!thought"}
			other := ask(m)
			other.Model = "other"
			e.mustChat(t, other)
			check(t, e.last(), append(none, `"id":"c00000002"`, `"tool_call_id":"c00000002"`)...)

			stored, _ := json.Marshal(m.Saved())
			var loaded Message
			if err := json.Unmarshal(stored, &loaded); err != nil {
				t.Fatal(err)
			}
			if e.mustChat(t, ask(loaded)); c.kept {
				check(t, e.last(), c.back...)
			} else {
				check(t, e.last()+string(stored), none...)
			}
		})
	}
}

func TestSignedBlocksNeedTheirPrefix(t *testing.T) {
	e := serve(t, capture(t, "claude_stream"), says("Hi"), says("Hi"), says("Hi"), refuses("thinking block is bound to a different conversation"), says("Hi"))
	m := e.mustChat(t, ask()).Message
	for _, change := range []func(*Request){
		func(r *Request) { r.System = "plan" },
		func(r *Request) { r.Tools = append(r.Tools, Tool{Name: "bash"}) },
		func(r *Request) { r.Messages[0].Content = "summary" },
	} {
		request := ask(m)
		change(&request)
		e.mustChat(t, request)
		check(t, e.last(), "!SIGabc", "!Let me")
	}
	e.mustChat(t, ask(m))
	e.mustChat(t, ask(m))
	check(t, e.sent()[4], "SIGabc")
	check(t, strings.Join(e.sent()[5:], ""), "!SIGabc")
}

func BenchmarkBody(b *testing.B) {
	for _, steps := range []int{50, 500, 5000} {
		b.Run(fmt.Sprint(steps), func(b *testing.B) {
			x := &exchange{Request: ask(), client: newClient(b, Config{BaseURL: "http://localhost"}), stream: true}
			for i := range steps {
				x.Messages = append(x.Messages, step(fmt.Sprint(i))...)
				x.Messages[len(x.Messages)-1].Content = strings.Repeat("a line of the tool's output\n", 40)
			}
			b.SetBytes(int64(x.size()))
			b.ReportAllocs()
			for b.Loop() {
				x.body()
			}
		})
	}
}
