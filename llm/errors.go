package llm

import (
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

	text     string
	said     string        // the endpoint's own words, in lower case, for matching
	wait     time.Duration // what the endpoint asked for, if waitSaid
	waitSaid bool
	noRoute  bool // the URL has no such route
}

func (e *Error) Error() string { return e.text }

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

func (c *Client) unreachable(err error) *Error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return c.fail(Provider, "cannot trust %s (%v): check baseUrl, or name its root certificate in caFile", c.where(), err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return c.fail(Provider, "%s does not speak TLS: try http:// in baseUrl", c.where())
	}
	e := c.temporary("cannot reach %s (%v): check baseUrl, and that the server is running", c.where(), err)
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		e.Temporary = false
	}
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
	return strings.HasPrefix(strings.TrimLeft(string(body), "\ufeff"+blanks), "<")
}

// refused turns a reply that is no success into an Error.
func (c *Client) refused(response *http.Response) *Error {
	if to, err := response.Location(); err == nil && response.StatusCode/100 == 3 {
		return c.fail(Provider, "%s redirects to %s, which is not followed: unless that is a sign-in page, set baseUrl to the new address", c.where(), bareURL(to))
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	e := c.classify(response.StatusCode, body)
	after := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(after, 64); err == nil && seconds >= 0 {
		e.wait, e.waitSaid = time.Duration(min(seconds, 1e6)*float64(time.Second)), true
	} else if date, err := http.ParseTime(after); err == nil {
		e.wait, e.waitSaid = max(0, time.Until(date)), true
	}
	return e
}

// classify reads an error body. Status is 0 for an error inside a stream. LiteLLM's
// statuses mislead (400 for a wrong key, 401 for its own provider key, 429 for a spent
// budget), so the words come first.
func (c *Client) classify(status int, body []byte) *Error {
	message, kind, code := parseError(body)
	if status == 0 {
		if status, _ = strconv.Atoi(code); status < 400 || status > 599 {
			status = http.StatusInternalServerError
		}
	}
	message, _, _ = strings.Cut(message, "Received Model Group=")
	message = strings.TrimRight(cmp.Or(message, http.StatusText(status)), "."+blanks)
	said := strings.ToLower(kind + " " + code + " " + message[:min(len(message), 2000)])
	detail := fmt.Sprintf("HTTP %d: %s", status, c.printable(message, 400))

	var e *Error
	switch has := func(phrases ...string) bool { return containsAny(said, phrases...) }; {
	case status == http.StatusPaymentRequired || has("budget_exceeded", "crossed budget", "budget has been exceeded", "insufficient_quota"):
		e = c.fail(Budget, "the budget at the endpoint is spent (%s): have it raised, or use another key", detail)
	case has("model_access_denied", "not allowed to access model"):
		e = c.fail(Provider, "this key may not use the model (%s): choose one from `crucible models`", detail)
	case has("litellm.authenticationerror", "litellm.permissiondeniederror"):
		e = c.fail(Provider, "the provider refused the proxy's own key (%s): tell the proxy's admin, or choose another model", detail)
	case status == http.StatusUnauthorized || status == http.StatusForbidden ||
		has("no_db_connection", "expired_key") || !has("litellm.") && has("api key not valid", "valid api key"):
		problem := "refused the API key"
		if c.header.Get("Authorization") == "" {
			problem = "wants an API key, and none is set"
		}
		e = c.fail(Auth, "%s %s (%s): set CRUCIBLE_API_KEY or apiKey, or use /login", c.where(), problem, detail)
	case status == http.StatusRequestEntityTooLarge || status != http.StatusTooManyRequests && isOverflow(said):
		e = c.fail(Overflow, "the conversation does not fit the model's context window (%s): compact it, or choose a larger model", detail)
		e.Window = numberIn(said, `(?:context (?:length|size|window)(?: is| of)? \(?|<= |\d(?: tokens)? > )(\d+)`)
	case status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= 500:
		e = c.temporary("the endpoint failed (%s)", detail)
		if asked := regexp.MustCompile(`try again in ((?:\d+[hm])*[\d.]+) ?(ms|s|m|h)`).FindStringSubmatch(said); asked != nil {
			wait, err := time.ParseDuration(asked[1] + asked[2])
			e.wait, e.waitSaid = wait, err == nil
		}
	case has("invalid model", "no healthy deployments", "model_not_found", "unknown model") || status == http.StatusNotFound && has("model ", "model:", "litellm."):
		e = c.fail(Provider, "the endpoint has no such model (%s): choose one from `crucible models`", detail)
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		e = c.fail(Provider, "%s has no OpenAI-compatible API (%s): check baseUrl", c.where(), detail)
		e.noRoute = true
	default:
		e = c.fail(Provider, "the endpoint refused the request (%s)", detail)
	}
	e.Status, e.said = status, said
	return e
}

func isOverflow(said string) bool {
	return containsAny(said, "contextwindowexceeded", "context_length_exceeded", "maximum context length", "exceeds the context window",
		"exceeds the available context size", "prompt is too long", "input is too long", "exceeded model token limit",
		"exceed context limit", "tokens + `max_new_tokens`") ||
		strings.Contains(said, "input token count") && strings.Contains(said, "exceeds")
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
