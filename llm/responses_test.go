package llm

import (
	"encoding/json"
	"strings"
	"testing"
)

const (
	needsResponses400 = "Function tools with reasoning_effort are not supported for m in /v1/chat/completions. Please use /v1/responses instead."

	thoughtItem = `{"type":"reasoning","id":"rs_1","summary":[],"content":[{"text":"raw"}],"encrypted_content":"SEALED"}`
	messageItem = `{"type":"message","id":"msg_1","phase":"commentary","content":[{"type":"output_text","text":"Hi"}]}`
	callItem    = `{"type":"function_call","id":"fc_1","call_id":"c1","name":"ls","arguments":"{\"n\":1}"}`
)

func event(name, fields string) string {
	return "event: " + name + "\ndata: {\"type\":" + quote(name) + "," + fields + "}\n\n"
}

func items(list ...string) (stream string) {
	for _, item := range list {
		stream += event("response.output_item.done", `"item":`+item)
	}
	return stream
}

func textDelta(text string) string {
	return event("response.output_text.delta", `"delta":`+quote(text))
}

func completed() string { return event("response.completed", `"response":{}`) }

func incomplete(reason string) string {
	return event("response.incomplete", `"response":{"incomplete_details":{"reason":"`+reason+`"}}`)
}

func responsesCases() map[string][2]string {
	return map[string][2]string{
		"text":                {textDelta("H") + textDelta("i") + items(messageItem) + completed(), "Hi"},
		"no deltas":           {items(messageItem, callItem) + completed(), `Hi[ls {"n":1}]`},
		"only deltas":         {textDelta("Hi") + completed(), "Hi"},
		"only the end":        {event("response.completed", `"response":{"output":[`+messageItem+`,`+callItem+`]}`), `Hi[ls {"n":1}]`},
		"items said twice":    {items(messageItem, callItem) + event("response.completed", `"response":{"output":[`+messageItem+`,`+callItem+`]}`), `Hi[ls {"n":1}]`},
		"two messages":        {textDelta("Hi") + items(messageItem) + textDelta("Bye") + items(messageItem) + completed(), "Hi\n\nBye"},
		"unknown events":      {event("response.new", `"item":7`) + items(`{"type":"web_search_call"}`, messageItem) + completed(), "Hi"},
		"cut inside a call":   {items(`{"type":"function_call","call_id":"c","name":"ls","arguments":"{\"n"}`) + incomplete("max_output_tokens"), "[ls {}] broken cut"},
		"a refusal":           {event("response.refusal.delta", `"delta":"No"`) + completed(), "No refused"},
		"a whole refusal":     {items(`{"type":"message","content":[{"type":"refusal","refusal":"No"}]}`) + completed(), "No refused"},
		"filtered":            {textDelta("So") + incomplete("content_filter"), "So refused"},
		"an untidy summary":   {items(`{"type":"reasoning","summary":"[x","encrypted_content":"S"}`, messageItem) + completed(), "Hi"},
		"arguments, unquoted": {items(`{"type":"function_call","name":"ls","arguments":{"n":1}}`) + completed(), `[ls {"n":1}]`},
	}
}

func TestResponsesStreams(t *testing.T) {
	for name, c := range responsesCases() {
		e := serve(t, streams(c[0]))
		e.config.API = ResponsesAPI
		reply := e.mustChat(t, ask())
		if checkReply(t, reply); outline(reply) != c[1] || e.shown != reply.Message.Text() || len(e.sent()) != 1 {
			t.Errorf("%s: got %s, shown %q, in %d requests; want %s", name, outline(reply), e.shown, len(e.sent()), c[1])
		}
	}
}

func FuzzResponses(f *testing.F) {
	for _, c := range responsesCases() {
		f.Add(c[0])
	}
	c := newClient(f, Config{BaseURL: "http://localhost", API: ResponsesAPI})
	f.Fuzz(func(t *testing.T, stream string) {
		x, a, dog := &exchange{Request: ask(), client: c, stream: true}, &assembly{}, c.watch(t.Context(), listWait)
		defer dog.stop()
		dog.body = strings.NewReader(stream)
		if x.body(); x.read(dog, a) != nil {
			return
		}
		m, _ := x.accept(a)
		checkReply(t, Reply{Message: m})
		x.Messages = append(x.Messages, m)
		if body, err := x.body(); err != nil || !json.Valid(body) {
			t.Errorf("the reply cannot be sent back: %v", err)
		}
	})
}

