// Package children starts, confines and ends the processes of one run: the model's commands and
// background tasks, and the MCP servers. It also owns their temporary folders.
//
// It is told what to run and under which confinement, and decides no permission. Once Stop has
// been called it starts no command and no server, so none outlives Close.
package children

import (
	"errors"
	"sync"

	"crucible/agent/internal/config"
	"crucible/agent/internal/event"
	"crucible/agent/internal/gitwatch"
	"crucible/agent/internal/policy"
	"crucible/agent/proc"
	"crucible/mcp"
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

	mu      sync.Mutex // guards the fields below
	stopped bool
	hub     *mcp.Hub
	tempDir string // the sandbox's private TMPDIR; empty without --sandbox
}

// New starts nothing.
func New(settings *config.Config, rules *policy.Policy, out *event.Sink) *Children {
	c := &Children{config: settings, policy: rules, out: out}
	c.Commands = Commands{Tasks: new(proc.Tasks), Start: c.start, Explain: c.explain}
	c.confined.runs, c.confined.watches = map[*proc.Process]confinedRun{}, map[string]*gitwatch.Watch{}
	rules.Own = c.Own
	return c
}

func (c *Children) isStopped() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stopped
}

// Stop ends the tasks and the servers, and returns within about a second. It may be called again.
func (c *Children) Stop() {
	c.mu.Lock()
	c.stopped = true
	hub := c.hub
	c.mu.Unlock()
	var group sync.WaitGroup
	group.Go(c.Tasks.KillAll)
	if hub != nil {
		hub.Close()
	}
	group.Wait()
}

// Close ends what confined commands left running, and removes the temporary folders. Call it after Stop, when the hooks have ended too.
func (c *Children) Close() {
	c.endConfined()
	c.scratch.Remove()
	removeTree(c.sandboxTemp())
}
