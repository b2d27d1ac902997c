package llm

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// The lowest that the output cap is lowered to: for the model's limits, and for what the key can afford.
const minOutput, minAffordable = 512, 64

// quirks are the ways in which requests to one model depart from the plain form. A refusal
// suggests one, and it is remembered once a request with it has succeeded.
type quirks struct {
	maxOutput, window            int    // limits that the endpoint stated
	newCapName                   bool   // max_completion_tokens in place of max_tokens
	noReasoning                  bool   // reasoning fields are refused
	reasoningKey                 bool   // reasoning_content is demanded on every assistant message
	noEffort                     bool   // tools work only with reasoning_effort "none"
	signCalls                    bool   // a call from another model needs a stand-in signature
	plainIDs                     bool   // even the model's own call ids are refused
	refusedFields                string // the names of optional fields to leave out
	epoch                        uint64 // raised to retire every signed block so far
	api                          string // the API that a refusal led to, if any
	claude                       bool   // it caches only what is marked
	alternate                    bool   // user and assistant must take turns
	schemas                      int    // from wholeSchema to bareSchema
	leaksThought                 bool   // its reasoning comes in the content, with no opening tag
	noImages                     bool
	refusedImages                string // their hashes
	effortRefused, effortInstead string // a level, and what is sent in its place
	allowEffort                  bool   // LiteLLM must be told to pass the level on
}

func (q quirks) refuses(field string) bool {
	return strings.Contains(q.refusedFields+" ", " "+field+" ")
}

// recallQuirks starts an exchange from what is known of its model.
func (x *exchange) recallQuirks() {
	x.client.mu.Lock()
	defer x.client.mu.Unlock()
	q, names := x.client.learned[x.Model], strings.ToLower(x.Model+" "+x.Provider)
	if q.api == "" && x.Traits.Responses {
		q.api = ResponsesAPI
	}
	if x.Local.Server == llamaCpp { // a pattern that it cannot compile turns off its grammar, with no error
		q.schemas = max(q.schemas, noPatterns)
	}
	q.newCapName = q.newCapName || x.client.isOpenAI()
	q.claude = q.claude || x.Traits.Claude || containsAny(names, "claude", "anthropic")
	q.reasoningKey = q.reasoningKey || containsAny(names, "deepseek", "kimi", "moonshot")
	x.quirks, x.MaxTokens = q, min(x.MaxTokens, cmp.Or(q.maxOutput, x.MaxTokens))
	if q.window > 0 {
		x.MaxTokens = min(x.MaxTokens, max(q.window-x.size()/3, 2*minOutput))
	}
}

func (x *exchange) usesResponses() bool {
	return x.stream && cmp.Or(x.client.config.API, x.quirks.api) == ResponsesAPI
}

func turnOn(quirk *bool) (changed bool) {
	changed, *quirk = !*quirk, true
	return changed
}

// adapt changes the next attempt to meet a refusal, and reports whether there was anything to change.
func (x *exchange) adapt(e *Error) bool {
	q, mayChangeAPI := &x.quirks, x.client.config.API == "" && x.stream
	invalid := e.Status == http.StatusBadRequest || e.Status == http.StatusUnprocessableEntity
	switch {
	case e.Status == http.StatusPaymentRequired:
		return x.affordCap(e)
	case e.Status == http.StatusRequestEntityTooLarge:
		return x.affordCap(e) || x.dropImages(e)
	case e.Kind == Overflow:
		return invalid && x.makeRoom(e)
	case e.Kind != Provider || e.busy:
		return false
	case mayChangeAPI && x.usesResponses() && e.noRoute:
		q.api = ChatAPI
	case mayChangeAPI && !x.usesResponses() && e.needsResponses() && turnOn(&x.switchedAPI):
		q.api = ResponsesAPI
	// Local servers refuse with status 500 too, so in the next three cases their words alone decide.
	case e.says("must alternate", "should alternate", "role 'user' after role") && turnOn(&q.alternate):
	case e.says("pattern must start with", "parse grammar", "parsing grammar", "compile grammar", "schema conversion failed") &&
		q.schemas < bareSchema:
		q.schemas++
		x.notice("the server's grammar refused a tool's schema: retrying with a simpler one")
	case e.says("image", "modal", "support vision") && x.dropImages(e):
	default:
		return invalid && (x.changeField(e) || !e.NoModel && x.dropImages(e))
	}
	return true
}

