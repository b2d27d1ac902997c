// Package acp tests "crucible agent stdio" as an editor drives it over the Agent Client Protocol.
package acp
