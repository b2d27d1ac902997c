package children

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"crucible/agent/internal/config"
	"crucible/agent/proc"
	"crucible/mcp"
	"crucible/store"
)

// StartServers connects to the MCP servers in the background.
func (c *Children) StartServers(transport http.RoundTripper) {
	if c.config.Options.Inspect {
		return
	}
	servers := c.configuredServers()
	options := mcp.Options{Dir: c.config.Project.Root, Version: c.config.Options.Version, Transport: transport, Warn: c.out.Notice}
	if len(servers) == 0 || c.isStopped() {
		return
	}
	hub := mcp.Start(servers, options)
	c.mu.Lock()
	c.hub = hub
	c.mu.Unlock()
	if c.isStopped() { // Stop came meanwhile, and may have missed this hub
		hub.Close()
	}
}

// Servers returns nil if there are none.
func (c *Children) Servers() *mcp.Hub {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.hub
}

// configuredServers lets the user's own servers win a clash of names over an editor's, and those
// over the project's.
func (c *Children) configuredServers() map[string]mcp.Server {
	servers := map[string]mcp.Server{}
	maps.Copy(servers, c.config.Options.Servers)
	for name, server := range c.config.Get().MCPServers {
		if !server.Disabled {
			servers[name] = c.expandServer(name, server, c.config.Options.Environ)
		}
	}
	for name, written := range c.policy.Trusted().MCPServers {
		if written.Disabled {
			continue
		}
		if _, taken := servers[name]; taken {
			c.out.Noticef("the project's MCP server %q is ignored: you have one of that name", name)
			continue
		}
		server := c.expandServer(name, written, proc.Environ()) // a project never gets the key
		if server.URL != "" && c.policy.Gate().Ceiling.Offline {
			c.out.Noticef("the project's MCP server %q is left out: the sandbox has no network without --sandbox-net", name)
			continue
		}
		servers[name] = c.inSandbox(server)
	}
	return servers
}

func (c *Children) inSandbox(server mcp.Server) mcp.Server {
	if c.policy.Gate().Ceiling.Sandbox != "" && server.Command != "" {
		// The server's variables are set inside the sandbox: LD_PRELOAD must not reach what builds it.
		argv := append([]string{"env"}, c.Shell().Env...)
		for _, name := range slices.Sorted(maps.Keys(server.Env)) {
			argv = append(argv, name+"="+server.Env[name])
		}
		argv = c.policy.Wrap(append(append(argv, server.Command), server.Args...))
		server.Command, server.Args, server.Env = argv[0], argv[1:], nil
	}
	return server
}

// expandServer names each variable that is unset and has no default, since the server's own
// complaint about an empty token would not.
func (c *Children) expandServer(name string, server store.Server, environ []string) mcp.Server {
	written := fmt.Sprint(server)
	getenv := func(variable string) string {
		value := config.Lookup(environ, variable)
		if value == "" && strings.Contains(written, "${"+variable+"}") {
			c.out.Noticef("MCP server %q: ${%s} has no value here, and is left empty", name, variable)
		}
		return value
	}
	expanded := mcp.Server{
		Type: server.Type, Command: config.Expand(server.Command, getenv), Env: config.ExpandAll(server.Env, getenv),
		URL: config.Expand(server.URL, getenv), Headers: config.ExpandAll(server.Headers, getenv),
	}
	for _, arg := range server.Args {
		expanded.Args = append(expanded.Args, config.Expand(arg, getenv))
	}
	return expanded
}
