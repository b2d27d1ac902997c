// Package manual tests the README and docs/ against the built binary. The model in the examples is a script.
package manual
