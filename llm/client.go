package llm

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"
)

// Config says how to reach an endpoint. The key, Headers and ExtraBody go to BaseURL's host only.
type Config struct {
	BaseURL, APIKey, CAFile, UserAgent string
	Headers                            map[string]string
	ExtraBody                          map[string]json.RawMessage // more request fields; null removes one

	IdleTimeout time.Duration // the longest silence; by default 10 minutes before the first token, and 5 after it
	RetryFor    time.Duration // how long a busy server is tried; by default it gets the retries of any failure
	API         string        // ChatAPI or ResponsesAPI; by default the one that the model needs
	KeySource   string        // where APIKey came from, for the error that says it was refused
}

// The values of Config.API.
const ChatAPI, ResponsesAPI = "chat", "responses"

// connectTimeout keeps a dead host from using up the long wait for a first token.
const connectTimeout = 30 * time.Second

// A Client talks to one endpoint. It is safe for concurrent use.
type Client struct {
	config  Config
	base    *url.URL
	header  http.Header
	http    http.Client
	backoff time.Duration // before the first retry
	bare    atomic.Bool   // the API has turned out to be at base, with no /v1 added
	seed    maphash.Seed

	mu         sync.Mutex        // guards the fields below
	learned    map[string]quirks // by model
	locals     map[string]Local  // by model
	server     string            // the kind of local server, if it is one
	recognised <-chan struct{}   // closed when that is known, or no longer worth a wait; nil before a try
}

// New checks config and returns a Client. It does no I/O but reading CAFile.
func New(config Config) (*Client, error) {
	config.APIKey = strings.TrimSpace(config.APIKey)
	base, badURL := parseBase(config.BaseURL)
	header, badHeader := makeHeader(config)
	roots, badFile := loadRoots(config.CAFile)
	if err := cmp.Or(badURL, badHeader, badFile); err != nil {
		return nil, err
	}
	for _, name := range []string{"model", "messages", "stream", "tools", "tool_choice"} {
		if _, set := config.ExtraBody[name]; set {
			return nil, fmt.Errorf("extraBody cannot set %q, which crucible fills in: remove it", name)
		}
	}
	transport := &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout:    connectTimeout,
		TLSClientConfig:        &tls.Config{RootCAs: roots},
		MaxIdleConnsPerHost:    8,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 256 << 10,
	}
	return &Client{
		config: config, base: base, header: header, http: http.Client{Transport: transport, CheckRedirect: stayOnHost},
		backoff: 500 * time.Millisecond, seed: maphash.MakeSeed(), learned: map[string]quirks{}, locals: map[string]Local{},
	}, nil
}

// Transport reaches other hosts with the same proxy and root certificates, over HTTP/1.1. It knows
// nothing of the key or the headers.
func (c *Client) Transport() http.RoundTripper { return c.http.Transport }

func parseBase(raw string) (*url.URL, error) {
	base, err := url.Parse(strings.TrimSpace(raw))
	if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
		raw = raw[strings.LastIndex(raw, "@")+1:] // no password in the message
		return nil, fmt.Errorf("baseUrl %q is not an http:// or https:// URL, such as http://localhost:4000", raw)
	}
	base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/chat/completions")
	base.Path = strings.TrimSuffix(base.Path, "/responses")
	return base, nil
}

func makeHeader(config Config) (http.Header, error) {
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {cmp.Or(config.UserAgent, "crucible")}}
	if strings.ContainsFunc(config.APIKey, unicode.IsControl) {
		return nil, errors.New("the API key holds a line break or a control character: enter it again")
	}
	if config.APIKey != "" {
		header.Set("Authorization", "Bearer "+config.APIKey)
	}
	badInName := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }
	for name, value := range config.Headers {
		value = strings.TrimSpace(value)
		if name == "" || strings.ContainsFunc(name, badInName) || strings.ContainsFunc(value, unicode.IsControl) {
			return nil, fmt.Errorf("headers: the name or the value of %q holds a character that HTTP does not allow", name)
		}
		header.Set(name, value)
	}
	return header, nil
}

// loadRoots returns nil without a file, so that the system's roots are read only if TLS is used.
func loadRoots(caFile string) (*x509.CertPool, error) {
	if caFile == "" {
		return nil, nil
	}
	if info, err := os.Stat(caFile); err == nil && (!info.Mode().IsRegular() || info.Size() > 16<<20) {
		return nil, fmt.Errorf("caFile: %s is not a regular file of at most 16 MB", caFile)
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("caFile: %w", err)
	}
	roots, _ := x509.SystemCertPool()
	if roots = cmp.Or(roots, x509.NewCertPool()); !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("caFile: %s holds no certificate in PEM format", caFile)
	}
	return roots, nil
}

// stayOnHost follows a redirect only if the same request goes to the same host and port, no less securely.
func stayOnHost(next *http.Request, via []*http.Request) error {
	last := via[len(via)-1]
	downgrade := last.URL.Scheme == "https" && next.URL.Scheme != "https"
	if !strings.EqualFold(next.URL.Host, last.URL.Host) || downgrade || next.Method != last.Method || len(via) > 5 {
		return http.ErrUseLastResponse
	}
	return nil
}

