package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"crucible/agent/internal/call"
	"crucible/agent/internal/children"
	"crucible/agent/internal/event"
	"crucible/perm"
)

var errNotGranted = errors.New("the tool reached for something that its call did not grant")

// A grant implements call.Grant. Its methods for files are in read.go, and Get is in fetch.go.
type grant struct {
	job   job // a copy, since a tool that ignores a cancel may outlive Do
	roots perm.Roots

	mu         sync.Mutex // guards the fields below
	expired    bool
	used       bool
	report     call.Report
	unrecorded error
}

func newGrant(j *job) *grant { return &grant{job: *j, roots: j.guard.Policy.Gate().Roots} }

// allows fails unless the grant is still valid, and is for one of these operations.
func (g *grant) allows(ops ...call.Op) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.expired || g.used || !slices.Contains(ops, g.job.call.Op) {
		return errNotGranted
	}
	g.used = g.job.call.Op != call.Read // one verdict is good for one command or request
	return nil
}

// expire ends the grant, and returns what it has for the call's outcome.
func (g *grant) expire() (_ call.Report, unrecorded error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.expired = true
	return g.report, g.unrecorded
}

func (g *grant) Target() (path, name string) {
	return g.job.request.Target, g.roots.Show(g.job.request.Target)
}

func (g *grant) Start(ctx context.Context, wait call.Wait) (call.Report, error) {
	if err := g.allows(call.Bash); err != nil {
		return call.Report{}, err
	}
	j := g.job
	command := children.Command{Script: j.request.Target, Confine: j.confine}
	if j.onTerminal {
		command.Terminal = j.caller.Front.Terminal
	} else if j.caller.name == "" {
		command.Progress = func(text string) { j.guard.Out.Show(event.Event{Kind: event.ToolOutput, ID: j.started.ID, Text: text}) }
	}
	return g.keepReport(j.guard.Children.Run(ctx, command, wait))
}

func (g *grant) Await(ctx context.Context, wait call.Wait) (call.Report, error) {
	if err := g.allows(call.Task); err != nil {
		return call.Report{}, err
	}
	return g.keepReport(g.job.guard.Children.Await(ctx, g.job.request.Target, wait))
}

func (g *grant) keepReport(report call.Report, err error) (call.Report, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.report = report
	return report, err
}

func (g *grant) Text(ctx context.Context) (result call.Result, err error) {
	if err := g.allows(call.MCP, call.Resources, call.Resource, call.Skill, call.Spawn, call.AskUser); err != nil {
		return result, err
	}
	c, caller, hub := g.job.call, g.job.caller, g.job.guard.Children.Servers()
	switch c.Op {
	case call.MCP:
		reply, err := hub.CallTool(ctx, g.job.remote, c.Args)
		return call.Result{Text: reply.Text, Images: reply.Images, Failed: reply.IsError}, err
	case call.Resources:
		result.Text, err = hub.ListResources(ctx, c.Target)
	case call.Resource:
		result.Text, err = hub.ReadResource(ctx, c.Target, string(c.Args))
	case call.Spawn:
		result = caller.Spawn(ctx, c.Tasks)
	case call.AskUser:
		defer caller.Journal.Pause()()
		result.Text, err = caller.Front.AskUser(ctx, c.Target)
	case call.Skill:
		err = fmt.Errorf("there is no skill %q", c.Target)
		for _, skill := range caller.Skills {
			if skill.Name == c.Target {
				result.Text, err = skill.Body()
			}
		}
	}
	return result, err
}
