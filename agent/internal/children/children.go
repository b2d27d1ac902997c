// Package children starts, confines and ends the processes of one run: the model's commands and
// background tasks, and the MCP servers. It also owns their temporary folders.
//
// It is told what to run and under which confinement, and decides no permission. Once Stop has
// been called it starts no command and no server, so none outlives Close.
package children

import (
	"errors"
	"io/fs"
	"os"
	"sync"

	"crucible/agent/internal/config"
	"crucible/agent/internal/event"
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
}

// New starts nothing.
func New(settings *config.Config, rules *policy.Policy, out *event.Sink) *Children {
	c := &Children{config: settings, policy: rules, out: out}
	c.Commands = Commands{Tasks: new(proc.Tasks), Start: c.start, Explain: c.explain}
	c.confined.runs = map[*proc.Process]confinedRun{}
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

// Close ends what confined commands left running, and removes the temporary folders. Call it
// after Stop, when the hooks have ended too.
func (c *Children) Close() {
	c.confined.Lock()
	temp := c.confined.space.Temp
	c.confined.Unlock()
	if temp != "" {
		supervisor, _ := c.policy.Supervisor()
		supervisor.Close()
		c.reviewAtExit()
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
