package llm

import (
	"fmt"
	"regexp"
	"strings"
)

// The lowest that the output cap is lowered to: for the model's limits, and for what the key can afford.
const minOutput, minAffordable = 512, 64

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
		return x.lowerCap(room, minOutput)
	}
	// The numbers are missing, or they were only a lower bound.
	return x.lowerCap(x.MaxTokens/4, minOutput)
}

func (x *exchange) lowerCap(limit, lowest int) bool {
	if limit < lowest || limit >= x.MaxTokens && x.MaxTokens > 0 {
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

// affordCap meets a 402 or 413 from a provider that counts the whole cap against credit or a rate limit.
func (x *exchange) affordCap(e *Error) bool {
	limit, requested := numberIn(e.said, `limit:? (\d+)`), numberIn(e.said, `requested:? (\d+)`)
	switch affordable := numberIn(e.said, `can only afford (\d+)`); {
	case affordable > 0:
		x.quirks.maxOutput = affordable
		return x.lowerCap(affordable, minAffordable)
	case limit > 0 && requested > limit:
		x.quirks.window, e.Window = limit, limit
		return x.lowerCap(x.MaxTokens-(requested-limit), minAffordable)
	case namesCap(e.said):
		x.quirks.maxOutput = x.MaxTokens / 4
		return x.lowerCap(x.quirks.maxOutput, minOutput)
	}
	return false
}
