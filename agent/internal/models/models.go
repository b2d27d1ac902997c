// Package models chooses, calls and meters the models behind one endpoint.
//
// Models owns the connection, what has been learned of each model's window, and the ledger of what
// the calls have cost. An agent calls a model only through a Caller, which keeps to the budget and
// the output cap. Nothing here knows of tools, or of what a conversation holds.
package models

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"crucible/agent/internal/config"
	"crucible/agent/internal/event"
	"crucible/llm"
	"crucible/llm/route"
	"crucible/store"
)

const (
	CharsPerToken = 4 // the estimate for text that no endpoint has counted
	defaultURL    = "http://localhost:4000"
	defaultWindow = 128_000
	longCatalogue = 32 << 10               // bytes in the price cache
	catalogueWait = 800 * time.Millisecond // the longest that anything optional waits for the catalogue
)

// Models is safe for concurrent use.
type Models struct {
	life      context.Context
	config    *config.Config
	out       *event.Sink
	wholeRun  ledger
	ledger    atomic.Pointer[ledger] // since the session was opened
	streaming atomic.Int64           // bytes of the replies now arriving
	waiting   atomic.Pointer[time.Time]
	client    atomic.Pointer[llm.Client] // a login replaces this and the next
	router    atomic.Pointer[route.Router]

	mu            sync.Mutex     // guards the fields below
	latest        string         // the real id of the latest turn's model
	noModel       bool           // the user has chosen none
	standIn       string         // the default model, or what has taken its place
	statedWindows map[string]int // in tokens, as overflow errors gave them
}

// New checks the endpoint's settings. It contacts nothing before Start.
func New(life context.Context, settings *config.Config, out *event.Sink) (*Models, error) {
	m := &Models{life: life, config: settings, out: out, noModel: settings.NoModel}
	m.Opened(nil)
	return m, m.connect(settings.KeySource)
}

func (m *Models) connect(keySource string) error {
	settings, url := m.config.Get(), m.BaseURL()
	client, err := m.newClient(url, settings.APIKey, keySource)
	if err != nil {
		return err
	}
	prices := map[string]llm.Price{}
	for id, p := range settings.Prices { // from dollars a million tokens
		read, write := cmp.Or(p.CacheRead, p.Input), cmp.Or(p.CacheWrite, p.Input)
		prices[id] = llm.Price{Input: *p.Input / 1e6, Output: *p.Output / 1e6, CacheRead: *read / 1e6, CacheWrite: *write / 1e6}
	}
	cache, key := m.config.Home.PriceCache(), strings.TrimSuffix(strings.TrimRight(url, "/"), "/v1")
	m.client.Store(client)
	m.router.Store(route.New(client, route.Options{
		Overrides: settings.Auto, Prices: prices, Window: settings.ContextWindow, Notice: m.out.Notice,
		LoadCache: func() []byte { return cache.Load(key) },
		SaveCache: func(entry []byte) error { return cache.Save(key, entry) },
		CacheSize: cache.Size(), SaveLittle: m.config.Options.NoSession,
	}))
	m.mu.Lock()
	defer m.mu.Unlock()
	m.standIn, m.statedWindows = config.DefaultModel, map[string]int{}
	return nil
}

func (m *Models) newClient(url, key, keySource string) (*llm.Client, error) {
	settings := m.config.Get()
	wanted := llm.Config{
		BaseURL: url, APIKey: key, KeySource: keySource, API: settings.API, UserAgent: m.config.UserAgent(),
		Headers: config.ExpandAll(settings.Headers, m.config.Getenv), ExtraBody: settings.ExtraBody,
		RetryFor: time.Duration(settings.RetrySec * float64(time.Second)),
	}
	if settings.CAFile != "" {
		// A relative path starts at the home: a cloned project must not supply the certificates to trust.
		wanted.CAFile = m.config.Resolve(string(m.config.Home), settings.CAFile)
	}
	if settings.IdleTimeoutSet {
		wanted.IdleTimeout = time.Duration(settings.IdleTimeoutSec * float64(time.Second))
	}
	client, err := llm.New(wanted)
	if err != nil {
		return nil, &event.Error{Code: event.CodeConfig, Err: err}
	}
	return client, nil
}

// Start asks the endpoint about itself in the background, if there is one.
func (m *Models) Start() {
	switch client, router := m.client.Load(), m.Router(); {
	case m.NeedsLogin():
	case m.config.Home.PriceCache().Size() > longCatalogue: // it would slow the answers that the first request waits for
		go func() {
			<-client.Recognise()
			router.Start(m.life)
		}()
	default:
		if router.Start(m.life); router.Known(m.Current()).Provider == "" { // LiteLLM has not described it
			client.Recognise()
		}
	}
}

// Router knows the endpoint's models and prices. SaveLogin replaces it.
func (m *Models) Router() *route.Router { return m.router.Load() }

// Transport reaches other hosts with the same proxy and certificates, and without the key.
func (m *Models) Transport() http.RoundTripper { return m.client.Load().Transport() }

// BaseURL returns the endpoint's URL, which is the default while none is configured.
func (m *Models) BaseURL() string {
	return cmp.Or(m.config.Get().BaseURL, m.config.Options.DefaultURL, defaultURL)
}

// NeedsLogin reports whether neither a URL nor a key is configured.
func (m *Models) NeedsLogin() bool { return m.config.Get().BaseURL+m.config.Get().APIKey == "" }

// RequireLogin is NeedsLogin as an error that says what to set.
func (m *Models) RequireLogin() error {
	if !m.NeedsLogin() {
		return nil
	}
	return event.Fail(event.CodeAuth,
		"no endpoint is configured: set CRUCIBLE_BASE_URL and CRUCIBLE_API_KEY, or run crucible in a terminal to log in")
}

// List returns the ids of the models at a URL.
func (m *Models) List(ctx context.Context, url, key string) (_ []string, err error) {
	client := m.client.Load()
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

// IsAuto reports whether each turn's model is chosen by price. The npm package calls that "crucible:auto".
func (m *Models) IsAuto() bool {
	return strings.EqualFold(strings.TrimPrefix(m.config.Get().Model, "crucible:"), "auto")
}

// Current returns a real model id. It is empty before AUTO's first choice.
func (m *Models) Current() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.noModel:
		return m.standIn
	case m.IsAuto():
		return m.latest
	}
	return m.config.Get().Model
}

// SetModel chooses a model id, or "auto", and saves the choice.
func (m *Models) SetModel(id string) error {
	m.config.Change(func(s *store.Config) { s.Model = id })
	m.mu.Lock()
	m.latest, m.noModel = "", false
	m.mu.Unlock()
	return m.config.Home.SaveConfig(store.Setting{Key: "model", Value: id})
}

// Waiting returns when the main agent began to wait for a first token. It is zero at any other time.
func (m *Models) Waiting() time.Time { return *cmp.Or(m.waiting.Load(), &time.Time{}) }

// Window returns a model's window in tokens. A local server or an overflow error can lower it, as
// a setting or a catalogue can be wrong.
func (m *Models) Window(model string) int {
	local := m.client.Load().KnownLocal(model).Window
	window := cmp.Or(m.config.Get().ContextWindow, local, m.Router().Known(model).Window, defaultWindow)
	m.mu.Lock()
	defer m.mu.Unlock()
	return min(window, cmp.Or(local, window), cmp.Or(m.statedWindows[model], window))
}

// AwaitCatalogue gives prices and windows that are still on their way under a second to arrive.
func (m *Models) AwaitCatalogue(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, catalogueWait)
	defer cancel()
	m.Router().Wait(ctx)
}
