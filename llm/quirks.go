package llm

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

// minOutput is the lowest that the output cap is ever lowered to.
const minOutput = 512

// quirks are the ways in which requests to one model depart from the plain form. A refusal
// suggests one, and it is remembered once a request with it has succeeded.
type quirks struct {
	maxOutput, window int  // limits that the endpoint stated
	newCapName        bool // max_completion_tokens in place of max_tokens
	noReasoning       bool // reasoning fields are refused
	reasoningKey      bool // reasoning_content is demanded on every assistant message
	noEffort          bool // tools work only with reasoning_effort "none"
	signCalls         bool // a call from another model needs a stand-in signature
	plainIDs          bool // even the model's own call ids are refused
	noCacheMarks      bool
	noStreamOptions   bool
	noToolChoice      bool
	epoch             uint64 // raised to retire every signed block so far
	warnedOfLoss      bool
}

func (c *Client) quirksOf(request Request) quirks {
	c.mu.Lock()
	q := c.learned[request.Model]
	c.mu.Unlock()
	host := c.base.Hostname()
	q.newCapName = q.newCapName || host == "api.openai.com" || strings.HasSuffix(host, ".openai.azure.com")
	q.reasoningKey = q.reasoningKey || request.isFor("deepseek", "kimi", "moonshot")
	return q
}

func (c *Client) remember(model string, q quirks) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.learned[model] = q
}

// isFor reports whether the model, or what lies behind its alias, belongs to one of the families.
func (r Request) isFor(families ...string) bool {
	return containsAny(strings.ToLower(r.Model+" "+r.Provider), families...)
}

// adapt changes the next attempt to meet a refusal, and reports whether there was anything to change.
func (x *exchange) adapt(e *Error) bool {
	if e.Status != http.StatusBadRequest && e.Status != http.StatusUnprocessableEntity || e.Kind != Provider && e.Kind != Overflow {
		return false
	}
	if e.Kind == Overflow {
		return x.makeRoom(e)
	}
	q := &x.quirks
	has := func(phrases ...string) bool { return containsAny(e.said, phrases...) }
	turnOn := func(quirk *bool) (changed bool) {
		changed, *quirk = !*quirk, true
		return changed
	}
	switch {
	case has("max_completion_tokens") && has("instead", "unsupported", "not supported", "requires", "use ") && turnOn(&q.newCapName):
	case has("reasoning_effort") && has("tools") && turnOn(&q.noEffort):
		x.notice(x.Model + ` takes tools only without reasoning: retrying with reasoning_effort "none"`)
	case has("thought_signature", "thought signature") && turnOn(&q.signCalls):
	case has("signature", "bound to a different conversation") && turnOn(&x.retiredBlocks):
		q.epoch++
	case has("reasoning_content") && has("missing", "passed back", "required") && turnOn(&q.reasoningKey):
		q.noReasoning = false
	case has("reasoning_content", "reasoning_details", "thinking_blocks", "extra_content", "provider_specific_fields", `reasoning'`, `reasoning"`) &&
		turnOn(&q.noReasoning):
	case has("cache_control") && turnOn(&q.noCacheMarks):
	case has("stream_options") && turnOn(&q.noStreamOptions):
	case has("tool_choice") && x.NoCalls && turnOn(&q.noToolChoice):
	case has("tool call id", "tool_call_id", "tool_use.id", "tool_use` ids", "].id") && turnOn(&q.plainIDs):
	case namesCap(e.said) && !has("greater than `thinking", "or model output limit was reached"):
		q.maxOutput = cmp.Or(statedLimit(e.said, x.MaxTokens), x.MaxTokens/2)
		return x.lowerCap(q.maxOutput)
	default:
		return false
	}
	return true
}

func namesCap(said string) bool {
	return containsAny(said, "max_tokens", "max_completion_tokens", "max_output_tokens", "maxoutputtokens", "max_new_tokens", "maximum tokens you requested")
}

// statedLimit returns the largest number in a refusal that could be an output limit below sent, or 0.
func statedLimit(said string, sent int) (limit int) {
	// Digits inside a word, such as the date in a model's name, are no limit.
	for _, match := range regexp.MustCompile(`(?:^|[^\w-])(\d{1,3}(?:,\d{3})+|\d+)\b`).FindAllStringSubmatch(said, -1) {
		if n := loose(strings.ReplaceAll(match[1], ",", "")).count(); n >= minOutput && n < sent {
			limit = max(limit, n)
		}
	}
	if limit > 0 && strings.Contains(said, "exclusive") {
		limit--
	}
	return limit
}

// makeRoom meets an overflow in which the server counted the output cap as part of the
// request, by lowering the cap. If the prompt alone is too long, there is nothing to do here.
func (x *exchange) makeRoom(e *Error) bool {
	if !namesCap(e.said) && !containsAny(e.said, "in the completion", "in the output", "output tokens") {
		return false
	}
	x.quirks.window = e.Window
	prompt := numberIn(e.said, "(\\d+) (?:in the messages|input tokens|of text input|`inputs` tokens|\\+ \\d)")
	if room := e.Window - prompt; prompt > 0 && e.Window > 0 && room < x.MaxTokens && !x.madeRoom {
		x.madeRoom = true
		return x.lowerCap(room)
	}
	// The numbers are missing, or they were only a lower bound.
	return x.lowerCap(x.MaxTokens / 4)
}

func (x *exchange) lowerCap(limit int) bool {
	if limit < minOutput {
		return false
	}
	x.notice(fmt.Sprintf("%s refused an output cap of %d tokens: retrying with %d", x.Model, x.MaxTokens, limit))
	x.MaxTokens = limit
	return true
}

// limitCap lowers an output cap to what the model is known to take beside a prompt of size bytes.
func (q quirks) limitCap(limit, size int) int {
	if q.maxOutput > 0 {
		limit = min(limit, q.maxOutput)
	}
	if q.window > 0 {
		limit = min(limit, max(q.window-size/3, 2*minOutput))
	}
	return limit
}