func TestResponsesFailures(t *testing.T) {
	failed := func(code string) string {
		return event("response.failed", `"response":{"error":{"code":"`+code+`","message":"why"}}`)
	}
	for stream, want := range map[string]struct {
		kind     ErrorKind
		requests int
		phrase   string
	}{
		items(callItem):               {Provider, 4, "was cut"},
		items(callItem) + done:        {Provider, 4, "was cut"},
		failed("server_error"):        {Provider, 4, "why"},
		failed("rate_limit_exceeded"): {Provider, 4, "HTTP 429"},
		failed("invalid_prompt"):      {Provider, 1, "why"},
		incomplete("content_filter"):  {Provider, 1, "content filter"},
		event("error", `"code":"context_length_exceeded","message":"why"`): {Overflow, 1, "why"},
	} {
		e := serve(t, streams(stream))
		e.config.API = ResponsesAPI
		_, err := e.chat(t, ask())
		if wantError(t, err, want.kind, want.phrase); len(e.sent()) != want.requests {
			t.Errorf("%d requests for %s", len(e.sent()), stream)
		}
	}
}

func TestResponsesRequest(t *testing.T) {
	usage := `"response":{"usage":{"input_tokens":9,"output_tokens":2,"input_tokens_details":{"cached_tokens":4,"cache_write_tokens":3}}}`
	e := serve(t, refuses(needsResponses400), streams(items(thoughtItem, `{"type":"reasoning","id":"rs_2"}`, messageItem, callItem)+event("response.completed", usage)))
	reply := e.mustChat(t, ask())
	if reply.Usage != (Usage{9, 2, 4, 3, 0}) || !reply.Learned.Responses {
		t.Errorf("got %+v", reply)
	}
	request := ask(reply.Message, Message{Role: ToolResult, CallID: "c1", Content: "a.png", Images: []Image{png("a")}})
	request.Effort, request.CacheKey = "low", "K"
	e.mustChat(t, request)
	want := `{"model":"m","include":["reasoning.encrypted_content"],"max_output_tokens":32768,"prompt_cache_key":"K","reasoning":{"effort":"low"},` +
		`"store":false,"stream":true,"tools":[{"type":"function","name":"ls","strict":false}],"instructions":"rules","input":[{"role":"user","content":"hi"},` +
		`{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"SEALED"},{"role":"assistant","content":"Hi","phase":"commentary"},` +
		`{"type":"function_call","call_id":"c1","name":"ls","arguments":"{\"n\":1}"},{"type":"function_call_output","call_id":"c1",` +
		`"output":[{"type":"input_text","text":"a.png"},{"type":"input_image","image_url":"data:image/png;base64,YQ==","detail":"auto"}]}]}`
	if len(e.sent()) != 3 || e.requests[2].URL.Path != "/v1/responses" || e.last() != want {
		t.Errorf("after %d requests, got\n%s\nwant\n%s", len(e.sent()), e.last(), want)
	}

	request.Messages[1] = reply.Message.Saved()
	e.mustChat(t, request)
	check(t, e.last(), `{"role":"assistant","content":"Hi"},{"type":"function_call","call_id":"c1"`, "!SEALED")
}

func TestChoiceOfAPI(t *testing.T) {
	paths := func(e *endpoint) (list string) {
		for _, r := range e.requests {
			list += r.URL.Path + " "
		}
		return list
	}
	pro := serve(t, answers(404, `{"error":{"message":"This model is only supported in v1/responses and not in v1/chat/completions."}}`), streams(textDelta("Hi")+completed()))
	pro.mustChat(t, ask())

	forced := serve(t, refuses(needsResponses400), says("Hi"))
	forced.config.API = ChatAPI
	forced.mustChat(t, ask())
	check(t, forced.last(), `"reasoning_effort":"none"`)

	noRoute := answers(404, `{"error":{"message":"Invalid URL (POST /v1/responses)"}}`)
	gateway := serve(t, refuses(needsResponses400), noRoute, noRoute, refuses(needsResponses400), says("Hi"))
	if gateway.mustChat(t, ask()).Learned.Responses {
		t.Error("a route that is missing was learned")
	}
	chatOnly := serve(t, noRoute, noRoute)
	chatOnly.config.API = ResponsesAPI
	if _, err := chatOnly.Chat(t.Context(), ask()); err == nil || !strings.Contains(err.Error(), `leave "api" out`) {
		t.Errorf("the setting is not named: %v", err)
	}
	for got, want := range map[string]string{
		paths(pro):     "/v1/chat/completions /v1/responses ",
		paths(forced):  "/v1/chat/completions /v1/chat/completions ",
		paths(gateway): "/v1/chat/completions /v1/responses /responses /v1/chat/completions /v1/chat/completions ",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
