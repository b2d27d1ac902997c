package llm

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// An ErrorKind tells a caller what it can do about an Error.
type ErrorKind int

// The kinds of Error.
const (
	Provider ErrorKind = iota // anything not listed below
	Auth                      // the endpoint refused the key
	Overflow                  // the history does not fit the model's window
	Idle                      // the endpoint fell silent
	Budget                    // the key or the deployment has spent its budget
)

// An Error is a failure of the endpoint. Its text is one printable line that says what
// to change, and never holds the key.
type Error struct {
	Kind      ErrorKind
	Status    int  // the HTTP status, if there was one
	Temporary bool // the same request may succeed later
	Window    int  // the model's window, if an Overflow stated it
	NoModel   bool // the endpoint has no such model, or not for this key

	text     string
	said     string        // the endpoint's own words, in lower case, for matching
	wait     time.Duration // what the endpoint asked for, if waitSaid
	waitSaid bool
	busy     bool // the server works, and has no time now
	noRoute  bool // the URL has no such route
}

func (e *Error) Error() string { return e.text }

// says reports whether the endpoint used one of the phrases.
func (e *Error) says(phrases ...string) bool { return containsAny(e.said, phrases...) }

func containsAny(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// find returns what pattern's group matches in the endpoint's words, or "".
func (e *Error) find(pattern string) loose {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(e.said); match != nil {
		return loose(match[1])
	}
	return ""
}

func isNoRoute(err error) bool {
	e, ok := err.(*Error)
	return ok && e.noRoute
}

func (c *Client) fail(kind ErrorKind, format string, args ...any) *Error {
	return &Error{Kind: kind, text: c.printable(fmt.Sprintf(format, args...), 1000)}
}

// temporary is a failure that is worth a retry.
func (c *Client) temporary(format string, args ...any) *Error {
	e := c.fail(Provider, format, args...)
	e.Temporary = true
	return e
}

// printable makes one line of at most limit bytes, with the credentials masked.
func (c *Client) printable(text string, limit int) string {
	if len(c.config.APIKey) >= 4 { // anything shorter is a placeholder, and would match everywhere
		text = strings.ReplaceAll(text, c.config.APIKey, "[key]")
	}
	for _, value := range c.config.Headers {
		if value = strings.TrimSpace(strings.TrimPrefix(value, "Bearer ")); len(value) >= 12 {
			text = strings.ReplaceAll(text, value, "[header]")
		}
	}
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// where names the endpoint without the parts of its URL that may be secret.
func (c *Client) where() string { return bareURL(c.base) }

func bareURL(u *url.URL) string { return u.Scheme + "://" + u.Host + u.Path }

func (c *Client) unreachable(request *http.Request, err error) *Error {
	err = cmp.Or(errors.Unwrap(err), err) // without the URL, which may hold a secret
	variable := strings.ToUpper(c.base.Scheme) + "_PROXY"
	proxy, badProxy := http.ProxyFromEnvironment(request)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	dns, _ := errors.AsType[*net.DNSError](err)
	switch {
	case badProxy != nil:
		return c.fail(Provider, "%s is not the address of a proxy: correct it, or unset it", variable)
	case untrusted:
		return c.fail(Provider, "cannot trust %s (%v): check baseUrl, or name its root certificate in caFile", c.where(), err)
	case proxy != nil:
		return c.temporary("cannot reach %s through the proxy %s that %s names (%v): check that proxy, or add the host to NO_PROXY",
			c.where(), proxy.Host, variable, err)
	case notTLS || errors.Is(err, http.ErrSchemeMismatch):
		return c.fail(Provider, "%s does not speak TLS: try http:// in baseUrl", c.where())
	}
	e := c.temporary("cannot reach %s (%v): check baseUrl, and that the server is running", c.where(), err)
	e.Temporary = dns == nil || !dns.IsNotFound
	return e
}

// notAPI is the error for a success whose body is not what the API sends.
func (c *Client) notAPI(start []byte) *Error {
	if isWebPage(start) {
		return c.fail(Provider, "%s answered with a web page (HTML), perhaps a sign-in page: baseUrl must be the address of the API", c.where())
	}
	return c.fail(Provider, "%s does not answer like an OpenAI-compatible API (%s): check baseUrl", c.where(), c.printable(string(start), 100))
}

func isWebPage(body []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(body, "\ufeff"+blanks), []byte("<"))
}

// refused turns a reply that is no success into an Error.
func (c *Client) refused(response *http.Response) *Error {
	if to, err := response.Location(); err == nil && response.StatusCode/100 == 3 {
		return c.fail(Provider, "%s redirects to %s, which is not followed: unless that is a sign-in page, set baseUrl to the new address",
			c.where(), bareURL(to))
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	e := c.classify(response.StatusCode, body)
	after := response.Header.Get("Retry-After")
	if seconds, ok := loose(after).within(1e9); ok {
		e.wait, e.waitSaid = time.Duration(seconds*float64(time.Second)), true
	} else if date, err := http.ParseTime(after); err == nil {
		e.wait, e.waitSaid = max(0, time.Until(date)), true
	}
	return e
}

const statusOverloaded = 529 // Anthropic's status for a busy server

// classify reads an error body. Status is 0 for an error inside a stream. LiteLLM's
// statuses mislead (400 for a wrong key, 401 for its own provider key, 429 for a spent
// budget), so the words come first.
func (c *Client) classify(status int, body []byte) *Error {
	message, kind, code := parseError(body)
	status = cmp.Or(status, statusOf(code))
	message, _, _ = strings.Cut(message, "Received Model Group=")
	message = strings.TrimRight(cmp.Or(message, http.StatusText(status)), "."+blanks)
	e := &Error{Status: status, said: strings.ToLower(kind + " " + code + " " + message[:min(len(message), 2000)])}

	var text string // with a place for the status and the message
	switch {
	case status == http.StatusPaymentRequired || e.says("budget_exceeded", "crossed budget", "budget has been exceeded", "insufficient_quota"):
		e.Kind, text = Budget, "the budget at the endpoint is spent (%s): have it raised, or use another key"
	case e.says("model_access_denied", "not allowed to access model", "does not have access to model"):
		e.NoModel, text = true, "this key may not use the model (%s): choose one from `crucible models`"
	case e.needsResponses():
		text = `the model needs the Responses API (%s): leave "api" out of config.json, or choose another model`
	case e.says("litellm.authenticationerror", "litellm.permissiondeniederror"):
		text = "the provider refused the proxy's own key (%s): tell the proxy's admin, or choose another model"
	case status == http.StatusUnauthorized || status == http.StatusForbidden ||
		e.says("no_db_connection", "expired_key") || !e.says("litellm.") && e.says("api key not valid", "valid api key"):
		e.Kind, text = Auth, c.where()+" refused the API key (%s): set CRUCIBLE_API_KEY or apiKey, or use /login"
		if c.header.Get("Authorization") == "" {
			text = c.where() + " wants an API key, and none is set (%s): set CRUCIBLE_API_KEY or apiKey, or use /login"
		} else if c.config.KeySource != "" {
			text = c.where() + " refused the API key from " + c.config.KeySource + " (%s): correct it there"
		}
	case status == http.StatusRequestEntityTooLarge || status != http.StatusTooManyRequests && e.isOverflow():
		e.Kind, text = Overflow, "the conversation does not fit the model's context window (%s): compact it, or choose a larger model"
		const lead = `(?:context|prompt) (?:length|size|window)(?: is| of| of only)? \(?|n_ctx(?:: | \()|tokens allowed \(|<= |\d(?: tokens)? > `
		e.Window = cmp.Or(e.find(`(?:`+lead+`)(\d+)`), e.find(`with (\d+) maximum context length`)).count()
	case status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= 500:
		e.Temporary, text = true, "the endpoint failed (%s)"
		e.busy = status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable || status == statusOverloaded ||
			e.says("overloaded", "loading model", "model is loading", "model is currently loading", "server busy")
		wait, err := time.ParseDuration(strings.ReplaceAll(string(e.find(`try again in ((?:\d+[hm])*[\d.]+ ?(?:ms|s|m|h))`)), " ", ""))
		e.wait, e.waitSaid = wait, err == nil
	case e.says("content_filter", "contentpolicyviolation"):
		text = "the provider's content filter refused the request (%s): reword it, or choose another model"
	case e.lacksModel():
		e.NoModel, text = true, "the endpoint has no such model (%s): choose one from `crucible models`"
	case status == http.StatusNotFound && !e.says("image") || status == http.StatusMethodNotAllowed:
		e.noRoute, text = true, c.where()+" has no OpenAI-compatible API (%s): check baseUrl"
		if c.config.API == ResponsesAPI {
			text = c.where() + ` has no Responses API (%s): check baseUrl, or leave "api" out of config.json`
		}
	default:
		text = "the endpoint refused the request (%s)"
	}
	e.text = c.printable(strings.Replace(text, "(%s)", fmt.Sprintf("(HTTP %d: %s)", status, c.printable(message, 400)), 1), 1000)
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

func (e *Error) needsResponses() bool {
	return (e.Status == http.StatusBadRequest || e.Status == http.StatusNotFound) && e.says("v1/responses", "responses api") &&
		e.says("support", "use ", "only", "require") // a 404 for that route quotes its path too
}

func (e *Error) lacksModel() bool {
	const gone = `not (?:found|exist|available|supported)|does not exist|unavailable|deprecated|retired|shut down|must be one of`
	return e.Status == http.StatusGone || e.Status == http.StatusNotFound && e.says("model ", "model:", "litellm.") ||
		e.says("invalid model", "no healthy deployments", "model_not_found", "unknown model", "unsupported model", "not a valid model",
			"deploymentnotfound", "no models loaded", "model_decommissioned") ||
		e.says("model") && e.find(`model(?: \S+)? (?:has been |is |was )?(`+gone+`)`) != ""
}

func (e *Error) isOverflow() bool {
	return e.says("contextwindowexceeded", "context_length_exceeded", "maximum context length", "exceeds the context window",
		"exceeds the available context size", "prompt is too long", "input is too long", "exceeded model token limit",
		"exceed context limit", "tokens + `max_new_tokens`", "loaded with context length of only", "context size has been exceeded",
		"than the context length", ">= n_ctx", "maximum prompt length", "does not fit in context length", "exceeded max context length") ||
		e.says("input token count") && e.says("exceeds")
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
