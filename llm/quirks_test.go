package llm

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestAdaptsAndRemembers(t *testing.T) {
	for refusal, want := range map[string]string{
		"max_tokens is too large: 32768. This model supports at most 16384 completion tokens, whereas you provided 32768.": `"max_tokens":16384`,
		"max_tokens: 32768 > 8192, which is the maximum allowed number of output tokens for claude-3-5-haiku-20241022":     `"max_tokens":8192`,
		"Error code: 400 - Invalid max_tokens value, the valid range of max_tokens is [1, 4096]":                           `"max_tokens":4096`,
		"`max_completion_tokens` must be less than or equal to `8,000`":                                                    `"max_tokens":8000`,
		"maxOutputTokens value of 32768 but the supported range is from 1 (inclusive) to 8193 (exclusive)":                 `"max_tokens":8192`,
		"Range of max_tokens should be [1,8192]":                                                                           `"max_tokens":8192`,
		"max_tokens=32768 cannot be greater than max_model_len=4096":                                                       `"max_tokens":4096`,
		"mistral-large-2411 needs max_tokens<=2048.":                                                                       `"max_tokens":2048`,
		"this model requires max_completion_tokens":                                                                        `"max_completion_tokens":32768`,
		"max_tokens is too large": `"max_tokens":16384`,
		"Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.": `"max_completion_tokens":32768`,
		"Function tools with reasoning_effort are not supported in /v1/chat/completions":                             `"reasoning_effort":"none"`,
		"The reasoning_content in the thinking mode must be passed back to the API.":                                 `"reasoning_content":""`,
		"property 'reasoning_content' is unsupported":                                                                "!reasoning",
		"Function call is missing a thought_signature in functionCall parts.":                                        "skip_thought_signature_validator",
		"Tool call id was a but must be a-z, A-Z, 0-9, with a length of 9.":                                          `"tool_call_id":"c00000002"`,
		"Unknown parameter: stream_options":                                                                          "!stream_options",
		"Unknown name prompt_cache_key":                                                                              "!prompt_cache_key",
		"tool_choice is not supported":                                                                               "!tool_choice",
		"cache_control: Extra inputs are not permitted":                                                              "!cache_control",
	} {
		t.Run(refusal, func(t *testing.T) {
			request := ask(append(step("a"), step("b")...)...)
			request.NoCalls, request.Provider, request.CacheKey = true, "anthropic", "K"
			request.Messages[3].Reasoning = Reasoning{field: "reasoning_content", text: "hmm"}
			e := serve(t, refuses(refusal), says("Hi"))
			e.mustChat(t, request)
			e.mustChat(t, request)
			if sent := e.sent(); len(sent) != 3 || sent[0] == sent[1] || sent[1] != sent[2] {
				t.Errorf("want one change that lasts, got %q", sent)
			}
			check(t, e.last(), want)

			request.Model = "other"
			e.mustChat(t, request)
			check(t, e.last(), `"max_tokens":32768`, "stream_options", "tool_choice", "cache_control", "!reasoning", "!signature")
		})
	}
}

func TestCapMakesRoomBeforeOverflow(t *testing.T) {
	for refusal, want := range map[string]int{
		"This model's maximum context length is 8192 tokens. However, you requested 33000 tokens (232 in the messages, 32768 in the completion).":               7960,
		"'max_tokens' or 'max_completion_tokens' is too large: 32768. This model's maximum context length is 8192 tokens and your request has 232 input tokens": 7960,
		"input length and `max_tokens` exceed context limit: 190000 + 32768 > 200000":                                                                           10000,
		"`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 96 `inputs` tokens and 32768 `max_new_tokens`":                                              4000,
		"context_length_exceeded: lower max_tokens": 8192,
		"This model's maximum context length is 8192 tokens. However, you requested 41768 tokens (9000 in the messages, 32768 in the completion).": 0,
		"prompt is too long: 210000 tokens > 200000 maximum": 0,
	} {
		e := serve(t, refuses(refusal), says("Hi"))
		if _, err := e.chat(t, ask()); want == 0 {
			wantError(t, err, Overflow)
		} else {
			check(t, e.last(), fmt.Sprintf(`"max_tokens":%d,`, want))
		}
	}
}

func TestCapIsLoweredToWhatIsAffordable(t *testing.T) {
	for want, refusal := range map[int]http.HandlerFunc{
		1234: answers(402, `{"error":{"message":"This request requires more credits, or fewer max_tokens. You requested up to 32768 tokens, but can only afford 1234."}}`),
		5768: answers(413, `{"error":{"message":"Request too large on tokens per minute (TPM): Limit 8000, Requested 35000","code":"rate_limit_exceeded"}}`),
	} {
		e := serve(t, refusal, says("Hi"))
		e.mustChat(t, ask())
		check(t, e.last(), fmt.Sprintf(`"max_tokens":%d,`, want))
	}
	_, err := serve(t, answers(402, "fewer max_tokens: you can only afford 3")).chat(t, ask())
	wantError(t, err, Budget)
	_, err = serve(t, answers(413, "Limit 8000, Requested 50000")).chat(t, ask())
	wantError(t, err, Overflow)
}

func TestFailedAdaptationIsForgotten(t *testing.T) {
	e := serve(t, refuses("max_tokens is wrong, and so is stream_options"))
	_, err := e.chat(t, ask())
	wantError(t, err, Provider, "max_tokens is wrong")
	attempts := len(e.sent())
	e.chat(t, ask())
	if attempts > maxAdaptations+1 || e.sent()[attempts] != e.sent()[0] {
		t.Errorf("after %d attempts the next call began with %s", attempts, e.sent()[attempts])
	}
}

func TestKnownQuirksNeedNoRefusal(t *testing.T) {
	request := ask(step("a")...)
	request.Provider = "deepseek/deepseek-chat"
	c := newClient(t, Config{BaseURL: "https://api.openai.com/v1"})
	x := &exchange{Request: request, client: c}
	x.recallQuirks()
	body, _ := x.body()
	check(t, string(body), `"max_completion_tokens":32768`, `"reasoning_content":""`)
	if strings.Count(string(body), "reasoning_content") != 1 {
		t.Errorf("only the assistant message should have the field: %s", body)
	}
}
