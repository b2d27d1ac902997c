// Package agent runs a model in a loop, and puts every tool call that it makes through one guard.
//
// A front end makes an Agent, shows its events and answers its questions; it decides nothing.
// This package only wires the packages under internal together and forwards to them. The way of a
// call from the model to the disk starts in internal/loop and is decided in internal/guard.
package agent

import (
	"context"
	"time"

	"crucible/agent/internal/children"
	"crucible/agent/internal/config"
	"crucible/agent/internal/event"
	"crucible/agent/internal/guard"
	"crucible/agent/internal/hooks"
	"crucible/agent/internal/loop"
	"crucible/agent/internal/models"
	"crucible/agent/internal/policy"
	"crucible/agent/internal/prompt"
	"crucible/agent/internal/rescue"
	"crucible/agent/internal/session"
	"crucible/agent/proc"
)

// abortGrace is what hooks and the recap get to finish in once crucible has been told to stop.
// Killing one that ignores SIGTERM takes most of another second, and all must be over within two.
const abortGrace = 800 * time.Millisecond

// An Agent is one project with one conversation at a time. Its methods are safe for concurrent
// use, but those that change the conversation (Turn, Compact, Clear, Resume, Rewind) must not overlap.
type Agent struct {
	abandon  context.CancelFunc // ends what runs in the background
	config   *config.Config
	out      *event.Sink
	models   *models.Models
	policy   *policy.Policy
	children *children.Children
	hooks    *hooks.Hooks
	sessions *session.Sessions
	prompts  *prompt.Prompts
	loop     *loop.Loop
}

// New reads the configuration, the project's settings and its trust. It starts nothing.
func New(options Options, front Front) (_ *Agent, err error) {
	life, abandon := context.WithCancel(context.Background())
	a := &Agent{abandon: abandon}
	if a.config, err = config.New(options); err != nil {
		return nil, err
	}
	a.out = event.NewSink(front.Show, a.config.Mask)
	if err := loop.CheckToolNames(options); err != nil {
		return nil, err
	}
	if err := a.config.Load(a.out); err != nil {
		return nil, err
	}
	if a.models, err = models.New(life, a.config, a.out); err != nil {
		return nil, err
	}
	if a.policy, err = policy.Load(a.config, a.out); err != nil {
		return nil, err
	}
	a.children = children.New(a.config, a.policy, a.out)
	a.hooks = hooks.New(life, a.out)
	a.sessions = session.New(life, a.config, a.policy.Roots, a.hooks, a.out)
	a.prompts = &prompt.Prompts{Config: a.config, Policy: a.policy, Out: a.out}
	a.loop = &loop.Loop{
		Config: a.config, Models: a.models, Sessions: a.sessions, Prompts: a.prompts,
		Children: a.children, Hooks: a.hooks, Out: a.out, Front: front,
		Guard: &guard.Guard{
			Policy: a.policy, Children: a.children, Hooks: a.hooks, Out: a.out, Mask: a.config.Mask,
			Transport: a.models.Transport, UserAgent: a.config.UserAgent(), NoIgnore: options.Inspect, Keep: rescue.InTempDir,
		},
	}
	return a, nil
}

// Start opens a session, a new one if id is empty. MCP servers, hooks and the fetch of the
// catalogue start in the background. Call it once, after Trust.
func (a *Agent) Start(id string) error {
	if err := a.policy.Start(a.loop.Front.CanAsk()); err != nil {
		return err
	}
	if !a.config.Options.Inspect {
		a.hooks.Add(a.config.Get().Hooks, policy.FromUser, func() proc.Shell { return proc.Shell{Dir: a.config.Project.Root} })
		a.hooks.Add(a.policy.Trusted().Hooks, policy.FromProject, a.children.Shell)
	}
	if err := a.open(id); err != nil {
		return err
	}
	a.children.StartServers(a.models.Transport())
	a.models.Start()
	return nil
}

// Abort makes Close quick, as it must be after a signal. It returns at once.
func (a *Agent) Abort() {
	time.AfterFunc(abortGrace, a.abandon)
	go a.children.Stop()
}

// Close ends the tasks and the servers, waits for hooks and lets go of the session.
func (a *Agent) Close() {
	a.children.Stop()
	a.hooks.Wait()
	a.sessions.Close()
	a.Router().Close()
	a.abandon()
	a.children.Close()
}