// send requests a route of the API. A base URL that names no version gets /v1, unless the
// route turns out to exist only without it.
func (c *Client) send(ctx context.Context, route string, body []byte) (*http.Response, error) {
	versioned := slices.ContainsFunc(strings.Split(c.base.Path, "/"), func(segment string) bool {
		return len(segment) > 1 && segment[0] == 'v' && unicode.IsDigit(rune(segment[1]))
	})
	first, second, bare := c.base.Path+"/v1"+route, c.base.Path+route, c.bare.Load()
	if bare || versioned {
		first, second = second, first
	}
	response, err := c.do(ctx, first, body)
	if isNoRoute(err) && !versioned {
		if response, err = c.do(ctx, second, body); err == nil {
			c.bare.Store(!bare)
		}
	}
	return response, err
}

// root is the path of the server's own routes, which lie beside the API.
func (c *Client) root() string { return strings.TrimSuffix(c.base.Path, "/v1") }

func (c *Client) isOpenAI() bool {
	return c.base.Hostname() == "api.openai.com" || strings.HasSuffix(c.base.Hostname(), ".openai.azure.com")
}

func (c *Client) isOpenRouter() bool { return c.base.Hostname() == "openrouter.ai" }

// do posts body to path, or gets path if body is nil. Anything but success is an *Error.
func (c *Client) do(ctx context.Context, path string, body []byte) (*http.Response, error) {
	target, method := *c.base, http.MethodPost
	target.Path = path
	if body == nil {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, c.fail(Provider, "cannot make a request to %s: check baseUrl", c.where())
	}
	request.Header, request.Host = c.header.Clone(), c.header.Get("Host")
	request.Close = c.localServer() == llamaCpp // it hangs up after a stream without saying so
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.unreachable(request, err)
	}
	if response.StatusCode/100 != 2 {
		defer response.Body.Close()
		return nil, c.refused(response)
	}
	return response, nil
}

// The longest silences, unless Config.IdleTimeout is set.
const (
	firstTokenWait = 10 * time.Minute // a model may think in silence
	nextTokenWait  = 5 * time.Minute
	listWait       = 2 * time.Minute
	stallWait      = 20 * time.Minute // with only keep-alives; or else ten times Config.IdleTimeout
)

// A watchdog cancels an exchange in which the endpoint falls silent, from connecting to the last byte.
// It counts ticks and not the clock, so the time that the process spends suspended is not the endpoint's.
type watchdog struct {
	ctx            context.Context
	cancel         context.CancelCauseFunc
	body           io.Reader   // what Read reads
	bytes, outputs atomic.Bool // one has come since the last tick
	paused         atomic.Bool // the time that the caller takes between reads is not the endpoint's
}

// watch allows a silence of limit until the model has produced something.
func (c *Client) watch(ctx context.Context, limit time.Duration) *watchdog {
	nextLimit, stallLimit := nextTokenWait, stallWait
	if idle := min(c.config.IdleTimeout, 365*24*time.Hour); idle > 0 {
		limit, nextLimit, stallLimit = idle, idle, 10*idle
	}
	w := &watchdog{}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	go func() {
		const advice = "if the model is only slow, raise idleTimeoutSec"
		period := min(max(limit/10, time.Millisecond), time.Second)
		for silent, stalled := period, period; sleep(w.ctx, period) == nil; silent, stalled = silent+period, stalled+period {
			if w.bytes.Swap(false) || w.paused.Load() {
				silent = 0
			}
			if w.outputs.Swap(false) {
				stalled, limit = 0, nextLimit
			}
			if silent >= limit {
				w.cancel(c.fail(Idle, "%s sent nothing for %g s: %s", c.where(), limit.Seconds(), advice))
			} else if stalled >= stallLimit {
				w.cancel(c.fail(Idle, "%s sent only keep-alives for %g s: %s", c.where(), stallLimit.Seconds(), advice))
			}
		}
	}()
	return w
}

func sleep(ctx context.Context, wait time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(wait):
	}
	return ctx.Err()
}

// Read gives each read of the body the whole limit.
func (w *watchdog) Read(p []byte) (int, error) {
	w.bytes.Store(true)
	w.paused.Store(false)
	defer w.paused.Store(true)
	return w.body.Read(p)
}

// explain returns the reason for the cancellation if there was one, and otherwise err.
func (w *watchdog) explain(err error) error {
	if w.timedOut() {
		return context.Cause(w.ctx)
	}
	return cmp.Or(w.ctx.Err(), err)
}

func (w *watchdog) timedOut() bool {
	_, ours := context.Cause(w.ctx).(*Error)
	return ours
}

func (w *watchdog) stop() { w.cancel(nil) }

// finish reads the end of body, so that its connection can be used again. It waits only a
// moment for a server that holds the stream open, and leaves the rest to the background.
func (w *watchdog) finish(body io.ReadCloser) {
	deadline := time.AfterFunc(time.Second, w.stop)
	go func() {
		io.CopyN(io.Discard, body, 64<<10)
		body.Close()
		deadline.Stop()
		w.stop()
	}()
	sleep(w.ctx, 2*time.Millisecond)
}
