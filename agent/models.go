package agent

import (
	"context"
	"time"

	"crucible/agent/internal/models"
	"crucible/llm/route"
)

// ErrNoModel is in the error of a turn for which the user must first choose a model.
var ErrNoModel = models.ErrNoModel

// Effort returns the level of reasoning effort, or "" for the model's own default.
func (a *Agent) Effort() string { return a.config.Get().Effort }

// SetEffort takes one of llm.Efforts, or "default". It saves nothing.
func (a *Agent) SetEffort(level string) error { return a.config.SetEffort(level) }

// Router knows the endpoint's models and prices. SaveLogin replaces it.
func (a *Agent) Router() *route.Router { return a.models.Router() }

// BaseURL returns the endpoint's URL, which is the default while none is configured.
func (a *Agent) BaseURL() string { return a.models.BaseURL() }

// NeedsLogin reports whether neither a URL nor a key is configured.
func (a *Agent) NeedsLogin() bool { return a.models.NeedsLogin() }

// RequireLogin is NeedsLogin as an error that says what to set.
func (a *Agent) RequireLogin() error { return a.models.RequireLogin() }

// Models lists the endpoint's model ids.
func (a *Agent) Models(ctx context.Context) ([]string, error) {
	return a.models.List(ctx, a.BaseURL(), a.config.Get().APIKey)
}

// CheckLogin tries a URL and a key, and lists the models there. CodeAuth means that the key is bad.
func (a *Agent) CheckLogin(ctx context.Context, url, key string) ([]string, error) {
	return a.models.List(ctx, url, key)
}

// SaveLogin moves to another endpoint. That holds for this run even if it cannot be saved.
func (a *Agent) SaveLogin(url, key string) error { return a.models.SaveLogin(url, key) }

// SetModel chooses a model id, or "auto", and saves the choice.
func (a *Agent) SetModel(id string) error { return a.models.SetModel(id) }

// Costs lists the tokens and the cost of each model in the whole session, across resumes.
func (a *Agent) Costs() []ModelCost { return a.models.Costs() }

// AwaitCatalogue gives prices and windows that are still on their way under a second to arrive.
func (a *Agent) AwaitCatalogue(ctx context.Context) { a.models.AwaitCatalogue(ctx) }

// RecentTokens sums what all sessions used in the last five hours.
func (a *Agent) RecentTokens() int { return a.config.Home.RecentTokens(time.Now()) }
