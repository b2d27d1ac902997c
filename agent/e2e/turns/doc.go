// Package turns tests what happens inside a turn of the built binary: instructions, limits on
// steps, hooks, skills and sub-agents.
package turns
