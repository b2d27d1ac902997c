package agent

import (
	"slices"
	"strings"

	"crucible/agent/proc"
	"crucible/agent/tool"
)

// hide keeps a key from every child and out of every result.
func (a *Agent) hide(key string) {
	proc.Withhold(key)
	a.mu.Lock()
	defer a.mu.Unlock()
	if proc.IsSecret(key) && !slices.Contains(a.endpoint.secrets, key) {
		a.endpoint.secrets = append(a.endpoint.secrets, key)
	}
}

func (a *Agent) mask(text string) string {
	for _, key := range a.connection().secrets {
		text = strings.ReplaceAll(text, key, "[API key hidden]")
	}
	return text
}

func (a *Agent) maskChange(change *tool.Change) *tool.Change {
	if change == nil {
		return nil
	}
	masked := *change
	masked.Old, masked.New = a.mask(change.Old), a.mask(change.New)
	return &masked
}
