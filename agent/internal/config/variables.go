package config

import (
	"cmp"
	"strings"

	"crucible/store"
)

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
