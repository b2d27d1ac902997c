package llm

import (
	"cmp"
	"net/http"
	"strings"
)

// quirks are the ways in which requests to one model depart from the plain form. A refusal
// suggests one, and it is remembered once a request with it has succeeded.
type quirks struct {
	maxOutput, window            int  // limits that the endpoint stated
	newCapName                   bool // max_completion_tokens in place of max_tokens
	noReasoning                  bool // reasoning fields are refused
	reasoningKey                 bool // reasoning_content is demanded on every assistant message
	noEffort                     bool // tools work only with reasoning_effort "none"
	signCalls                    bool // a call from another model needs a stand-in signature
	plainIDs                     bool // even the model's own call ids are refused
	noCacheMarks                 bool
	noStreamOptions              bool
	noToolChoice                 bool
	epoch                        uint64 // raised to retire every signed block so far
	noCacheKey                   bool
	api                          string // the API that a refusal led to, if any
	claude                       bool   // it caches only what is marked
	alternate                    bool   // user and assistant must take turns
	schemas                      simplicity
	leaksThought                 bool // its reasoning comes in the content, with no opening tag
	noImages                     bool
	refusedImages                string // their hashes
	effortRefused, effortInstead string // a level, and what is sent in its place
	allowEffort                  bool   // LiteLLM must be told to pass the level on
}

func (c *Client) quirksOf(request Request) quirks {
	c.mu.Lock()
	q := c.learned[request.Model]
	c.mu.Unlock()
	if q.api == "" && request.Traits.Responses {
		q.api = ResponsesAPI
	}
	if request.Local.Server == llamaCpp { // a pattern that it cannot compile turns off its grammar, with no error
		q.schemas = max(q.schemas, noPatterns)
	}
	q.newCapName = q.newCapName || c.isOpenAI()
	q.claude = q.claude || request.Traits.Claude || request.isFor("claude", "anthropic")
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
	}
	// Local servers refuse with status 500 too, so their words alone decide.
	return x.switchAPI(e) || x.fitTemplate(e) || blamesImages(e) && x.dropImages(e) ||
		invalid && !e.NoModel && (x.changeField(e) || x.dropImages(e))
}

func turnOn(quirk *bool) (changed bool) {
	changed, *quirk = !*quirk, true
	return changed
}

func (x *exchange) usesResponses() bool {
	return x.stream && cmp.Or(x.client.config.API, x.quirks.api) == ResponsesAPI
}

// switchAPI goes to Responses when the endpoint asks for that, and back when it has no such route.
func (x *exchange) switchAPI(e *Error) bool {
	switch {
	case x.client.config.API != "" || !x.stream:
		return false
	case x.usesResponses() && e.noRoute:
		x.quirks.api = ChatAPI
	case !x.usesResponses() && needsResponses(e.Status, e.said) && turnOn(&x.switchedAPI):
		x.quirks.api = ResponsesAPI
	default:
		return false
	}
	return true
}

// fitTemplate meets the demands of a local server's chat template and grammar.
func (x *exchange) fitTemplate(e *Error) bool {
	if containsAny(e.said, "must alternate", "should alternate", "role 'user' after role") {
		return turnOn(&x.quirks.alternate)
	}
	if containsAny(e.said, "pattern must start with", "parse grammar", "parsing grammar", "compile grammar", "schema conversion failed") &&
		x.simplifySchemas() {
		x.notice("the server's grammar refused a tool's schema: retrying with a simpler one")
		return true
	}
	return false
}

// changeField meets a refusal that names a field of the request.
func (x *exchange) changeField(e *Error) bool {
	q := &x.quirks
	has := func(phrases ...string) bool { return containsAny(e.said, phrases...) }
	switch {
	case has("max_completion_tokens") && has("instead", "unsupported", "not supported", "requires", "use ") && turnOn(&q.newCapName):
	case has("reasoning_effort") && has("tools") && !has("allowed_openai_params") && !x.usesResponses() && turnOn(&q.noEffort):
		x.notice(x.Model + ` takes tools only without reasoning: retrying with reasoning_effort "none"`)
	case x.changeEffort(e):
	case has("thought_signature", "thought signature") && turnOn(&q.signCalls):
	case has("signature", "bound to a different conversation", "encrypted content for item", "invalid_encrypted_content") && turnOn(&x.retiredBlocks):
		q.epoch++
	case has("reasoning_content") && has("missing", "passed back", "required") && turnOn(&q.reasoningKey):
		q.noReasoning = false
	case has("reasoning_content", "reasoning_details", "thinking_blocks", "extra_content", "provider_specific_fields", `reasoning'`, `reasoning"`,
		"encrypted content", "encrypted_content") &&
		turnOn(&q.noReasoning):
	case has("cache_control") && turnOn(&q.noCacheMarks):
	case has("prompt_cache_key") && turnOn(&q.noCacheKey):
	case has("stream_options") && turnOn(&q.noStreamOptions):
	case has("tool_choice") && x.NoCalls && turnOn(&q.noToolChoice):
	case has("tool call id", "tool_call_id", "tool_use.id", "tool_use` ids", "].id") && turnOn(&q.plainIDs):
	case namesCap(e.said) && !has("greater than `thinking", "or model output limit was reached"):
		q.maxOutput = cmp.Or(statedLimit(e.said, x.MaxTokens), x.MaxTokens/2)
		return x.lowerCap(q.maxOutput, minOutput)
	default:
		return false
	}
	return true
}
