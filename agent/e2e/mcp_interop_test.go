//go:build interop

package e2e

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"testing"
)

// nodePeer returns the command line of an npm peer.
func nodePeer(t *testing.T, name string, args ...string) []string {
	return append([]string{peer(t, "node/bin/node"), peer(t, "node/peers/node_modules/.bin/"+name)}, args...)
}

func mcpCommand(argv []string) string {
	return fmt.Sprintf(`{"command": %q, "args": %s}`, argv[0], mcpJSON(argv[1:]))
}

// mcpEverythingOverHTTP refuses to run outside a loopback-only network, because this server listens
// on every interface. It can also reveal its environment, so it gets none.
func mcpEverythingOverHTTP(t *testing.T, mode, path string) string {
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if ip, ok := address.(*net.IPNet); !ok || !ip.IP.IsLoopback() {
			t.Fatal("this test must run inside .ci/isolate, as make interop does")
		}
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	argv := nodePeer(t, "mcp-server-everything", mode)
	server := exec.Command(argv[0], argv[1:]...)
	server.Env = []string{fmt.Sprint("PORT=", free.Addr().(*net.TCPAddr).Port)}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Process.Kill(); server.Wait() })
	eventually(t, "the server to listen", func() bool {
		conn, err := net.Dial("tcp", free.Addr().String())
		return err == nil && conn.Close() == nil
	})
	return fmt.Sprintf(`{"url": "http://%s%s"}`, free.Addr(), path)
}

func TestInteropMCPEverything(t *testing.T) {
	for transport, path := range map[string]string{"stdio": "", "streamableHttp": "/mcp", "sse": "/sse"} {
		t.Run(transport, func(t *testing.T) {
			entry := mcpCommand(nodePeer(t, "mcp-server-everything", "stdio"))
			if path != "" {
				entry = mcpEverythingOverHTTP(t, transport, path)
			}
			w := newWorld(t, mcpCalls(
				`mcp__all__get-sum {"a":2,"b":3}`,
				`mcp__all__get-sum {"a":"two"}`,
				`mcp__all__get-tiny-image`,
				`mcp__all__get-structured-content {"location":"Chicago"}`,
				`mcp__all__get-resource-links {"count":1}`,
				`mcp__all__get-resource-reference`,
				`mcp__all__trigger-long-running-operation {"duration":0.2,"steps":2}`,
				`list_mcp_resources`,
				`read_mcp_resource {"server":"all","uri":"demo://resource/dynamic/text/1"}`,
				`read_mcp_resource {"server":"all","uri":"demo://resource/dynamic/blob/2"}`,
				`read_mcp_resource {"server":"all","uri":"demo://absent"}`,
			))
			w.config(`{"mcpServers": {"all": ` + entry + `}}`)
			r := w.stream("-p", "/mcp__all__args-prompt Oslo", "--allow", "mcp(all:*)")
			mcpResults(t, r, "The sum of 2 and 3 is 5.", "!", "[image, image/png", `"humidity":82`, "[link to the resource", "[resource demo://", "completed",
				"demo://resource/static/document/architecture.md", "Resource 1: This is a plaintext resource", "Resource 2", "!not found")
			contains(t, w.Server.Requests()[0].Last().Content, "What's weather in Oslo?")
			lacks(t, r.Stderr, "MCP server")
		})
	}
}

func TestInteropMCPFilesystem(t *testing.T) {
	dir := t.TempDir()
	w := newWorld(t, mcpCalls(
		fmt.Sprintf(`mcp__fs__read_text_file {"path":%q}`, dir+"/in.txt"),
		fmt.Sprintf(`mcp__fs__write_file {"path":%q,"content":"olá"}`, dir+"/out.txt"),
	))
	w.write(dir+"/in.txt", "from outside the project")
	w.config(`{"mcpServers": {"fs": ` + mcpCommand(nodePeer(t, "mcp-server-filesystem", dir)) + `}}`)
	mcpResults(t, w.stream("-p", "go", "--allow", "mcp(fs:*)", "--permission-mode", "plan"), "from outside the project", "!")
	if w.exists(dir + "/out.txt") {
		t.Fatal("plan mode let a server write")
	}
	r := w.stream("-p", "go", "--allow", "mcp(fs:*)")
	mcpResults(t, r, "from outside the project", "out.txt")
	contains(t, w.read(dir+"/out.txt"), "olá")
	lacks(t, r.Stderr, "MCP server")
}

func TestInteropMCPStatelessStdio(t *testing.T) {
	script, _ := filepath.Abs("testdata/mcp/stateless.mjs")
	for _, handshake := range []string{"reject", "serve"} {
		w := newWorld(t, mcpCalls(`mcp__new__double {"n":21}`, `read_mcp_resource {"server":"new","uri":"note://one"}`))
		w.Env = append(w.Env, "PEERS="+peer(t, "node/peers"))
		w.config(`{"mcpServers": {"new": ` + mcpCommand([]string{peer(t, "node/bin/node"), script, handshake}) + `}}`)
		r := w.stream("-p", "/mcp__new__greet Ana", "--allow", "mcp(new:*)")
		mcpResults(t, r, "twice is 42", "the first note")
		contains(t, w.Server.Requests()[0].Last().Content, "Greet Ana")
		lacks(t, r.Stderr, "MCP server")
	}
}
