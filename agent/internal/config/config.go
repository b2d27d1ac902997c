// Package config knows the settings of one run, and the keys that must stay hidden.
//
// A flag wins over the environment, the environment over config.json, and that over the defaults.
// Options, Home and Project never change. The settings do, when the user saves one, so Get hands
// out a copy. Every key that the run has been given is masked in text and withheld from children.
package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"crucible/agent/internal/call"
	"crucible/agent/internal/event"
	"crucible/agent/proc"
	"crucible/llm"
	"crucible/mcp"
	"crucible/perm"
	"crucible/store"
)

// DefaultModel is used when the user has chosen none.
const DefaultModel = "gpt-5"

// Options are what the command line and the build say. Zero values leave it to the configuration.
type Options struct {
	Version, DefaultURL, UpdateURL string
	// Environ is where the settings' variables are looked up. If it is nil, that is the process's environment.
	Environ []string

	Dir, Model                           string
	AddDirs, Allow, Deny, Tools, Without []string
	Plan, ApproveAll                     bool
	Sandbox                              string
	SandboxNet, Inspect, NoSession       bool
	MaxSteps                             int
	MaxCost                              float64

	Labels    bool                  // tell the model to close each turn with Done and Next
	KeepEmpty bool                  // keep a session that had no turn
	Servers   map[string]mcp.Server // from an editor

	PermissionMode string // look, work, or settings for the default in which commands ask
	Effort         string
}

// A Config is safe for concurrent use.
type Config struct {
	Options Options
	Home    store.Home
	Project store.Project

	// Load sets these two.
	KeySource string // the variable or the file that held the key
	NoModel   bool   // the user named no model

	mu       sync.Mutex // guards the fields below
	settings store.Config
	keys     []string
}

// New finds the project and the home. It reads no settings yet, since their warnings need Mask.
func New(options Options) (*Config, error) {
	root, err := resolveFolder(options.Dir)
	if err != nil {
		return nil, event.Fail(event.CodeUsage, "cannot work in that folder: %w", err)
	}
	if options.Environ == nil {
		options.Environ = os.Environ()
	}
	home := store.FindHome()
	return &Config{Options: options, Home: home, Project: home.Project(root)}, nil
}

func resolveFolder(dir string) (string, error) {
	root, err := filepath.Abs(dir)
	if err == nil {
		_, err = os.Stat(root + "/.")
	}
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(root)
}

// Load reads config.json, and lays the environment and the flags over it.
func (c *Config) Load(out *event.Sink) error {
	settings, warnings, err := c.Home.LoadConfig()
	out.Warn(warnings)
	if err != nil {
		return &event.Error{Code: event.CodeConfig, Err: err}
	}
	c.Hide(settings.APIKey)
	model := cmp.Or(c.Options.Model, c.Getenv("CRUCIBLE_MODEL"), settings.Model)
	c.KeySource, c.NoModel = c.findEndpoint(&settings), model == ""
	settings.Model = cmp.Or(model, DefaultModel)
	settings.MaxSteps = cmp.Or(c.Options.MaxSteps, settings.MaxSteps)
	settings.Sandbox = cmp.Or(c.Options.Sandbox, settings.Sandbox, "off")
	c.Hide(settings.APIKey)
	c.Change(func(s *store.Config) { *s = settings })
	return c.SetEffort(cmp.Or(c.Options.Effort, settings.Effort))
}

// SetEffort changes the reasoning effort for this run. "default" leaves it to the model.
func (c *Config) SetEffort(level string) error {
	if level = strings.ToLower(strings.TrimSpace(level)); level == "default" {
		level = ""
	}
	if level != "" && !slices.Contains(llm.Efforts(), level) {
		return event.Fail(event.CodeUsage, "%q is no level of effort: use %s or default", level, strings.Join(llm.Efforts(), ", "))
	}
	c.Change(func(s *store.Config) { s.Effort = level })
	return nil
}

// Get returns the settings in force.
func (c *Config) Get() store.Config {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.settings
}

// Change changes the settings for this run. It saves nothing.
func (c *Config) Change(change func(*store.Config)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.settings)
}

// SetAutoApprove changes and saves whether local reads run without a question.
func (c *Config) SetAutoApprove(on bool) error {
	c.Change(func(s *store.Config) { s.AutoApprove = on })
	return c.Home.SaveConfig(store.Setting{Key: "autoApprove", Value: on})
}

// Resolve returns the path that a setting names. A relative one starts at dir.
func (c *Config) Resolve(dir, name string) string {
	userHome, _ := os.UserHomeDir()
	path, _ := perm.Roots{Project: dir, UserHome: userHome}.Resolve(name)
	return path
}

// UserAgent names this program in HTTP requests.
func (c *Config) UserAgent() string { return "crucible/" + c.Options.Version }

// Hide keeps a key from every child and out of every result.
func (c *Config) Hide(key string) {
	proc.Hide(key)
	c.mu.Lock()
	defer c.mu.Unlock()
	if proc.IsSecret(key) && !slices.Contains(c.keys, key) {
		c.keys = append(c.keys, key)
	}
}

// Mask replaces every hidden key in text.
func (c *Config) Mask(text string) string {
	c.mu.Lock()
	keys := c.keys
	c.mu.Unlock()
	for _, key := range keys {
		text = strings.ReplaceAll(text, key, call.Mask)
	}
	return text
}
