package llm

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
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
	Filtered  bool // a content filter refused the prompt, or withheld the whole reply

	text     string
	said     string        // the endpoint's own words, in lower case, for matching
	wait     time.Duration // what the endpoint asked for, if waitSaid
	waitSaid bool
	busy     bool // the server works, and has no time now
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

func (c *Client) unreachable(request *http.Request, err error) *Error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	proxy, badProxy := http.ProxyFromEnvironment(request)
	variable := strings.ToUpper(c.base.Scheme) + "_PROXY"
	if badProxy != nil {
		return c.fail(Provider, "%s is not the address of a proxy: correct it, or unset it", variable)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "proxyconnect" && proxy != nil {
		return c.temporary("cannot reach the proxy %s that %s names (%v): correct or unset that variable, or add the host to NO_PROXY", proxy.Host, variable, op.Err)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return c.fail(Provider, "cannot trust %s (%v): check baseUrl, or name its root certificate in caFile", c.where(), err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return c.fail(Provider, "%s does not speak TLS: try http:// in baseUrl", c.where())
	}
	if proxy != nil {
		return c.temporary("cannot reach %s through the proxy %s that %s names (%v): check that proxy, or add the host to NO_PROXY", c.where(), proxy.Host, variable, err)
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
