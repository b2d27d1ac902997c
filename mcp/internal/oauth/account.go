// Package oauth logs in to MCP servers, and signs their requests with the token.
//
// All that it knows is in one stored record for each server's URL, so every running crucible sees
// a login or a renewal that another has made. A record belongs to one issuer, and its refresh token
// goes to that issuer alone. Nothing here starts a login unasked.
package oauth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"crucible/store"
)

const maxDemand = 4 << 10

// ErrExpired is the failure to renew a token.
var ErrExpired = errors.New("its login could not be renewed")

// An Account is the user's standing with one server. It is safe for concurrent use.
type Account struct {
	URL       string
	Settings  store.OAuth
	Logins    store.Cache
	Transport http.RoundTripper
	Hide      func(secret string) // keeps a secret from the model; it may be nil
}

// A record is what is stored for a server.
type record struct {
	Challenge string // the WWW-Authenticate header of the latest 401
	StepUp    string // that of the latest 403
	Issuer    string
	TokenURL  string
	Resource  string
	Scopes    []string
	Client    client
	Tokens    struct {
		Access  string `json:"access_token"`
		Refresh string `json:"refresh_token"`
	}
}

func (a *Account) decode(data []byte) (r record) {
	json.Unmarshal(data, &r) // a damaged record is no login
	if a.Hide != nil {
		a.Hide(r.Tokens.Access)
		a.Hide(r.Tokens.Refresh)
		a.Hide(r.Client.Secret)
	}
	return r
}

// change edits the record while no other process can. It is carried through even if ctx ends,
// since a refresh token works only once and its successor must not be lost.
func (a *Account) change(ctx context.Context, edit func(*record) error) error {
	done := make(chan error, 1)
	go func() {
		done <- a.Logins.Change(a.URL, func(old []byte) ([]byte, error) {
			r := a.decode(old)
			if err := edit(&r); err != nil {
				return nil, err
			}
			return json.Marshal(r)
		})
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// RoundTrip sends a request with the token, and once more with a new one if that is refused.
// The request must be for the server's own host. One that has its own Authorization is left alone.
func (a *Account) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Header.Get("Authorization") != "" {
		return a.Transport.RoundTrip(request)
	}
	ctx, used := request.Context(), a.decode(a.Logins.Load(a.URL))
	response, err := a.send(request, used)
	if err != nil || response.StatusCode != http.StatusUnauthorized || used.Tokens.Refresh == "" {
		return response, err
	}
	response.Body.Close()
	err = a.change(ctx, func(r *record) error {
		if r.Tokens != used.Tokens { // another request or process has renewed it meanwhile
			return nil
		}
		return a.getTokens(context.WithoutCancel(ctx), r, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {r.Tokens.Refresh}})
	})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrExpired, err)
	}
	return a.send(request, a.decode(a.Logins.Load(a.URL)))
}

// send notes what a refusal demands, since the login that meets it may be made by another process.
func (a *Account) send(request *http.Request, r record) (*http.Response, error) {
	signed := request.Clone(request.Context())
	signed.Body, _ = request.GetBody() // it is in memory
	if r.Tokens.Access != "" {
		signed.Header.Set("Authorization", "Bearer "+r.Tokens.Access)
	}
	response, err := a.Transport.RoundTrip(signed)
	if err != nil {
		return nil, err
	}
	demand := strings.Join(response.Header.Values("WWW-Authenticate"), ", ")
	if demand != "" && demand != r.Challenge && len(demand) <= maxDemand {
		a.change(request.Context(), func(r *record) error { // a login would report what keeps this from being saved
			if response.StatusCode == http.StatusForbidden {
				r.StepUp = demand
			} else {
				r.Challenge = demand
			}
			return nil
		})
	}
	return response, nil
}
