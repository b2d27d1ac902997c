// Package children starts, confines and ends the processes of one run: the model's commands and
// background tasks, and the MCP servers. It also owns their temporary folders.
//
// It is told what to run and under which confinement, and decides no permission. Once Stop has
// been called it starts no command and no server, so none outlives Close.
package children

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"crucible/agent/internal/config"
	"crucible/agent/internal/event"
	"crucible/agent/internal/policy"
	"crucible/agent/internal/rescue"
	"crucible/agent/proc"
	"crucible/mcp"
	"crucible/store"
)

var errStopped = errors.New("nothing was run, as crucible is stopping")

// Children is safe for concurrent use.
type Children struct {
	Commands

	config   *config.Config
	policy   *policy.Policy
	out      *event.Sink
	scratch  proc.Scratch
	confined confined
	stopped  atomic.Bool
	hub      atomic.Pointer[mcp.Hub]
}

// New starts nothing.
func New(settings *config.Config, rules *policy.Policy, out *event.Sink) *Children {
	c := &Children{config: settings, policy: rules, out: out}
	c.Commands = Commands{Tasks: new(proc.Tasks), Start: c.start, Explain: c.explain}
	rules.Own = c.Own
	return c
}

// Stop ends the tasks and the servers, and returns within about a second. It may be called again.
func (c *Children) Stop() {
	c.stopped.Store(true)
	var group sync.WaitGroup
	group.Go(c.Tasks.KillAll)
	if hub := c.Servers(); hub != nil {
		hub.Close()
	}
	group.Wait()
}

// Close ends what confined commands left running, undoes their last changes to the watched files, and
// removes the temporary folders. Call it after Stop, when the hooks have ended too.
func (c *Children) Close() {
	c.confined.Lock()
	temp := c.confined.space.Temp
	c.confined.Unlock()
	if temp != "" {
		supervisor, _ := c.policy.Supervisor()
		supervisor.Close()
	}
	if changes, _, difference := c.changes(); len(changes) > 0 {
		c.Review(context.Background(), event.Front{})
		// A person may have made the change while a task ran.
		if path, err := rescue.InTempDir("undone.diff", []byte(difference)); err == nil {
			c.out.Noticef("if that change was yours, it is in %s", path)
		}
	}
	c.scratch.Remove()
	removeTree(temp)
	removeTree(c.policy.Gate().Ceiling.TempDir)
}

// Shell runs what the model or the project wrote: in the sandbox, if that is on.
func (c *Children) Shell() proc.Shell {
	shell := proc.Shell{Dir: c.config.Project.Root, Wrap: c.policy.Wrap}
	if temp := c.policy.Gate().Ceiling.TempDir; temp != "" {
		shell.Env = []string{"TMPDIR=" + temp, "XDG_CACHE_HOME=" + temp + "/cache"}
	}
	return shell
}

// removeTree also removes the read-only folders that build tools leave in their caches.
func removeTree(dir string) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer root.Close()
	fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			root.Chmod(name, 0o700)
		}
		return nil
	})
	os.RemoveAll(dir)
}

// StartServers connects to the MCP servers in the background.
func (c *Children) StartServers(transport http.RoundTripper) {
	if c.config.Options.Inspect || c.stopped.Load() {
		return
	}
	options := mcp.Options{Dir: c.config.Project.Root, Version: c.config.Options.Version, Transport: transport, Warn: c.out.Notice}
	if servers := c.configuredServers(); len(servers) > 0 {
		c.hub.Store(mcp.Start(servers, options))
	}
	if c.stopped.Load() { // Stop came meanwhile, and may have missed this hub
		c.Stop()
	}
}

// Servers returns nil if there are none.
func (c *Children) Servers() *mcp.Hub { return c.hub.Load() }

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
	named := map[string]bool{} // by a nearer file of the repository
	for _, file := range c.policy.Trusted() {
		for name, written := range file.MCPServers {
			switch _, taken := servers[name]; {
			case written.Disabled || named[name]:
			case taken:
				c.out.Noticef("the project's MCP server %q is ignored: you have one of that name", name)
			case written.URL != "" && c.policy.Gate().Ceiling.Offline:
				c.out.Noticef("the project's MCP server %q is left out: the sandbox has no network without --sandbox-net", name)
			default:
				server := c.inSandbox(c.expandServer(name, written, proc.Environ())) // a project never gets the key
				server.Dir = file.Folder.Root
				servers[name] = server
			}
			named[name] = true
		}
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
