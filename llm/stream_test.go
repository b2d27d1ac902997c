package llm

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
)

func calls(fields ...string) (stream string) {
	for _, f := range fields {
		stream += deltas(`"tool_calls":[{` + f + `}]`)
	}
	return stream
}

func fn(name, arguments string) string {
	return `"function":{"name":` + quote(name) + `,"arguments":` + quote(arguments) + `}`
}

func streamCases() map[string][2]string {
	hi, end := deltas(`"content":"Hi"`), finish("stop")+done
	return map[string][2]string{
		"loose framing":        {": ping\r\n\r\ndata:\r\n\r\ndata: alive\n\ndata:{\"choices\":[{\"delta\":{\"content\":\"Hi\"}}]}\r\n\r\ndata: [DONE]  ", "Hi"},
		"no blank lines":       {strings.ReplaceAll(hi+hi+end, "\n\n", "\n"), "HiHi"},
		"data in two lines":    {"data: {\"choices\":\ndata: [{\"delta\":{\"content\":\"Hi\"}}]}\n\n" + end, "Hi"},
		"errors that are none": {"data: {\"error\":false}\n\ndata: {\"error\":{}}\n\ndata: [ping]\n\n" + hi + end, "Hi"},
		"no DONE":              {hi + finish("stop"), "Hi"},
		"no last blank line":   {hi + strings.TrimSpace(finish("stop")), "Hi"},
		"cut inside usage":     {hi + finish("stop") + `data: {"usa`, "Hi"},
		"nulls and odd types":  {`data: {"error":null,"choices":[{"index":"0","finish_reason":null,"delta":{"content":null,"reasoning":{},"tool_calls":null}}]}` + "\n\n" + hi + end, "Hi"},
		"content in parts":     {deltas(`"content":[{"type":"thinking","thinking":[]},{"type":"text","text":"Hi"}]`) + end, "Hi"},
		"a refusal":            {deltas(`"refusal":"No"`) + end, "No refused"},
		"filtered after text":  {hi + finish("content_filter"), "Hi refused"},
		"a second choice":      {hi + `data: {"choices":[{"index":1,"delta":{"content":"Bye"}}]}` + "\n\n" + end, "Hi"},
		"a tag that is text":   {deltas(`"content":"Use "`, `"content":"<think>"`) + end, "Use <think>"},
		"half a tag":           {deltas(`"content":"<thi"`) + end, "<thi"},
		"split tags":           {deltas(`"content":"\n<th"`, `"content":"ink>a</th"`, `"content":"ink>\n"`, `"content":"\nHi"`) + end, "Hi"},
		"cut while thinking":   {deltas(`"content":"<think>a"`) + finish("length"), " cut"},

		"no index":            {calls(`"id":"a",`+fn("x", `{"n":`), fn("", "1}"), `"id":"b",`+fn("y", "")) + end, `[x {"n":1}][y {}]`},
		"index always 0":      {calls(`"index":0,"id":"a",`+fn("x", "{}"), `"index":0,"id":"b",`+fn("x", `{"n":`), `"index":0,`+fn("", "2}")) + end, `[x {}][x {"n":2}]`},
		"interleaved":         {calls(`"index":0,"id":"a",`+fn("x", `{"n":`), `"index":1,"id":"b",`+fn("y", `{"n":`), `"index":0,`+fn("", "1}"), `"index":1,`+fn("", "2}")) + end, `[x {"n":1}][y {"n":2}]`},
		"repeated id, name":   {calls(`"index":0,"id":"a",`+fn("x", `{"n":`), `"index":0,"id":"a",`+fn("x", "{}"), `"index":0,"id":"",`+fn("x", "}")) + end, `[x {"n":{}}]`},
		"split name":          {calls(`"index":0,"id":"a",`+fn("read_", ""), `"index":0,`+fn("file", "{}")) + end, `[read_file {}]`},
		"id after name":       {calls(`"index":0,`+fn("x", ""), `"index":0,"id":"a",`+fn("x", `{"n":1}`)) + end, `[x {"n":1}]`},
		"no ids, no index":    {calls(fn("x", `{"n":1}`), fn("x", `{"n":2}`), fn("y", "")) + end, `[x {"n":1}][x {"n":2}][y {}]`},
		"one id, two calls":   {calls(`"index":0,"id":"a",`+fn("x", "{}"), `"index":1,"id":"a",`+fn("y", `{"n":`), `"index":1,"id":"a",`+fn("", "2}")) + end, `[x {}][y {"n":2}]`},
		"signature first":     {calls(`"extra_content":{"s":1}`, `"id":"a",`+fn("x", "{}")) + end, `[x {}]`},
		"braces, then values": {calls(`"id":"a",`+fn("x", "{}"), fn("", `{"n":1}`)) + end, `[x {"n":1}]`},
		"an object":           {calls(`"id":7,"function":{"name":"x","arguments":{"n":1}}`) + end, `[x {"n":1}]`},
		"encoded twice":       {calls(`"id":"a",`+fn("x", `"{\"n\":1}"`)) + end, `[x {"n":1}]`},
		"raw line breaks":     {calls(`"id":"a",`+fn("x", "{\n\"s\":\"a\\\"\n\tb\"}")) + end, "[x {\n\"s\":\"a\\\"\\u000a\\u0009b\"}]"},
		"null arguments":      {calls(`"id":"a",`+fn("x", "null")) + end, `[x {}]`},
		"a list":              {calls(`"id":"a",`+fn("x", "[1]")) + end, `[x {}] broken`},
		"dead upstream":       {calls(`"id":"a",`+fn("x", `{"n":`)) + end, `[x {}] broken`},
		"cut after the name":  {calls(`"id":"a",`+fn("x", ""), `"id":"b",`+fn("y", "")) + finish("length"), `[x {}][y {}] broken cut`},
		"not streamed":        {` {"choices":[{"message":{"content":"Hi","tool_calls":[{` + fn("x", "") + `},{` + fn("x", "") + `}]}}]}`, `Hi[x {}][x {}]`},
	}
}

