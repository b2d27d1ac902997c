package config

import (
	"cmp"
	"strings"

	"crucible/store"
)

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
		return c.keyInFile()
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

func (c *Config) keyInFile() string { return "apiKey in " + c.Home.ConfigPath() }

// KeySource names the variable or the file that holds key, or is "" if key is not the one in force.
func (c *Config) KeySource(key string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if key != c.settings.APIKey {
		return ""
	}
	return c.keySource
}

// SetLogin changes the endpoint for this run. The caller saves it.
func (c *Config) SetLogin(url, key string) {
	c.Hide(key)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settings.BaseURL, c.settings.APIKey, c.keySource = url, key, c.keyInFile()
}
