package agent

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"crucible/llm"
	"crucible/llm/route"
	"crucible/store"
)

const (
	defaultURL    = "http://localhost:4000"
	defaultModel  = "gpt-5"
	defaultWindow = 128_000
	autoModel     = "auto"
)

// An endpoint is the server that the models are behind.
type endpoint struct {
	client  *llm.Client
	router  *route.Router
	secrets []string // every key that this process has been given
}

// loadConfig lays the flags over the environment over the file.
func (a *Agent) loadConfig() error {
	config, warnings, err := a.home.LoadConfig()
	a.warn(warnings)
	if err != nil {
		return &Error{CodeConfig, err}
	}
	a.hide(config.APIKey)
	config.BaseURL = strings.TrimSpace(cmp.Or(a.getenv("CRUCIBLE_BASE_URL"), config.BaseURL))
	config.APIKey = strings.TrimSpace(cmp.Or(a.getenv("CRUCIBLE_API_KEY"), config.APIKey))
	config.Model = cmp.Or(a.options.Model, a.getenv("CRUCIBLE_MODEL"), config.Model, defaultModel)
	config.MaxSteps = cmp.Or(a.options.MaxSteps, config.MaxSteps)
	config.Sandbox = cmp.Or(a.options.Sandbox, config.Sandbox, "off")
	a.config = config
	return a.connect()
}

// getenv reads the environment as it was at start, key and all.
func (a *Agent) getenv(name string) string {
	for _, entry := range a.options.Environ {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func (a *Agent) connect() error {
	config, url := a.settings(), a.BaseURL()
	a.hide(config.APIKey)
	client, err := a.newClient(url, config.APIKey)
	if err != nil {
		return err
	}
	cache, key := a.home.PriceCache(), strings.TrimSuffix(strings.TrimRight(url, "/"), "/v1")
	router := route.New(client, route.Options{
		Overrides: config.Auto,
		Window:    config.ContextWindow,
		Notice:    a.notice,
		LoadCache: func() []byte { return cache.Load(key) },
		SaveCache: func(entry []byte) error { return cache.Save(key, entry) },
		CacheSize: cache.Size(), SaveLittle: a.options.NoSession,
	})
	a.mu.Lock()
	defer a.mu.Unlock()
	a.endpoint.client, a.endpoint.router = client, router
	return nil
}

func (a *Agent) newClient(url, key string) (*llm.Client, error) {
	config := a.settings()
	caFile := config.CAFile
	if caFile != "" {
		// A relative path starts at the home: a cloned project must not supply the certificates to trust.
		roots := a.Roots()
		roots.Project = roots.Home
		caFile, _ = roots.Resolve(caFile)
	}
	client, err := llm.New(llm.Config{
		BaseURL: url, APIKey: key, CAFile: caFile, UserAgent: a.userAgent(),
		Headers: expandAll(config.Headers, a.getenv), ExtraBody: config.ExtraBody,
		IdleTimeout: time.Duration(config.IdleTimeoutSec * float64(time.Second)),
	})
	if err != nil {
		return nil, &Error{CodeConfig, err}
	}
	return client, nil
}

func (a *Agent) userAgent() string { return "crucible/" + a.options.Version }

func (a *Agent) connection() endpoint {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.endpoint
}

func (a *Agent) settings() store.Config {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.config
}

// Router knows the endpoint's models and prices. SaveLogin replaces it.
func (a *Agent) Router() *route.Router { return a.connection().router }

// BaseURL returns the endpoint's URL, which is the default while none is configured.
func (a *Agent) BaseURL() string {
	return cmp.Or(a.settings().BaseURL, a.options.DefaultURL, defaultURL)
}

// NeedsLogin reports whether neither a URL nor a key is configured.
func (a *Agent) NeedsLogin() bool {
	config := a.settings()
	return config.BaseURL == "" && config.APIKey == ""
}

// RequireLogin is NeedsLogin as an error that says what to set.
func (a *Agent) RequireLogin() error {
	if !a.NeedsLogin() {
		return nil
	}
	return fail(CodeAuth, "no endpoint is configured: set CRUCIBLE_BASE_URL and CRUCIBLE_API_KEY, or run crucible in a terminal to log in")
}

// Models lists the endpoint's model ids.
func (a *Agent) Models(ctx context.Context) ([]string, error) {
	return a.CheckLogin(ctx, a.BaseURL(), a.settings().APIKey)
}

// CheckLogin tries a URL and a key, and lists the models there. CodeAuth means that the key is bad.
func (a *Agent) CheckLogin(ctx context.Context, url, key string) ([]string, error) {
	client, err := a.newClient(url, key)
	if err != nil {
		return nil, err
	}
	models, err := client.Models(ctx)
	ids := []string{}
	for _, model := range models {
		ids = append(ids, model.ID)
	}
	return ids, cmp.Or(Stopped(ctx), err)
}

// SaveLogin moves to another endpoint. That holds for this run even if it cannot be saved.
func (a *Agent) SaveLogin(url, key string) error {
	a.mu.Lock()
	a.config.BaseURL, a.config.APIKey = url, key
	a.mu.Unlock()
	if err := a.connect(); err != nil {
		return err
	}
	a.Router().Start(a.life)
	if a.getenv("CRUCIBLE_BASE_URL") != "" || a.getenv("CRUCIBLE_API_KEY") != "" {
		a.notice("CRUCIBLE_BASE_URL or CRUCIBLE_API_KEY is set, and will win over this login at the next start")
	}
	return a.home.SaveConfig(store.Setting{Key: "baseUrl", Value: url}, store.Setting{Key: "apiKey", Value: key})
}

// SetModel chooses a model id, or "auto", and saves the choice.
func (a *Agent) SetModel(id string) error {
	a.mu.Lock()
	a.config.Model, a.model = id, ""
	a.mu.Unlock()
	return a.home.SaveConfig(store.Setting{Key: "model", Value: id})
}

// AutoApprove reports whether local reads run without a question.
func (a *Agent) AutoApprove() bool { return a.settings().AutoApprove }

// SetAutoApprove changes and saves AutoApprove.
func (a *Agent) SetAutoApprove(on bool) error {
	a.mu.Lock()
	a.config.AutoApprove = on
	a.mu.Unlock()
	return a.home.SaveConfig(store.Setting{Key: "autoApprove", Value: on})
}

// A Setting is a line of Settings.
type Setting struct{ Name, Value string }

// Settings lists what is in force. The key is not shown.
func (a *Agent) Settings() []Setting {
	config := a.settings()
	key := "none"
	if config.APIKey != "" {
		key = "set"
	}
	return []Setting{
		{"file", a.home.ConfigPath()},
		{"baseUrl", a.BaseURL()},
		{"apiKey", key},
		{"model", config.Model},
		{"maxSteps", strconv.Itoa(config.MaxSteps)},
		{"maxOutputTokens", strconv.Itoa(config.MaxOutputTokens)},
		{"idleTimeoutSec", strconv.FormatFloat(config.IdleTimeoutSec, 'f', -1, 64)},
		{"contextWindow", strconv.Itoa(a.Status().Window)},
		{"sandbox", config.Sandbox},
		{"autoApprove", strconv.FormatBool(config.AutoApprove)},
	}
}
