package store

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"crucible/llm"
	"crucible/perm"
	"crucible/store/jsonc"
)

// A Config is the home's config.json.
type Config struct {
	BaseURL         string                     `json:"baseUrl" want:"a URL, such as \"http://localhost:4000\""`
	APIKey          string                     `json:"apiKey"`
	Model           string                     `json:"model" want:"a model id, or \"auto\""`
	MaxSteps        int                        `json:"maxSteps"`
	MaxOutputTokens int                        `json:"maxOutputTokens"`
	IdleTimeoutSec  float64                    `json:"idleTimeoutSec"`
	ContextWindow   int                        `json:"contextWindow"`
	Auto            map[string]string          `json:"auto" want:"tiers and their model ids, such as {\"fast\": \"ID\"}"`
	AutoApprove     bool                       `json:"autoApprove"`
	Allow           []string                   `json:"allow" want:"a list of rules, such as [\"bash(npm test:*)\"]"`
	Deny            []string                   `json:"deny" want:"a list of rules, such as [\"bash(rm:*)\"]"`
	MCPServers      map[string]Server          `json:"mcpServers"`
	Hooks           map[string][]Hook          `json:"hooks" want:"events and their hooks, such as {\"pre-bash\": [{\"command\": \"./check\"}]}"`
	Headers         map[string]string          `json:"headers"`
	ExtraBody       map[string]json.RawMessage `json:"extraBody"`
	CAFile          string                     `json:"caFile"`
	Sandbox         string                     `json:"sandbox" want:"\"workspace\", \"read-only\" or \"off\""`
	RecapDir        string                     `json:"recapDir"`
	UpdateURL       string                     `json:"updateUrl"`

	PermissionMode   string   `json:"permissionMode" want:"\"look\", \"work\" or \"settings\""`
	PassEnv          []string `json:"passEnv" want:"a list of names of variables"`
	Checkpoints      *bool    `json:"checkpoints"` // true if nil
	KeepSessionsDays int      `json:"keepSessionsDays"`
	Bell             *bool    `json:"bell"` // true if nil
	Language         string   `json:"language" want:"\"en\" or \"pt\""`

	API            string           `json:"api" want:"\"chat\" or \"responses\""`
	Effort         string           `json:"effort"`
	RetrySec       float64          `json:"retrySec"`
	Prices         map[string]Price `json:"prices" want:"model ids and their prices, such as {\"ID\": {\"input\": 2, \"output\": 8}}"`
	IdleTimeoutSet bool             `json:"-"` // IdleTimeoutSec is the file's own
}

// A Price is in dollars for a million tokens. LoadConfig sees to it that Input and Output are set.
type Price struct {
	Input      *float64 `json:"input"`
	Output     *float64 `json:"output"`
	CacheRead  *float64 `json:"cacheRead"`
	CacheWrite *float64 `json:"cacheWrite"`
}

func (p Price) isWrong() bool {
	return p.Input == nil || p.Output == nil || slices.ContainsFunc([]*float64{p.Input, p.Output, p.CacheRead, p.CacheWrite},
		func(usd *float64) bool { return usd != nil && (*usd < 0 || *usd > 10_000) })
}

// A Server says how to reach an MCP server: by a command or by a URL.
type Server struct {
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`

	Disabled bool `json:"disabled,omitempty"`
}

// A Hook is a shell command that runs at an event.
type Hook struct {
	Command string `json:"command"`
}

// ConfigPath returns the path of config.json.
func (h Home) ConfigPath() string { return h.Path("config.json") }

// LoadConfig returns the file's values over the defaults. The URL and the model have none here.
func (h Home) LoadConfig() (config Config, warnings []string, err error) {
	config = Config{MaxSteps: 50, MaxOutputTokens: 32768, IdleTimeoutSec: 120, RetrySec: 120, AutoApprove: true}
	path := h.ConfigPath()
	data, err := readOptional(path)
	if err != nil {
		return config, nil, err
	}
	if warnings, err = jsonc.Decode(path, data, &config); err != nil {
		return config, warnings, err
	}
	var given struct{ IdleTimeoutSec *float64 }
	jsonc.Decode(path, data, &given) // whatever is wrong has been reported above
	config.IdleTimeoutSet = given.IdleTimeoutSec != nil
	if config.API == "auto" {
		config.API = ""
	}
	efforts := append(llm.Efforts(), "default")
	for _, check := range []struct {
		key, want string
		ok        bool
	}{
		{"maxSteps", "above zero", config.MaxSteps > 0},
		{"maxOutputTokens", "above zero", config.MaxOutputTokens > 0},
		{"idleTimeoutSec", "above zero and below a billion", config.IdleTimeoutSec > 0 && config.IdleTimeoutSec < 1e9},
		{"retrySec", "from 0 to a billion", config.RetrySec >= 0 && config.RetrySec <= 1e9},
		{"api", `"chat", "responses" or "auto"`, slices.Contains([]string{"", llm.ChatAPI, llm.ResponsesAPI}, config.API)},
		{"effort", "one of " + strings.Join(efforts, ", "), config.Effort == "" || slices.Contains(efforts, strings.ToLower(config.Effort))},
		{"prices", `an "input" and an "output" for each model, from 0 to 10000 dollars a million tokens`,
			!slices.ContainsFunc(slices.Collect(maps.Values(config.Prices)), Price.isWrong)},
		{"contextWindow", "above zero", config.ContextWindow >= 0},
		{"sandbox", `"workspace", "read-only" or "off"`, slices.Contains([]string{"", "workspace", "read-only", "off"}, config.Sandbox)},
		{"permissionMode", `"look", "work" or "settings"`, slices.Contains([]string{"", "look", "work", "settings"}, config.PermissionMode)},
		{"keepSessionsDays", "a number of days, or 0 to keep all", config.KeepSessionsDays >= 0},
	} {
		if !check.ok {
			return config, warnings, fmt.Errorf("%s:%d: %q must be %s", path, jsonc.Line(data, check.key), check.key, check.want)
		}
	}
	return config, warnings, checkDeny(path, data, config.Deny)
}

// checkDeny refuses a file whose deny rule is malformed, since the user counts on that rule.
func checkDeny(name string, data []byte, rules []string) error {
	for _, rule := range rules {
		if _, err := perm.ParseRule(rule); err != nil {
			return fmt.Errorf("%s:%d: in \"deny\": %w", name, jsonc.Line(data, "deny", rule), err)
		}
	}
	return nil
}

// A Setting is a key of config.json and a value for it.
type Setting struct {
	Key   string
	Value any
}

// SaveConfig sets keys in config.json as it is on disk now. Every other byte stays.
func (h Home) SaveConfig(settings ...Setting) error {
	return update(h.ConfigPath(), 0o600, func(data []byte) (_ []byte, err error) {
		for _, setting := range settings {
			if data, err = jsonc.Set(data, setting.Value, setting.Key); err != nil {
				return nil, fmt.Errorf("%s was left as it is: %w", h.ConfigPath(), err)
			}
		}
		return data, nil
	})
}
