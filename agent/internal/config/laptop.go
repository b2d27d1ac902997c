package config

import (
	"cmp"
	"slices"

	"crucible/llm"
	"crucible/store"
)

// A Laptop is what crucible ssh brings to a server from the user's own machine. It holds no key.
type Laptop struct {
	Settings       store.Config // only what Carry takes
	IdleTimeoutSet bool         // which Settings leaves out of JSON
	Instructions   []Instructions
	KeySource      string
	Relay          llm.Relay `json:"-"`
}

// Instructions are the text of one file, and its path as it is shown.
type Instructions struct{ File, Text string }

// Carry lays the settings that go along to a server over others: those of the model, the language and the deny rules.
func Carry(from, to store.Config) store.Config {
	to.APIKey, to.APIKeyCommand = "", "" // the relay adds the key
	to.BaseURL, to.Model, to.API, to.Effort = from.BaseURL, cmp.Or(from.Model, to.Model), from.API, from.Effort
	to.Auto, to.Prices, to.ExtraBody = from.Auto, from.Prices, from.ExtraBody
	to.MaxSteps, to.MaxOutputTokens, to.ContextWindow = from.MaxSteps, from.MaxOutputTokens, from.ContextWindow
	to.RetrySec, to.IdleTimeoutSec = from.RetrySec, from.IdleTimeoutSec
	to.Language, to.Deny = from.Language, slices.Concat(to.Deny, from.Deny)
	return to
}
