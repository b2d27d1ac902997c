// Package models chooses, calls and meters the models behind one endpoint.
//
// Models owns the connection, what has been learned of each model's window, and the ledger of what
// the calls have cost. An agent calls a model only through a Caller, which keeps to the budget and
// the output cap. Nothing here knows of tools, or of what a conversation holds.
package models

import (
	"cmp"
	"context"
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
	// CharsPerToken is the estimate for text that no endpoint has counted.
	CharsPerToken = 4

	defaultWindow = 128_000
	// catalogueWait is the longest that anything optional waits for the catalogue.
	catalogueWait = 800 * time.Millisecond
)

// Models is safe for concurrent use.
type Models struct {
	life    context.Context
	config  *config.Config
	out     *event.Sink
	ledger  ledger
	waiting atomic.Pointer[time.Time]
	session atomic.Pointer[store.Session]

	mu            sync.Mutex // guards the fields below
	client        *llm.Client
	router        *route.Router
	latest        string         // the real id of the latest turn's model
	noModel       bool           // the user has chosen none
	standIn       string         // the default model, or what has taken its place
	statedWindows map[string]int // in tokens, as overflow errors gave them
}

// New checks the endpoint's settings. It contacts nothing before Start.
func New(life context.Context, settings *config.Config, out *event.Sink) (*Models, error) {
	m := &Models{life: life, config: settings, out: out, noModel: settings.NoModel}
	return m, m.connect(settings.KeySource)
}

// Start fetches the catalogue in the background, if there is an endpoint.
func (m *Models) Start() {
	if !m.NeedsLogin() {
		m.Router().Start(m.life)
	}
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

// SetLatest names the model of the turn that has just begun.
func (m *Models) SetLatest(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.latest = id
}

// SetModel chooses a model id, or "auto", and saves the choice.
func (m *Models) SetModel(id string) error {
	m.config.Change(func(s *store.Config) { s.Model = id })
	m.mu.Lock()
	m.latest, m.noModel = "", false
	m.mu.Unlock()
	return m.config.Home.SaveConfig(store.Setting{Key: "model", Value: id})
}

// Effort returns the level of reasoning effort, or "" for the model's own default.
func (m *Models) Effort() string { return m.config.Get().Effort }

// Waiting returns when the main agent began to wait for a first token. It is zero at any other time.
func (m *Models) Waiting() time.Time { return *cmp.Or(m.waiting.Load(), &time.Time{}) }

// Window returns a model's window in tokens. A local server or an overflow error can lower it, as
// a setting or a catalogue can be wrong.
func (m *Models) Window(model string) int {
	client, router := m.connection()
	local := client.KnownLocal(model).Window
	window := cmp.Or(m.config.Get().ContextWindow, local, router.Known(model).Window, defaultWindow)
	window = min(window, cmp.Or(local, window))
	m.mu.Lock()
	defer m.mu.Unlock()
	if stated, ok := m.statedWindows[model]; ok {
		return min(window, stated)
	}
	return window
}

// AwaitWindows gives the catalogue a moment to name the real windows, unless the user has set one.
func (m *Models) AwaitWindows(ctx context.Context) {
	if m.config.Get().ContextWindow == 0 {
		m.AwaitCatalogue(ctx)
	}
}

// AwaitCatalogue gives prices and windows that are still on their way under a second to arrive.
func (m *Models) AwaitCatalogue(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, catalogueWait)
	defer cancel()
	m.Router().Wait(ctx)
}
