package mcp

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"crucible/store"
)

// A guarded is a fake server that is its own issuer. Each refresh token works once.
type guarded struct {
	url  string
	home store.Home

	mu              sync.Mutex
	edits           []string // pairs of old and new text, for its metadata
	issued          int
	access, refresh string
	asked           url.Values // by the latest login
	refreshes       int
	onRefresh       func()
}

func newGuarded(t *testing.T) *guarded {
	g, serve := &guarded{home: store.Home(t.TempDir())}, (&fake{cancelled: make(chan struct{})}).streamable("json")
	g.url = listen(t, func(w http.ResponseWriter, r *http.Request) {
		if !g.intercept(w, r) {
			r.Header.Set("Authorization", "Bearer secret")
			serve(w, r)
		}
	})
	return g
}

func (g *guarded) intercept(w http.ResponseWriter, r *http.Request) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	say := func(text string) {
		io.WriteString(w, strings.ReplaceAll(strings.NewReplacer(g.edits...).Replace(text), "SELF", g.url))
	}
	switch path := r.URL.Path; {
	case path == "/about":
		say(`{"resource":"SELF/mcp","authorization_servers":["SELF"],"scopes_supported":["read"]}`)
	case strings.HasPrefix(path, "/.well-known/oauth-authorization-server"):
		say(`{"issuer":"SELF","authorization_endpoint":"SELF/authorize?tenant=7","token_endpoint":"SELF/token",
			"registration_endpoint":"SELF/register","code_challenge_methods_supported":["S256"]}`)
	case path == "/register":
		say(`{"client_id":"made"}`)
	case path == "/moved":
		http.Redirect(w, r, "/token", http.StatusTemporaryRedirect)
	case path == "/token":
		digest := sha256.Sum256([]byte(r.FormValue("code_verifier")))
		if r.FormValue("refresh_token") == g.refresh && g.refresh != "" {
			if g.refreshes++; g.onRefresh != nil {
				g.onRefresh()
			}
		} else if base64.RawURLEncoding.EncodeToString(digest[:]) != g.asked.Get("code_challenge") || r.FormValue("code") != "c0de" {
			http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
			break
		}
		g.issued++
		g.access, g.refresh = fmt.Sprint("access-", g.issued), fmt.Sprint("refresh-", g.issued)
		say(fmt.Sprintf(`{"access_token":%q,"refresh_token":%q}`, g.access, g.refresh))
	case path != "/mcp":
		http.NotFound(w, r)
	case r.Header.Get("Authorization") != "Bearer "+g.access:
		w.Header().Set("WWW-Authenticate", `Bearer error_description="no scope=\"x\"", Resource_Metadata="`+g.url+`/about"`)
		w.WriteHeader(http.StatusUnauthorized)
	default:
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		if !strings.Contains(string(body), `"erase"`) || strings.Contains(g.asked.Get("scope"), "write") {
			return false
		}
		w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope=write`)
		w.WriteHeader(http.StatusForbidden)
	}
	return true
}

func (g *guarded) locked(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
}

func (g *guarded) expire() { g.locked(func() { g.access = "expired" }) }

// run stands for one run of crucible.
func (g *guarded) run(t *testing.T, client store.OAuth) *trial {
	return tryAll(t, map[string]Server{"fake": {URL: g.url + "/mcp", OAuth: client}}, Options{Logins: g.home.Logins()})
}

// approve is a user who pastes the address of the redirect.
func (g *guarded) approve(_ context.Context, address string) (string, error) {
	page, _ := url.Parse(address)
	query := page.Query()
	g.locked(func() { g.asked = query })
	return query.Get("redirect_uri") + "?code=c0de&state=" + query.Get("state") + "#_\r", nil
}

func (g *guarded) loggedIn(t *testing.T) *trial {
	h := g.run(t, store.OAuth{})
	if err := h.Login(t.Context(), "fake", g.approve); err != nil {
		t.Fatal(err)
	}
	return h
}

func TestALoginConnectsAndLasts(t *testing.T) {
	g := newGuarded(t)
	h := g.loggedIn(t)
	contains(t, h.warned(), "HTTP 401", "crucible mcp login fake")
	equal(t, h.Status()[0].State, Connected)
	contains(t, h.toolNames(), "mcp__fake__echo")
	equal(t, g.asked.Get("tenant")+" "+g.asked.Get("scope")+" "+g.asked.Get("resource"), "7 read "+g.url+"/mcp")
	info, _ := os.Stat(g.home.Path("logins/mcp.json"))
	equal(t, info.Mode(), 0o600)

	var hidden sync.Map
	options := Options{Logins: g.home.Logins(), Hide: func(secret string) { hidden.Store(secret, true) }}
	later := tryAll(t, map[string]Server{
		"fake": {URL: g.url + "/mcp"}, "other": {URL: g.url + "/mcp?other"},
		"own; rm": {URL: g.url + "/mcp", Headers: map[string]string{"Authorization": "Bearer mine"}},
	}, options)
	equal(t, later.call("echo", "{}"), "echo {}")
	contains(t, later.warned(), "crucible mcp login other", "crucible mcp login NAME")
	for _, secret := range []string{"access-1", "refresh-1"} {
		_, ok := hidden.Load(secret)
		equal(t, ok, true)
	}
}

func TestTheBrowserEndsALoginAndStrayRequestsDoNot(t *testing.T) {
	g := newGuarded(t)
	err := g.run(t, store.OAuth{}).Login(t.Context(), "fake", func(ctx context.Context, address string) (string, error) {
		redirect, _ := g.approve(ctx, address)
		back, _ := url.Parse(strings.TrimSpace(redirect))
		if conn, err := net.Dial("tcp", back.Host); err == nil {
			io.WriteString(conn, "not HTTP\r\n\r\n")
			conn.Close()
		}
		http.Get("http://" + back.Host + "/callback?code=stray&state=other")
		if response, err := http.Get(back.String()); err != nil {
			return "", err
		} else if page, _ := io.ReadAll(response.Body); !strings.Contains(string(page), "close this page") {
			t.Errorf("the browser shows %q", page)
		}
		<-ctx.Done()
		return "", ctx.Err()
	})
	equal(t, err, nil)
}

func TestRunsThatShareAHomeRenewATokenOnce(t *testing.T) {
	g := newGuarded(t)
	h := g.loggedIn(t)
	for round := 1; round <= 2; round++ {
		g.expire()
		each(make([]int, 4), func(int) {
			other := New(map[string]Server{"fake": {URL: g.url + "/mcp"}}, Options{Logins: g.home.Logins()})
			response, err := other.servers[0].account.RoundTrip(mustRequest(t, g.url+"/mcp"))
			equal(t, err == nil && response.StatusCode != http.StatusUnauthorized, true)
		})
		equal(t, g.refreshes, round)
	}
	g.expire()
	equal(t, h.call("echo", `{"sent":"again"}`), `echo {"sent":"again"}`)
	equal(t, g.refreshes, 3)

	g.locked(func() { g.access, g.refresh = "expired", "revoked" })
	contains(t, h.call("echo", "{}"), "could not be renewed", "invalid_grant", "crucible mcp login fake")
	equal(t, h.Login(t.Context(), "fake", g.approve), nil)
	equal(t, h.call("echo", "{}"), "echo {}")
}

func mustRequest(t *testing.T, address string) *http.Request {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, address, strings.NewReader("{}"))
	equal(t, err, nil)
	return request
}

func TestACancelledCallDoesNotLoseTheRenewedToken(t *testing.T) {
	g := newGuarded(t)
	h := g.loggedIn(t)
	ctx, cancel := context.WithCancel(t.Context())
	g.locked(func() { g.access, g.onRefresh = "expired", cancel })
	h.Call(ctx, Item{Server: "fake", Remote: "echo"}, nil)
	equal(t, h.call("echo", "{}"), "echo {}")
	equal(t, g.refreshes, 1)
}

func TestALaterRunStepsUpToTheScopeThatWasMissing(t *testing.T) {
	g := newGuarded(t)
	contains(t, g.loggedIn(t).call("erase", "{}"), "HTTP 403", "crucible mcp login fake")
	g.expire()
	equal(t, g.loggedIn(t).call("erase", "{}"), "erase {}")
	g.loggedIn(t)
	equal(t, g.asked.Get("scope"), "read write")
}

func TestAClientIdBelongsToOneIssuer(t *testing.T) {
	g := newGuarded(t)
	h := g.run(t, store.OAuth{ClientID: "mine"})
	equal(t, h.Login(t.Context(), "fake", g.approve), nil)
	equal(t, g.asked.Get("client_id"), "mine")
	g.locked(func() { g.edits = []string{`"SELF"`, `"SELF/new"`} })
	contains(t, outcome("", h.Login(t.Context(), "fake", g.approve)), `"clientId" belongs to`)
	g.loggedIn(t)
	equal(t, g.asked.Get("client_id"), "made")
}

func TestALoginThatCannotBeTrustedSavesNoToken(t *testing.T) {
	for want, edits := range map[string][]string{
		"a token to another server": {"SELF/mcp", "SELF/mc"},
		"but calls itself":          {`"issuer":"SELF"`, `"issuer":"SELF/other"`},
		"does not support PKCE":     {"S256", "plain"},
		`https, and "file://"`:      {"SELF/authorize", "file:///authorize"},
		"did not register":          {"registration_endpoint", "other"},
		"offers no OAuth login":     {`{"issuer"`, `{"issuer"` + strings.Repeat(" ", 256<<10)},
		"answers HTTP 307":          {"SELF/token", "SELF/moved"},
		"sent no token":             {"access_token", "other"},
		"not from this login":       {"state=", "state=x"},
		"names the issuer":          {"?code", "?iss=other&code"},
		`refused: "denied by you"`:  {"code=c0de", "error=denied&error_description=by+you"},
	} {
		g := newGuarded(t)
		g.edits = edits
		h := g.run(t, store.OAuth{})
		contains(t, outcome("", h.Login(t.Context(), "fake", func(ctx context.Context, address string) (string, error) {
			pasted, _ := g.approve(ctx, address)
			return strings.NewReplacer(edits...).Replace(pasted), nil
		})), want)
		equal(t, strings.Contains(string(g.home.Logins().Load(g.url+"/mcp")), "access-"), false)
	}
	contains(t, outcome("", try(t, (&fake{}).stdio()).Login(t.Context(), "fake", nil)), `only a server with a "url"`)
}

func TestAServerWithoutMetadataIsItsOwnIssuer(t *testing.T) {
	g := newGuarded(t)
	g.edits = []string{`{"resource"`, "<html>"}
	equal(t, g.loggedIn(t).call("echo", "{}"), "echo {}")
}

// A recorder is a transport that reaches no network. It refuses each request, and says where to log in.
type recorder struct {
	mu    sync.Mutex
	hosts []string
}

func (r *recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hosts = append(r.hosts, request.URL.Host)
	header := http.Header{"Www-Authenticate": {`Bearer resource_metadata="http://localhost/about"`}}
	return &http.Response{StatusCode: http.StatusUnauthorized, Header: header, Body: http.NoBody}, nil
}

func TestALoginToAnotherMachineUsesOnlyHTTPS(t *testing.T) {
	for address, want := range map[string]string{"http://far.test/mcp": "needs https", "https://far.test/mcp": "offers no OAuth login"} {
		var seen recorder
		h := tryAll(t, map[string]Server{"fake": {URL: address}}, Options{Transport: &seen, Logins: store.Home(t.TempDir()).Logins()})
		contains(t, outcome("", h.Login(t.Context(), "fake", nil)), want)
		equal(t, slices.Contains(seen.hosts, "localhost"), false)
	}
}
