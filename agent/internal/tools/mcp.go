package tools

import (
	"bytes"
	"encoding/json"
	"errors"

	"crucible/agent/internal/call"
)

// Remote returns a tool of an MCP server.
func Remote(name, description string, schema json.RawMessage, readOnly bool) Tool {
	return Tool{
		Name: name, Description: description, Schema: schema, Op: call.MCP, ReadOnly: readOnly,
		Decode: func(args json.RawMessage) (call.Call, error) {
			if !bytes.HasPrefix(bytes.TrimSpace(args), []byte("{")) {
				return call.Call{}, errors.New("bad arguments: they must be a JSON object")
			}
			return call.Call{Tool: name, Op: call.MCP, Args: args, Run: passOn}, nil
		},
	}
}

// ListResources returns list_mcp_resources.
func ListResources() Tool {
	type args struct {
		Server string `json:"server"`
	}
	return define("list_mcp_resources", call.Resources, "List the resources of one MCP server, or of all.",
		`{"type":"object","properties":{"server":{"type":"string"}}}`,
		func(a args) (call.Call, error) { return call.Call{Target: a.Server, Run: passOn}, nil })
}

// ReadResource returns read_mcp_resource.
func ReadResource() Tool {
	type args struct {
		Server string `json:"server"`
		URI    string `json:"uri"`
	}
	tool := define("read_mcp_resource", call.Resource, "Read a resource of an MCP server.",
		`{"type":"object","properties":{"server":{"type":"string"},"uri":{"type":"string"}},"required":["server","uri"]}`,
		func(a args) (call.Call, error) {
			if a.Server == "" {
				return call.Call{}, missing("server")
			}
			if a.URI == "" {
				return call.Call{}, missing("uri")
			}
			return call.Call{Target: a.Server, Args: []byte(a.URI), Run: passOn}, nil
		})
	tool.ReadOnly = true
	return tool
}
