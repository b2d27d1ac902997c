package store

import (
	"bytes"
	"fmt"

	"crucible/store/jsonc"
)

// SaveServer adds an MCP server to config.json, or removes it if server is nil. Every other byte stays.
func (h Home) SaveServer(name string, server *Server) error {
	return update(h.ConfigPath(), 0o600, func(data []byte) ([]byte, error) {
		without, err := jsonc.Delete(data, "mcpServers", name)
		switch exists := !bytes.Equal(without, data); {
		case err != nil:
			return nil, fmt.Errorf("%s was left as it is: %w", h.ConfigPath(), err)
		case server == nil && !exists:
			return nil, fmt.Errorf("%s has no MCP server %q; see crucible mcp list", h.ConfigPath(), name)
		case server == nil:
			return without, nil
		case exists:
			return nil, fmt.Errorf("%s has an MCP server %q already; remove it first, or choose another name", h.ConfigPath(), name)
		}
		return jsonc.Set(data, server, "mcpServers", name)
	})
}
