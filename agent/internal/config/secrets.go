package config

import (
	"slices"
	"strings"

	"crucible/agent/internal/call"
	"crucible/agent/proc"
)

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
