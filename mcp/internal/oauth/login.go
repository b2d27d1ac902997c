package oauth

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const loginLimit = 10 * time.Minute

type visit = func(ctx context.Context, address string) (pasted string, err error)

// Login gets and saves tokens for the scopes that the server last demanded, and those of the login before.
func (a *Account) Login(ctx context.Context, visit visit) error {
	ctx, cancel := context.WithTimeoutCause(ctx, loginLimit, errors.New("the login was not finished within 10 minutes"))
	defer cancel()
	old := a.decode(a.Logins.Load(a.URL))
	server, from, err := a.discover(ctx, old.Challenge+", "+old.StepUp)
	if err != nil {
		return err
	}
	if id := a.Settings.ClientID; id != "" && id == old.Client.ID && !isDocument(id) && old.Issuer != from.Name {
		return fmt.Errorf(`its "clientId" belongs to %.200q, but it now names the issuer %.200q; set an id from that one, or remove the login from logins/mcp.json`,
			old.Issuer, from.Name)
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", a.Settings.CallbackPort))
	if err != nil {
		return fmt.Errorf("cannot wait for the browser: %w", err)
	}
	defer listener.Close()
	redirect := fmt.Sprintf("http://%s/callback", listener.Addr())
	if a.Settings.CallbackPort != 0 { // the form in which clients with a fixed port are commonly registered
		redirect = fmt.Sprintf("http://localhost:%d/callback", a.Settings.CallbackPort)
	}
	fresh := record{Challenge: old.Challenge, Issuer: from.Name, TokenURL: from.TokenURL, Resource: server.Name}
	if fresh.Client, err = a.register(ctx, from, redirect); err != nil {
		return err
	}
	demanded := cmp.Or(parameter(old.Challenge, "scope"), strings.Join(server.Scopes, " ")) + " " + parameter(old.StepUp, "scope")
	fresh.Scopes = slices.Compact(slices.Sorted(slices.Values(append(strings.Fields(demanded), old.Scopes...))))

	verifier := rand.Text() + rand.Text()
	digest := sha256.Sum256([]byte(verifier))
	query := url.Values{
		"response_type": {"code"}, "client_id": {fresh.Client.ID}, "redirect_uri": {redirect}, "resource": {server.Name}, "state": {rand.Text()},
		"code_challenge": {base64.RawURLEncoding.EncodeToString(digest[:])}, "code_challenge_method": {"S256"},
	}
	if scope := strings.Join(fresh.Scopes, " "); scope != "" {
		if slices.Contains(from.Scopes, "offline_access") && !slices.Contains(fresh.Scopes, "offline_access") {
			scope += " offline_access" // some issuers give a refresh token only for this
		}
		query.Set("scope", scope)
	}
	code, err := authorize(ctx, from, query, listener, visit)
	if err != nil {
		return err
	}
	grant := url.Values{"grant_type": {"authorization_code"}, "code": {code}, "code_verifier": {verifier}, "redirect_uri": {redirect}}
	return a.change(ctx, func(r *record) error {
		*r = fresh
		return a.getTokens(ctx, r, grant)
	})
}

// authorize returns the code from the browser's redirect or from its pasted address, whichever comes first.
func authorize(ctx context.Context, from issuer, query url.Values, listener net.Listener, visit visit) (string, error) {
	address, _ := url.Parse(from.AuthorizationURL) // discover has checked it
	all := address.Query()
	maps.Copy(all, query)
	address.RawQuery = all.Encode()

	waiting, stop := context.WithCancel(ctx)
	defer stop()
	arrived := make(chan string, 1)
	go func() {
		if target, ok := awaitRedirect(listener, query.Get("state")); ok {
			arrived <- target
			stop()
		}
	}()
	pasted, err := visit(waiting, address.String())
	if len(arrived) > 0 {
		pasted = <-arrived
	} else if err != nil {
		return "", cmp.Or(context.Cause(ctx), err)
	}
	_, pasted, _ = strings.Cut(pasted, "?")
	pasted, _, _ = strings.Cut(strings.TrimSpace(pasted), "#")
	switch answer, _ := url.ParseQuery(pasted); {
	case answer.Get("state") != query.Get("state"):
		return "", errors.New("that address is not from this login; start again, and paste all of the address on which the browser ends")
	case answer.Get("iss") != from.Name && (answer.Has("iss") || from.NamesItself):
		return "", fmt.Errorf("the answer names the issuer %.200q, and not %.200q", answer.Get("iss"), from.Name)
	case answer.Get("code") == "":
		return "", fmt.Errorf("the login was refused: %.300q", strings.TrimSpace(answer.Get("error")+" "+answer.Get("error_description")))
	default:
		return answer.Get("code"), nil
	}
}

// awaitRedirect returns the target of the request that has this state. Other requests are dropped.
func awaitRedirect(listener net.Listener, state string) (target string, ok bool) {
	for !ok {
		conn, err := listener.Accept()
		if err != nil {
			return "", false
		}
		conn.SetDeadline(time.Now().Add(2 * time.Second)) // a browser also opens connections that it does not use
		request, err := http.ReadRequest(bufio.NewReader(io.LimitReader(conn, maxAnswer)))
		if ok = err == nil && request.URL.Query().Get("state") == state; ok {
			target = request.RequestURI
			io.WriteString(conn, "HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\nYou can close this page and go back to crucible.\n")
		}
		conn.Close()
	}
	return target, true
}
