package models

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"crucible/agent/internal/config"
	"crucible/agent/internal/event"
	"crucible/llm"
	"crucible/llm/route"
	"crucible/store"
)

const defaultURL = "http://localhost:4000"

func (m *Models) connect(keySource string) error {
	settings, url := m.config.Get(), m.BaseURL()
	client, err := m.newClient(url, settings.APIKey, keySource)
	if err != nil {
		return err
	}
	cache, key := m.config.Home.PriceCache(), strings.TrimSuffix(strings.TrimRight(url, "/"), "/v1")
	router := route.New(client, route.Options{
		Overrides: settings.Auto,
		Prices:    pricesPerToken(settings.Prices),
		Window:    settings.ContextWindow,
		Notice:    m.out.Notice,
		LoadCache: func() []byte { return cache.Load(key) },
		SaveCache: func(entry []byte) error { return cache.Save(key, entry) },
		CacheSize: cache.Size(), SaveLittle: m.config.Options.NoSession,
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	m.client, m.router, m.standIn, m.statedWindows = client, router, config.DefaultModel, map[string]int{}
	return nil
}

func pricesPerToken(perMillion map[string]store.Price) map[string]llm.Price {
	prices := map[string]llm.Price{}
	for id, p := range perMillion {
		prices[id] = llm.Price{
			Input: *p.Input / 1e6, Output: *p.Output / 1e6,
			CacheRead: *cmp.Or(p.CacheRead, p.Input) / 1e6, CacheWrite: *cmp.Or(p.CacheWrite, p.Input) / 1e6,
		}
	}
	return prices
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

func (m *Models) newClient(url, key, keySource string) (*llm.Client, error) {
	settings := m.config.Get()
	caFile := settings.CAFile
	if caFile != "" {
		// A relative path starts at the home: a cloned project must not supply the certificates to trust.
		caFile = m.config.Resolve(string(m.config.Home), caFile)
	}
	var idleTimeout time.Duration
	if settings.IdleTimeoutSet {
		idleTimeout = seconds(settings.IdleTimeoutSec)
	}
	client, err := llm.New(llm.Config{
		BaseURL: url, APIKey: key, CAFile: caFile, UserAgent: m.config.UserAgent(),
		Headers: config.ExpandAll(settings.Headers, m.config.Getenv), ExtraBody: settings.ExtraBody,
		IdleTimeout: idleTimeout, RetryFor: seconds(settings.RetrySec), API: settings.API, KeySource: keySource,
	})
	if err != nil {
		return nil, &event.Error{Code: event.CodeConfig, Err: err}
	}
	return client, nil
}

func (m *Models) connection() (*llm.Client, *route.Router) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.client, m.router
}

// Router knows the endpoint's models and prices. SaveLogin replaces it.
func (m *Models) Router() *route.Router {
	_, router := m.connection()
	return router
}

// Transport reaches other hosts with the same proxy and certificates, and without the key.
func (m *Models) Transport() http.RoundTripper {
	client, _ := m.connection()
	return client.Transport()
}

// BaseURL returns the endpoint's URL, which is the default while none is configured.
func (m *Models) BaseURL() string {
	return cmp.Or(m.config.Get().BaseURL, m.config.Options.DefaultURL, defaultURL)
}

// NeedsLogin reports whether neither a URL nor a key is configured.
func (m *Models) NeedsLogin() bool {
	settings := m.config.Get()
	return settings.BaseURL == "" && settings.APIKey == ""
}

// RequireLogin is NeedsLogin as an error that says what to set.
func (m *Models) RequireLogin() error {
	if !m.NeedsLogin() {
		return nil
	}
	return event.Fail(event.CodeAuth, "no endpoint is configured: set CRUCIBLE_BASE_URL and CRUCIBLE_API_KEY, or run crucible in a terminal to log in")
}

// List returns the ids of the models at a URL.
func (m *Models) List(ctx context.Context, url, key string) ([]string, error) {
	client, _ := m.connection()
	var err error
	if url != m.BaseURL() || key != m.config.Get().APIKey {
		if client, err = m.newClient(url, key, ""); err != nil {
			return nil, err
		}
	}
	models, err := client.Models(ctx)
	ids := []string{}
	for _, model := range models {
		ids = append(ids, model.ID)
	}
	return ids, cmp.Or(event.Stopped(ctx), err)
}

// SaveLogin moves to another endpoint. That holds for this run even if it cannot be saved.
func (m *Models) SaveLogin(url, key string) error {
	m.config.Hide(key)
	m.config.Change(func(s *store.Config) { s.BaseURL, s.APIKey = url, key })
	if err := m.connect(m.config.KeyInFile()); err != nil {
		return err
	}
	m.Router().Start(m.life)
	if m.config.Getenv("CRUCIBLE_BASE_URL") != "" || m.config.Getenv("CRUCIBLE_API_KEY") != "" {
		m.out.Notice("CRUCIBLE_BASE_URL or CRUCIBLE_API_KEY is set, and will win over this login at the next start")
	}
	return m.config.Home.SaveConfig(store.Setting{Key: "baseUrl", Value: url}, store.Setting{Key: "apiKey", Value: key})
}
