// Package mcp tests the built binary as a client of MCP servers, both scripted and real.
package mcp
