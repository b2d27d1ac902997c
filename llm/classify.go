package llm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// statusOverloaded is Anthropic's status for a busy server.
const statusOverloaded = 529

// classify reads an error body. Status is 0 for an error inside a stream. LiteLLM's
// statuses mislead (400 for a wrong key, 401 for its own provider key, 429 for a spent
// budget), so the words come first.
func (c *Client) classify(status int, body []byte) *Error {
	message, kind, code := parseError(body)
	if status == 0 {
		status = statusOf(code)
	}
	message, _, _ = strings.Cut(message, "Received Model Group=")
	message = strings.TrimRight(cmp.Or(message, http.StatusText(status)), "."+blanks)
	said := strings.ToLower(kind + " " + code + " " + message[:min(len(message), 2000)])
	detail := fmt.Sprintf("HTTP %d: %s", status, c.printable(message, 400))

	var e *Error
	switch has := func(phrases ...string) bool { return containsAny(said, phrases...) }; {
	case status == http.StatusPaymentRequired || has("budget_exceeded", "crossed budget", "budget has been exceeded", "insufficient_quota"):
		e = c.fail(Budget, "the budget at the endpoint is spent (%s): have it raised, or use another key", detail)
	case has("model_access_denied", "not allowed to access model", "does not have access to model"):
		e = c.fail(Provider, "this key may not use the model (%s): choose one from `crucible models`", detail)
		e.NoModel = true
	case needsResponses(status, said):
		e = c.fail(Provider, `the model needs the Responses API (%s): leave "api" out of config.json, or choose another model`, detail)
	case has("litellm.authenticationerror", "litellm.permissiondeniederror"):
		e = c.fail(Provider, "the provider refused the proxy's own key (%s): tell the proxy's admin, or choose another model", detail)
	case status == http.StatusUnauthorized || status == http.StatusForbidden ||
		has("no_db_connection", "expired_key") || !has("litellm.") && has("api key not valid", "valid api key"):
		e = c.keyRefused(detail)
	case status == http.StatusRequestEntityTooLarge || status != http.StatusTooManyRequests && isOverflow(said):
		e = c.fail(Overflow, "the conversation does not fit the model's context window (%s): compact it, or choose a larger model", detail)
		e.Window = statedWindow(said)
	case status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= 500:
		e = c.temporary("the endpoint failed (%s)", detail)
		e.busy = status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable || status == statusOverloaded ||
			has("overloaded", "loading model", "model is loading", "model is currently loading", "server busy")
		if asked := regexp.MustCompile(`try again in ((?:\d+[hm])*[\d.]+) ?(ms|s|m|h)`).FindStringSubmatch(said); asked != nil {
			wait, err := time.ParseDuration(asked[1] + asked[2])
			e.wait, e.waitSaid = wait, err == nil
		}
	case has("content_filter", "contentpolicyviolation"):
		e = c.fail(Provider, "the provider's content filter refused the request (%s): reword it, or choose another model", detail)
		e.Filtered = true
	case lacksModel(status, said):
		e = c.fail(Provider, "the endpoint has no such model (%s): choose one from `crucible models`", detail)
		e.NoModel = true
	case status == http.StatusNotFound && !has("image") || status == http.StatusMethodNotAllowed:
		e = c.fail(Provider, "%s has no OpenAI-compatible API (%s): check baseUrl", c.where(), detail)
		e.noRoute = true
	default:
		e = c.fail(Provider, "the endpoint refused the request (%s)", detail)
	}
	e.Status, e.said = status, said
	return e
}

// statusOf gives a status to an error inside a stream, by its code.
func statusOf(code string) int {
	switch status, _ := strconv.Atoi(code); {
	case status >= 400 && status <= 599:
		return status
	case code == "rate_limit_exceeded":
		return http.StatusTooManyRequests
	case strings.HasPrefix(code, "invalid_"):
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

func (c *Client) keyRefused(detail string) *Error {
	const wayOut = "set CRUCIBLE_API_KEY or apiKey, or use /login"
	switch {
	case c.header.Get("Authorization") == "":
		return c.fail(Auth, "%s wants an API key, and none is set (%s): %s", c.where(), detail, wayOut)
	case c.config.KeySource != "":
		return c.fail(Auth, "%s refused the API key from %s (%s): correct it there", c.where(), c.config.KeySource, detail)
	}
	return c.fail(Auth, "%s refused the API key (%s): %s", c.where(), detail, wayOut)
}

func needsResponses(status int, said string) bool {
	return (status == http.StatusBadRequest || status == http.StatusNotFound) && containsAny(said, "v1/responses", "responses api") &&
		containsAny(said, "support", "use ", "only", "require") // a 404 for that route quotes its path too
}

func lacksModel(status int, said string) bool {
	return containsAny(said, "invalid model", "no healthy deployments", "model_not_found", "unknown model", "not a valid model",
		"model not exist", "deploymentnotfound", "no models loaded", "model_decommissioned") ||
		status == http.StatusNotFound && containsAny(said, "model ", "model:", "litellm.") ||
		regexp.MustCompile(`model( \S+)? (not found|does not exist|(has been|is|was) (deprecated|retired|shut down))`).MatchString(said)
}

func isOverflow(said string) bool {
	return containsAny(said, "contextwindowexceeded", "context_length_exceeded", "maximum context length", "exceeds the context window",
		"exceeds the available context size", "prompt is too long", "input is too long", "exceeded model token limit",
		"exceed context limit", "tokens + `max_new_tokens`", "loaded with context length of only", "context size has been exceeded",
		"than the context length", ">= n_ctx", "maximum prompt length", "does not fit in context length", "exceeded max context length") ||
		strings.Contains(said, "input token count") && strings.Contains(said, "exceeds")
}

// statedWindow returns the window that an overflow names, or 0.
func statedWindow(said string) int {
	return cmp.Or(
		numberIn(said, `(?:(?:context|prompt) (?:length|size|window)(?: is| of| of only)? \(?|n_ctx(?:: | \()|tokens allowed \(|<= |\d(?: tokens)? > )(\d+)`),
		numberIn(said, `with (\d+) maximum context length`))
}

// parseError finds the cause in any of the shapes that servers give their errors.
func parseError(body []byte) (message, kind, code string) {
	if isWebPage(body) {
		return "a web page, perhaps a sign-in page or a gateway's", "", ""
	}
	var list []json.RawMessage
	if json.Unmarshal(body, &list) == nil && len(list) == 1 {
		body = list[0]
	}
	var fields struct {
		Error, Message, Detail, Type, Code, Param loose
		Metadata                                  struct{ Raw loose }
	}
	if decode(body, &fields) != nil {
		return string(body), "", ""
	}
	if strings.HasPrefix(string(fields.Error), "{") {
		decode([]byte(fields.Error), &fields)
	}
	message = string(cmp.Or(fields.Message, fields.Detail, fields.Error, loose(body)))
	if fields.Metadata.Raw != "" {
		message += ": " + string(fields.Metadata.Raw)
	}
	return message, string(fields.Type + " " + fields.Param), string(fields.Code)
}

func containsAny(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// numberIn returns the number in pattern's group, or 0.
func numberIn(text, pattern string) int {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
		return loose(match[1]).count()
	}
	return 0
}