func checkReply(t *testing.T, reply Reply) {
	t.Helper()
	ids := map[string]bool{"": true}
	for _, call := range reply.Message.Calls {
		if ids[call.ID] || !json.Valid(call.Arguments) || call.Arguments[0] != '{' {
			t.Errorf("bad call %+v", call)
		}
		ids[call.ID] = true
	}
}

func TestStreams(t *testing.T) {
	for name, c := range streamCases() {
		t.Run(name, func(t *testing.T) {
			e := serve(t, streams(c[0]))
			reply := e.mustChat(t, ask())
			checkReply(t, reply)
			if outline(reply) != c[1] || e.shown != reply.Message.Text() || len(e.sent()) != 1 {
				t.Errorf("got %s, shown %q, in %d requests; want %s", outline(reply), e.shown, len(e.sent()), c[1])
			}
		})
	}
}

func FuzzStream(f *testing.F) {
	for _, c := range streamCases() {
		f.Add(c[0])
	}
	for _, name := range []string{"claude_stream", "gemini_stream", "stream_miderr", "err_ctx"} {
		_, body := readCapture(f, name)
		f.Add(body)
	}
	c := newClient(f, Config{BaseURL: "http://localhost"})
	f.Fuzz(func(t *testing.T, stream string) {
		x, a, dog := &exchange{Request: ask(), client: c, stream: true}, &assembly{}, c.watch(t.Context(), listWait)
		defer dog.stop()
		if dog.body = strings.NewReader(stream); x.read(dog, a) != nil {
			x.adapt(c.classify(400, []byte(stream)))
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

func TestUsagePlacement(t *testing.T) {
	for chunks, want := range map[string]Usage{
		`{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":2}}`:                                      {Input: 9, Output: 2},
		`{"choices":[{"usage":{"prompt_tokens":9.0,"completion_tokens":"2"}}]}`:                                 {Input: 9, Output: 2},
		`{"usage":{"prompt_tokens":9,"completion_tokens":1}}|{"usage":{"prompt_tokens":9}}|{"usage":{}}`:        {Input: 9},
		`{"usage":{"prompt_tokens":9,"prompt_cache_hit_tokens":4,"prompt_tokens_details":null}}`:                {Input: 9, CacheRead: 4},
		`{"usage":{"prompt_tokens":9,"prompt_tokens_details":{"cache_write_tokens":4}}}`:                        {Input: 9, CacheWrite: 4},
		`{"usage":{"prompt_tokens":1,"cache_read_input_tokens":4,"cache_creation_input_tokens":2,"cost":0.25}}`: {7, 0, 4, 2, 0.25},
		`{"usage":{"prompt_tokens":-9,"completion_tokens":1e30,"cost":-1}}`:                                     {},
	} {
		stream := deltas(`"content":"Hi"`) + finish("stop") + "data: " + strings.ReplaceAll(chunks, "|", "\n\ndata: ") + "\n\n" + done
		if got := serve(t, streams(stream)).mustChat(t, ask()).Usage; got != want {
			t.Errorf("%s: got %+v, want %+v", chunks, got, want)
		}
	}
}

func TestReplyLimits(t *testing.T) {
	t.Parallel()
	text := strings.Repeat("x", 2<<20)
	if got := serve(t, says(text)).mustChat(t, ask()); got.Message.Content != text {
		t.Error("a 2 MB chunk was not read whole")
	}
	for _, stream := range []string{
		strings.Repeat(deltas(`"reasoning":"`+text+`"`), 9),
		strings.Repeat(calls(fn("x", `{"n":1}`)), maxParts+1),
	} {
		_, err := serve(t, streams(stream)).chat(t, ask())
		wantError(t, err, Provider, "over the limit")
	}
}

func TestThinkFilterAgreesWithText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := []string{thinkOpen, thinkClose, "<", "</think", "<thi", " ", "\n", "a", "é"}
	for range 5000 {
		content := ""
		for range random.IntN(7) {
			content += parts[random.IntN(len(parts))]
		}
		got := ""
		d := display{show: func(text string) { got += text }}
		for end := 0; end < len(content); {
			n := 1 + random.IntN(len(content)-end)
			end += n
			d.follow(content[:end], content[end-n:end])
		}
		d.begin(content)
		if got, want := afterLeak(got), (Message{Role: Assistant, Content: content}).Text(); got != want {
			t.Fatalf("%q: streamed %q, want %q", content, got, want)
		}
	}
}

func TestLeakedReasoning(t *testing.T) {
	for content, want := range map[string]string{
		"So I say hi.\n</think>\n\nHi": "Hi",
		"I use `ls` now</think>Hi":     "Hi",
		"Done. </think> Hi":            "Hi",
		"<think>It never ends":         "",
		"Strip `</think>` first":       "Strip `</think>` first",
		"The tag </think> ends it":     "The tag </think> ends it",
		"Use <think>a</think>":         "Use <think>a</think>",
		"```\n</think>\n```":           "```\n</think>\n```",
	} {
		if got := (Message{Role: Assistant, Content: content}).Saved().Text(); got != want {
			t.Errorf("%q: got %q", content, got)
		}
	}
	e := serve(t, streams(deltas(`"content":"hm"`, `"content":"</think>Hi"`)+done))
	e.mustChat(t, ask())
	e.shown = ""
	if e.mustChat(t, ask()); e.shown != "Hi" {
		t.Errorf("a model known to leak showed %q", e.shown)
	}
}

func TestRepetition(t *testing.T) {
	for text, want := range map[string]bool{
		"Hi. " + strings.Repeat("I will check again. ", 30) + "I will": true,
		strings.Repeat("!", 500):                    true,
		strings.Repeat("ha", 20):                    false,
		strings.Repeat("ok\n", 500) + "All passed.": false,
	} {
		if serve(t, says(text)).mustChat(t, ask()).Degenerate != want {
			t.Errorf("%.40q: want %v", text, want)
		}
	}
}

func FuzzArguments(f *testing.F) {
	f.Add("{\"a\":\"b\n\\\\\",\t\"c\":1}")
	f.Add(`{"a":"\""}`)
	f.Fuzz(func(t *testing.T, raw string) {
		if mended := string(escapeControls([]byte(raw))); json.Valid([]byte(raw)) && mended != raw {
			t.Errorf("%q became %q", raw, mended)
		}
		if object, _ := arguments([]byte(raw), false); !json.Valid(object) {
			t.Errorf("%q became %q", raw, object)
		}
	})
}
