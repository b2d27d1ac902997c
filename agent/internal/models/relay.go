package models

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"crucible/agent/internal/config"
	"crucible/llm"
	"crucible/store"
)

// Pack returns the settings that crucible ssh takes to a server. It hides the endpoint's secrets.
func (m *Models) Pack() config.Laptop {
	for _, secret := range m.Secrets() {
		m.config.Hide(secret) // from the SendEnv of ssh, too
	}
	settings := m.config.Get()
	if settings.BaseURL = m.Client().PublicURL(); m.config.NoModel {
		settings.Model = ""
	}
	return config.Laptop{
		Settings: config.Carry(settings, store.Config{}), IdleTimeoutSet: settings.IdleTimeoutSet,
		KeySource: m.config.KeySource + " on your own machine",
	}
}

// Secrets returns the endpoint's credentials, with each key that apiKeyCommand has printed so far.
func (m *Models) Secrets() []string { return m.Client().Secrets() }

// Forward sends a server's request on. As on this machine, a 401 has apiKeyCommand run once more,
// unless it is from one of the routes that describe the models, which many keys may not use.
func (m *Models) Forward(ctx context.Context, method, path string, body []byte) (response *http.Response, failure *llm.Error) {
	refused := &llm.Error{Kind: llm.Auth, Status: http.StatusUnauthorized}
	err := m.withKey(ctx, func() error {
		if response != nil {
			response.Body.Close()
		}
		response, failure = m.Client().Forward(ctx, method, path, body)
		if failure == nil && response.StatusCode == refused.Status && (method == http.MethodPost || strings.HasSuffix(path, "/models")) {
			return refused
		}
		return nil
	})
	if err != nil && !errors.Is(err, refused) { // the command has failed
		if response != nil {
			response.Body.Close()
		}
		return &http.Response{StatusCode: refused.Status, Body: io.NopCloser(strings.NewReader(err.Error()))}, nil
	}
	return response, failure
}
