package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	maxAnswer    = 256 << 10
	answerLimit  = 30 * time.Second
	maxRedirects = 5

	resourcePath = "/.well-known/oauth-protected-resource"
	oauthPath    = "/.well-known/oauth-authorization-server"
	openIDPath   = "/.well-known/openid-configuration"
)

// An issuer is an authorization server, as it describes itself.
type issuer struct {
	Name             string   `json:"issuer"`
	AuthorizationURL string   `json:"authorization_endpoint"`
	TokenURL         string   `json:"token_endpoint"`
	RegistrationURL  string   `json:"registration_endpoint"`
	Scopes           []string `json:"scopes_supported"`
	ChallengeMethods []string `json:"code_challenge_methods_supported"`
	AuthMethods      []string `json:"token_endpoint_auth_methods_supported"`
	NamesItself      bool     `json:"authorization_response_iss_parameter_supported"`
	ReadsDocuments   bool     `json:"client_id_metadata_document_supported"`
}

// A resource is an MCP server, as it describes itself.
type resource struct {
	Name    string   `json:"resource"`
	Issuers []string `json:"authorization_servers"`
	Scopes  []string `json:"scopes_supported"`
}

// A client is crucible, as one issuer knows it.
type client struct {
	ID         string `json:"client_id"`
	Secret     string `json:"client_secret"`
	AuthMethod string `json:"token_endpoint_auth_method"`
}

// discover finds the server's issuer, and checks that both are who they were taken for.
func (a *Account) discover(ctx context.Context, challenge string) (server resource, from issuer, err error) {
	if err := a.checkAddress(a.URL); err != nil {
		return server, from, err
	}
	origin, path := split(a.URL)
	server, err = getFirst[resource](ctx, a, parameter(challenge, "resource_metadata"), origin+resourcePath+path, origin+resourcePath)
	names := server.Issuers[:min(1, len(server.Issuers))]
	if err != nil || len(names) == 0 { // a server of revision 2025-03-26 is its own issuer
		server.Name, names = origin+path, []string{origin, origin + "/"}
	}
	if named, within := split(server.Name); named != origin || !strings.HasPrefix(path+"/", within+"/") {
		return server, from, fmt.Errorf("it asks for a token to another server, %.200q", server.Name)
	}
	origin, path = split(names[0])
	switch from, err = getFirst[issuer](ctx, a, origin+oauthPath+path, origin+openIDPath+path, origin+path+openIDPath); {
	case err != nil:
		err = fmt.Errorf(`it offers no OAuth login (%w); a token can go in its "headers"`, err)
	case !slices.Contains(names, from.Name):
		err = fmt.Errorf("its issuer is %.200q, but calls itself %.200q", names[0], from.Name)
	case !slices.Contains(from.ChallengeMethods, "S256"):
		err = errors.New("its issuer does not support PKCE with S256, which a safe login needs")
	}
	return server, from, cmp.Or(err, a.checkAddress(from.AuthorizationURL), a.checkAddress(from.TokenURL))
}

// split returns an address's origin, and its path without a final slash.
func split(address string) (origin, path string) {
	u, err := url.Parse(address)
	if err != nil {
		return "", ""
	}
	usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usualPort), strings.TrimSuffix(u.EscapedPath(), "/")
}

// parameter returns a value from a WWW-Authenticate header, or "".
func parameter(challenge, name string) string {
	for _, found := range regexp.MustCompile(`([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))`).FindAllStringSubmatch(challenge, -1) {
		if strings.EqualFold(found[1], name) {
			return found[2] + found[3]
		}
	}
	return ""
}

// checkAddress allows plain HTTP only within this machine, and only if the server is there too.
func (a *Account) checkAddress(address string) error {
	isLocal := func(address string) bool {
		u, err := url.Parse(address)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" {
			return false
		}
		ip, _ := netip.ParseAddr(u.Hostname())
		return u.Hostname() == "localhost" || ip.IsLoopback()
	}
	if address == "" {
		return errors.New("it has no address for that")
	} else if origin, _ := split(address); !strings.HasPrefix(origin, "https://") && (!isLocal(address) || !isLocal(a.URL)) {
		return fmt.Errorf("a login needs https, and %.200q does not use it", origin)
	}
	return nil
}

