package tool

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"crucible/mcp"
	"crucible/perm"
)

// MCP returns the tools of the servers that are connected now.
func MCP(hub *mcp.Hub) []Tool {
	var tools []Tool
	for _, remote := range hub.Tools() {
		tools = append(tools, remoteTool(hub, remote))
	}
	if hub.HasResources() {
		tools = append(tools, listResources(hub), readResource(hub))
	}
	return tools
}

func remoteTool(hub *mcp.Hub, remote mcp.Item) Tool {
	request := perm.Request{Tool: remote.Name, Kind: perm.MCP, Target: remote.Server + ":" + remote.Remote, ReadOnly: remote.ReadOnly}
	return Tool{
		Name: remote.Name, Description: remote.Description, Schema: remote.Schema, Kind: perm.MCP, ReadOnly: remote.ReadOnly,
		Prepare: func(args json.RawMessage) (Action, error) {
			if !bytes.HasPrefix(bytes.TrimSpace(args), []byte("{")) {
				return Action{}, errors.New("bad arguments: they must be a JSON object")
			}
			run := func(ctx context.Context) (Result, error) {
				text, failed, err := hub.Call(ctx, remote, args)
				return Result{Text: text, Failed: failed}, err
			}
			return Action{Request: request, Run: run}, nil
		},
	}
}

func listResources(hub *mcp.Hub) Tool {
	type args struct {
		Server string `json:"server"`
	}
	return define("list_mcp_resources", perm.Free, "List the resources of one MCP server, or of all.",
		`{"type":"object","properties":{"server":{"type":"string"}}}`,
		func(a args) (Action, error) {
			run := func(ctx context.Context) (Result, error) {
				text, err := hub.ListResources(ctx, a.Server)
				return Result{Text: text}, err
			}
			return Action{Request: perm.Request{Tool: "list_mcp_resources", Kind: perm.Free, Target: a.Server}, Run: run}, nil
		})
}

func readResource(hub *mcp.Hub) Tool {
	type args struct {
		Server string `json:"server"`
		URI    string `json:"uri"`
	}
	tool := define("read_mcp_resource", perm.MCP, "Read a resource of an MCP server.",
		`{"type":"object","properties":{"server":{"type":"string"},"uri":{"type":"string"}},"required":["server","uri"]}`,
		func(a args) (Action, error) {
			if a.Server == "" {
				return Action{}, missing("server")
			}
			if a.URI == "" {
				return Action{}, missing("uri")
			}
			run := func(ctx context.Context) (Result, error) {
				text, err := hub.ReadResource(ctx, a.Server, a.URI)
				return Result{Text: text}, err
			}
			request := perm.Request{Tool: "read_mcp_resource", Kind: perm.MCP, Target: a.Server + ":resources", ReadOnly: true}
			return Action{Request: request, Run: run}, nil
		})
	tool.ReadOnly = true
	return tool
}
