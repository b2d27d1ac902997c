// Package models tests how the built binary talks to an endpoint: failures, prices, AUTO and the
// context window, also through a real LiteLLM proxy.
package models
