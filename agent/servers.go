package agent

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"crucible/mcp"
	"crucible/store"
)

// startServers connects to the MCP servers in the background. On a clash of names the user's own
// win over an editor's, and those over the project's.
func (a *Agent) startServers() {
	if a.options.Inspect {
		return
	}
	servers := map[string]mcp.Server{}
	maps.Copy(servers, a.options.Servers)
	for name, server := range a.settings().MCPServers {
		if !server.Disabled {
			servers[name] = a.expandServer(name, server, a.getenv)
		}
	}
	for name, written := range a.trusted().MCPServers {
		if written.Disabled {
			continue
		}
		if _, taken := servers[name]; taken {
			a.noticef("the project's MCP server %q is ignored: you have one of that name", name)
			continue
		}
		server := a.expandServer(name, written, os.Getenv) // by now this environment lacks the key
		if server.URL != "" && a.jail.on() && !a.options.SandboxNet {
			a.noticef("the project's MCP server %q is left out: the sandbox has no network without --sandbox-net", name)
			continue
		}
		servers[name] = a.confineServer(server)
	}
	if len(servers) == 0 {
		return
	}
	hub := mcp.Start(servers, mcp.Options{
		Dir: a.project.Root, Version: a.options.Version, Transport: a.connection().client.Transport(), Warn: a.notice,
	})
	a.mu.Lock()
	defer a.mu.Unlock()
	a.hub = hub
}

func (a *Agent) confineServer(server mcp.Server) mcp.Server {
	if a.jail.on() && server.Command != "" {
		// The server's variables are set inside the sandbox: LD_PRELOAD must not reach what builds it.
		argv := append([]string{"env"}, a.jail.env()...)
		for _, name := range slices.Sorted(maps.Keys(server.Env)) {
			argv = append(argv, name+"="+server.Env[name])
		}
		argv = a.confine(append(append(argv, server.Command), server.Args...))
		server.Command, server.Args, server.Env = argv[0], argv[1:], nil
	}
	return server
}

// servers is nil if there are none.
func (a *Agent) servers() *mcp.Hub {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.hub
}

// MCP describes each server.
func (a *Agent) MCP() []mcp.Status {
	if hub := a.servers(); hub != nil {
		return hub.Status()
	}
	return nil
}

// expandServer names each variable that is unset and has no default, since the server's own
// complaint about an empty token would not.
func (a *Agent) expandServer(name string, server store.Server, lookup func(string) string) mcp.Server {
	written := fmt.Sprint(server)
	getenv := func(variable string) string {
		if lookup(variable) == "" && strings.Contains(written, "${"+variable+"}") {
			a.noticef("MCP server %q: ${%s} has no value here, and is left empty", name, variable)
		}
		return lookup(variable)
	}
	expanded := mcp.Server{
		Type: server.Type, Command: expand(server.Command, getenv), Env: expandAll(server.Env, getenv),
		URL: expand(server.URL, getenv), Headers: expandAll(server.Headers, getenv),
	}
	for _, arg := range server.Args {
		expanded.Args = append(expanded.Args, expand(arg, getenv))
	}
	return expanded
}

func expandAll(values map[string]string, getenv func(string) string) map[string]string {
	expanded := make(map[string]string, len(values))
	for name, value := range values {
		expanded[name] = expand(value, getenv)
	}
	return expanded
}

// expand replaces ${NAME} and ${NAME:-default}. A bare $ stays, as it may be part of a password.
func expand(text string, getenv func(string) string) string {
	before, rest, opened := strings.Cut(text, "${")
	inside, after, closed := strings.Cut(rest, "}")
	if !opened || !closed {
		return text
	}
	name, fallback, _ := strings.Cut(inside, ":-")
	return before + cmp.Or(getenv(name), fallback) + expand(after, getenv)
}
