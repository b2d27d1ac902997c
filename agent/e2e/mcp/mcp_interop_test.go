//go:build interop

package mcp

import (
	"fmt"
	"path/filepath"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func mcpCommand(argv []string) string {
	return fmt.Sprintf(`{"command": %q, "args": %s}`, argv[0], harness.JSON(argv[1:]))
}

func TestInteropMCPEverything(t *testing.T) {
	for transport, path := range map[string]string{"stdio": "", "streamableHttp": "/mcp", "sse": "/sse"} {
		t.Run(transport, func(t *testing.T) {
			entry := mcpCommand(harness.NodePeer(t, "mcp-server-everything", "stdio"))
			if path != "" {
				entry = harness.MCPEverythingOverHTTP(t, transport, path)
			}
			w := harness.NewWorld(t, harness.CallsInOrder(
				`mcp__all__get-sum {"a":2,"b":3}`,
				`mcp__all__get-sum {"a":"two"}`,
				`mcp__all__get-structured-content {"location":"Chicago"}`,
				`mcp__all__get-resource-links {"count":1}`,
				`mcp__all__get-resource-reference`,
				`mcp__all__trigger-long-running-operation {"duration":0.2,"steps":2}`,
				`list_mcp_resources`,
				`read_mcp_resource {"server":"all","uri":"demo://resource/dynamic/text/1"}`,
				`read_mcp_resource {"server":"all","uri":"demo://resource/dynamic/blob/2"}`,
				`read_mcp_resource {"server":"all","uri":"demo://absent"}`,
			))
			w.Config(`{"mcpServers": {"all": ` + entry + `}}`)
			r := w.Stream("-p", "/mcp__all__args-prompt Oslo", "--allow", "mcp(all:*)")
			harness.WantResults(t, r, "The sum of 2 and 3 is 5.", "!", `"humidity":82`, "[link to the resource", "[resource demo://", "completed",
				"demo://resource/static/document/architecture.md", "Resource 1: This is a plaintext resource", "Resource 2", "!not found")
			harness.Contains(t, w.Server.Requests()[0].Last().Content, "What's weather in Oslo?")
			harness.Lacks(t, r.Stderr, "MCP server")

			w = harness.NewWorld(t, llmtest.Sequence(llmtest.Call("mcp__all__get-tiny-image", "{}"), llmtest.Text("seen")))
			w.Config(`{"mcpServers": {"all": ` + entry + `}}`)
			harness.WantResults(t, w.Stream("-p", "go", "--allow", "mcp(all:*)"), "[image, image/png")
			harness.Contains(t, string(w.Server.Requests()[1].Body), "data:image/png;base64,")
		})
	}
}

func TestInteropMCPFilesystem(t *testing.T) {
	dir := t.TempDir()
	w := harness.NewWorld(t, harness.CallsInOrder(
		fmt.Sprintf(`mcp__fs__read_text_file {"path":%q}`, dir+"/in.txt"),
		fmt.Sprintf(`mcp__fs__write_file {"path":%q,"content":"olá"}`, dir+"/out.txt"),
	))
	w.Write(dir+"/in.txt", "from outside the project")
	w.Config(`{"mcpServers": {"fs": ` + mcpCommand(harness.NodePeer(t, "mcp-server-filesystem", dir)) + `}}`)
	harness.WantResults(t, w.Stream("-p", "go", "--allow", "mcp(fs:*)", "--permission-mode", "plan"), "from outside the project", "!")
	if w.Exists(dir + "/out.txt") {
		t.Fatal("plan mode let a server write")
	}
	r := w.Stream("-p", "go", "--allow", "mcp(fs:*)")
	harness.WantResults(t, r, "from outside the project", "out.txt")
	harness.Contains(t, w.Read(dir+"/out.txt"), "olá")
	harness.Lacks(t, r.Stderr, "MCP server")
}

func TestInteropMCPStatelessStdio(t *testing.T) {
	script, _ := filepath.Abs("testdata/stateless.mjs")
	for _, handshake := range []string{"reject", "serve"} {
		w := harness.NewWorld(t, harness.CallsInOrder(`mcp__new__double {"n":21}`, `read_mcp_resource {"server":"new","uri":"note://one"}`))
		w.Env = append(w.Env, "PEERS="+harness.Peer(t, "node/peers"))
		w.Config(`{"mcpServers": {"new": ` + mcpCommand([]string{harness.Peer(t, "node/bin/node"), script, handshake}) + `}}`)
		r := w.Stream("-p", "/mcp__new__greet Ana", "--allow", "mcp(new:*)")
		harness.WantResults(t, r, "twice is 42", "the first note")
		harness.Contains(t, w.Server.Requests()[0].Last().Content, "Greet Ana")
		harness.Lacks(t, r.Stderr, "MCP server")
	}
}
