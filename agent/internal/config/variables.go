package config

import (
	"cmp"
	"strings"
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