// changeField meets a refusal that names a field of the request.
func (x *exchange) changeField(e *Error) bool {
	q, has := &x.quirks, e.says
	optional := []string{"cache_control", "prompt_cache_key", "stream_options", "tool_choice"}
	named := slices.IndexFunc(optional, func(field string) bool { return has(field) && !q.refuses(field) })
	switch {
	case has("max_completion_tokens") && has("instead", "unsupported", "not supported", "requires", "use ") && turnOn(&q.newCapName):
	case has("reasoning_effort") && has("tools") && !has("allowed_openai_params") && !x.usesResponses() && turnOn(&q.noEffort):
		x.notice(`%s takes tools only without reasoning: retrying with reasoning_effort "none"`, x.Model)
	case x.effort() != "" && !q.noEffort && has("effort", "reasoning value", "not support thinking", "not support reasoning"):
		x.changeEffort(e)
	case has("thought_signature", "thought signature") && turnOn(&q.signCalls):
	case has("signature", "bound to a different conversation", "content for item", "invalid_encrypted_content") && turnOn(&x.retiredBlocks):
		q.epoch++
	case has("reasoning_content") && has("missing", "passed back", "required") && turnOn(&q.reasoningKey):
		q.noReasoning = false
	case has("reasoning_content", "reasoning_details", "thinking_blocks", "extra_content", "provider_specific_fields",
		`reasoning'`, `reasoning"`, "encrypted content", "encrypted_content") && turnOn(&q.noReasoning):
	case named >= 0 && (optional[named] != "tool_choice" || x.NoCalls):
		q.refusedFields += " " + optional[named]
	case has("tool call id", "tool_call_id", "tool_use.id", "tool_use` ids", "].id") && turnOn(&q.plainIDs):
	case e.namesCap() && !has("greater than `thinking", "or model output limit was reached"):
		q.maxOutput = cmp.Or(statedLimit(e.said, x.MaxTokens), x.MaxTokens/2)
		return x.lowerCap(q.maxOutput, minOutput)
	default:
		return false
	}
	return true
}

// changeEffort meets a refusal of the level: with the nearest common one, and then with none at all.
func (x *exchange) changeEffort(e *Error) {
	q, sent := &x.quirks, x.effort()
	// LiteLLM passes the level on to a model that it does not know if told to, but garbles it for Claude.
	if e.says("allowed_openai_params") && !q.claude && !e.says("anthropic") && turnOn(&q.allowEffort) {
		return
	}
	q.effortRefused, q.effortInstead = x.Effort, map[string]string{"minimal": "low", "xhigh": "high", "max": "high"}[sent]
	x.notice("%s does not take the effort %s: retrying with %s", x.Model, sent, cmp.Or(q.effortInstead, "default"))
}

// dropImages meets a refusal of a request with images. Unless the model takes none at all, the
// newest are left out first, since the others have been accepted before.
func (x *exchange) dropImages(e *Error) bool {
	newest := "" // their hashes
	for _, m := range slices.Backward(x.messages()) {
		if m.Role == Assistant && newest != "" {
			break
		}
		for _, image := range m.images {
			newest += x.hash(image)
		}
	}
	switch {
	case newest == "":
		return false
	case e.says("not support", "only supported", "no endpoints", "modal", "unknown variant") && !e.says("format", "size", "dimension"):
		x.quirks.noImages = true
		x.notice("%s does not take images: it gets a line of text in their place", x.Model)
	default:
		x.quirks.refusedImages += newest
		x.notice("%s; retrying with a line of text in the place of the latest images", e.text)
	}
	return true
}

func (e *Error) namesCap() bool {
	return e.says("max_tokens", "max_completion_tokens", "max_output_tokens", "maxoutputtokens", "max_new_tokens",
		"maximum tokens you requested")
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
	if !e.namesCap() && !e.says("in the completion", "in the output", "output tokens") {
		return false
	}
	x.quirks.window = e.Window
	prompt := e.find("(\\d+) (?:in the messages|input tokens|of text input|`inputs` tokens|\\+ \\d)").count()
	if room := e.Window - prompt; prompt > 0 && e.Window > 0 && room < x.MaxTokens && turnOn(&x.madeRoom) {
		return x.lowerCap(room, minOutput)
	}
	return x.lowerCap(x.MaxTokens/4, minOutput) // the numbers are missing, or they were only a lower bound
}

// affordCap meets a 402 or 413 from a provider that counts the whole cap against credit or a rate limit.
func (x *exchange) affordCap(e *Error) bool {
	limit, requested := e.find(`limit:? (\d+)`).count(), e.find(`requested:? (\d+)`).count()
	affordable := e.find(`can only afford (\d+)`).count()
	if affordable == 0 && limit > 0 && requested > limit {
		x.quirks.window, e.Window = limit, limit
		return x.lowerCap(x.MaxTokens-(requested-limit), minAffordable)
	}
	if affordable == 0 && !e.namesCap() {
		return false
	}
	x.quirks.maxOutput = cmp.Or(affordable, x.MaxTokens/4)
	return x.lowerCap(x.quirks.maxOutput, minAffordable)
}

func (x *exchange) lowerCap(limit, lowest int) bool {
	if limit < lowest || limit >= x.MaxTokens && x.MaxTokens > 0 {
		return false
	}
	x.notice("%s refused an output cap of %d tokens: retrying with %d", x.Model, x.MaxTokens, limit)
	x.MaxTokens = limit
	return true
}
