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
	Sandbox, Effort                      string
	PermissionMode                       string // look, work, or settings for the default in which commands ask
	SandboxNet, Inspect, NoSession       bool
	MaxSteps                             int
	MaxCost                              float64

	Labels    bool                  // tell the model to close each turn with Done and Next
	Fork      bool                  // Start opens a copy of the session
	KeepEmpty bool                  // keep a session that had no turn
	Servers   map[string]mcp.Server // from an editor
}

// A Config is safe for concurrent use.
type Config struct {
	Options   Options
	Home      store.Home
	Project   store.Project
	Folders   []string // whose files are loaded: the project, then its parents in the repository; none under --inspect
	Foreign   []string // the parents that are left out
	KeySource string   // the variable or the file that held the key; set by Load
	NoModel   bool     // the user named no model; set by Load

	mu       sync.Mutex // guards the fields below
	settings store.Config
	keys     []string
}

// New finds the project and the home. It reads no settings yet, since their warnings need Mask.
func New(options Options) (*Config, error) {
	root, err := filepath.Abs(options.Dir)
	if err == nil {
		_, err = os.Stat(root + "/.") // which fails for a file
	}
	root, badLink := filepath.EvalSymlinks(root)
	if err = cmp.Or(err, badLink); err != nil {
		return nil, event.Fail(event.CodeUsage, "cannot work in that folder: %w", err)
	}
	if options.Environ == nil {
		options.Environ = os.Environ()
	}
	home := store.FindHome()
	c := &Config{Options: options, Home: home, Project: home.Project(root)}
	if !options.Inspect {
		c.Folders, c.Foreign = c.Project.Folders()
	}
	return c, nil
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

// Getenv reads the environment as it was at start, key and all.
func (c *Config) Getenv(name string) string { return Lookup(c.Options.Environ, name) }

// Lookup returns a variable's value in an environment, or "".
func Lookup(environ []string, name string) string {
	for _, entry := range environ {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// Expand replaces ${NAME} and ${NAME:-default}. A bare $ stays, as it may be part of a password.
func Expand(text string, getenv func(string) string) string {
	before, rest, opened := strings.Cut(text, "${")
	inside, after, closed := strings.Cut(rest, "}")
	if !opened || !closed {
		return text
	}
	name, fallback, _ := strings.Cut(inside, ":-")
	return before + cmp.Or(getenv(name), fallback) + Expand(after, getenv)
}

// ExpandAll is Expand for each value of a map.
func ExpandAll(values map[string]string, getenv func(string) string) map[string]string {
	expanded := make(map[string]string, len(values))
	for name, value := range values {
		expanded[name] = Expand(value, getenv)
	}
	return expanded
}

// findEndpoint lays the environment's URL and key over the file's, and says where the key came from.
// Another program's variables count only as a pair, and only if there is no endpoint without them:
// such a key must never reach a URL that it was not meant for.
func (c *Config) findEndpoint(s *store.Config) (keySource string) {
	getenv := func(name string) string { return strings.TrimSpace(c.Getenv(name)) }
	s.BaseURL = cmp.Or(getenv("CRUCIBLE_BASE_URL"), strings.TrimSpace(s.BaseURL))
	if key := getenv("CRUCIBLE_API_KEY"); key != "" {
		s.APIKey = key
		return "the variable CRUCIBLE_API_KEY"
	}
	if s.APIKey = strings.TrimSpace(s.APIKey); s.BaseURL != "" || s.APIKey != "" || c.Options.DefaultURL != "" {
		return c.KeyInFile()
	}
	for _, pair := range []struct{ url, key string }{
		{"OPENAI_BASE_URL", "OPENAI_API_KEY"},
		{"OPENAI_API_BASE", "OPENAI_API_KEY"},
		{"LITELLM_PROXY_API_BASE", "LITELLM_PROXY_API_KEY"},
		{"LITELLM_PROXY_URL", "LITELLM_PROXY_API_KEY"},
	} {
		if url, key := getenv(pair.url), getenv(pair.key); url != "" && key != "" {
			s.BaseURL, s.APIKey = url, key
			return "the variable " + pair.key
		}
	}
	return ""
}

// KeyInFile is the KeySource of a key from config.json.
func (c *Config) KeyInFile() string { return "apiKey in " + c.Home.ConfigPath() }