// register returns the client of the settings, or else has the issuer make one.
func (a *Account) register(ctx context.Context, from issuer, redirect string) (c client, err error) {
	if !slices.Contains(from.AuthMethods, "client_secret_basic") && slices.Contains(from.AuthMethods, "client_secret_post") {
		c.AuthMethod = "client_secret_post"
	}
	if id := a.Settings.ClientID; id != "" && (!isDocument(id) || from.ReadsDocuments || from.RegistrationURL == "") {
		return client{id, a.Settings.ClientSecret, c.AuthMethod}, nil
	}
	body := fmt.Sprintf(`{"client_name": "Crucible", "application_type": "native", "redirect_uris": [%q], "response_types": ["code"],
		"grant_types": ["authorization_code", "refresh_token"], "token_endpoint_auth_method": "none"}`, redirect)
	if err := a.call(ctx, from.RegistrationURL, http.Header{"Content-Type": {"application/json"}}, body, &c); err != nil {
		return c, fmt.Errorf(`its issuer did not register crucible (%w); make a client there, and set "oauth": {"clientId": "ID"} for the server`, err)
	}
	return c, nil
}

// isDocument reports whether a client's id is the address of its description, which any issuer can read.
func isDocument(id string) bool { return strings.HasPrefix(id, "https://") }

// getTokens trades a grant for tokens. The old refresh token stays if no new one comes.
func (a *Account) getTokens(ctx context.Context, r *record, form url.Values) error {
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	form.Set("resource", r.Resource)
	form.Set("client_id", r.Client.ID)
	if r.Client.Secret != "" && r.Client.AuthMethod == "client_secret_post" {
		form.Set("client_secret", r.Client.Secret)
	} else if r.Client.Secret != "" && r.Client.AuthMethod != "none" {
		(&http.Request{Header: header}).SetBasicAuth(url.QueryEscape(r.Client.ID), url.QueryEscape(r.Client.Secret))
	}
	r.Tokens.Access = ""
	err := a.call(ctx, r.TokenURL, header, form.Encode(), &r.Tokens)
	if err == nil && r.Tokens.Access == "" {
		return errors.New("its issuer sent no token")
	}
	return err
}

// getFirst returns the document at the first address that has one.
func getFirst[T any](ctx context.Context, a *Account, addresses ...string) (none T, err error) {
	for _, address := range slices.Compact(addresses) {
		var document T
		if err = a.call(ctx, address, http.Header{}, "", &document); err == nil {
			return document, nil
		}
	}
	return none, err
}

// call gets JSON, or posts body if there is one. A post is not redirected, since it holds secrets.
func (a *Account) call(ctx context.Context, address string, header http.Header, body string, into any) error {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err = cmp.Or(a.checkAddress(address), err); err != nil {
		return err
	}
	request.Header = header
	header.Set("Accept", "application/json")
	web := http.Client{Transport: a.Transport, Timeout: answerLimit, CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		if body != "" || len(earlier) > maxRedirects {
			return http.ErrUseLastResponse
		}
		return a.checkAddress(next.URL.String())
	}}
	response, err := web.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if response.StatusCode >= http.StatusMultipleChoices {
		reason, _, _ := strings.Cut(string(data), "<") // a web page says nothing useful
		return fmt.Errorf("%s answers HTTP %d %.200s", request.URL.Host, response.StatusCode, strings.Join(strings.Fields(reason), " "))
	} else if err != nil || json.Unmarshal(data, into) != nil {
		return fmt.Errorf("the answer of %s is not the JSON that was expected, or is above 256 KB", request.URL.Host)
	}
	return nil
}
