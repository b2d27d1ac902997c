package children

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"crucible/agent/internal/call"
	"crucible/agent/proc"
	"crucible/perm"
)

// A Command is a script that the guard has allowed.
type Command struct {
	Script  string
	Confine perm.Mode // "" runs it free, but for --sandbox
	// Terminal, if set, lends the user's terminal for the command to run on.
	Terminal func(run func())
	// Progress, if set, is given the last lines of the output while the command runs.
	Progress func(lastLines string)
}

// Commands waits for the model's commands, and keeps those that go on in the background.
type Commands struct {
	Tasks   *proc.Tasks
	Start   func(Command) (*proc.Process, error)
	Explain func(*proc.Process, *call.Report)
}

// Run starts a command, and waits for it unless it is to run in the background.
func (c *Commands) Run(ctx context.Context, command Command, wait call.Wait) (call.Report, error) {
	p, err := c.Start(command)
	if err != nil {
		return call.Report{}, err
	}
	if wait.Background {
		if wait.Limit > 0 {
			time.AfterFunc(wait.Limit, p.Kill)
		}
		return c.toBackground(p, call.Started)
	}
	state := call.Ended
	select {
	case <-p.Done():
	case <-c.Tasks.Foreground():
		return c.toBackground(p, call.Detached)
	case <-ctx.Done():
		state = call.Interrupted
	case <-time.After(cmp.Or(wait.Limit, math.MaxInt64)):
		state = call.TimedOut
	}
	p.Kill()
	return c.report(p, state), nil
}

func (c *Commands) toBackground(p *proc.Process, state call.State) (call.Report, error) {
	id, err := c.Tasks.Add(p)
	if err != nil {
		p.Kill()
		return call.Report{}, fmt.Errorf("the command was stopped: %w", err)
	}
	return call.Report{State: state, TaskID: id}, nil
}

// Await waits for a background task, or ends it.
func (c *Commands) Await(ctx context.Context, id string, wait call.Wait) (call.Report, error) {
	p, err := c.Tasks.Find(id)
	if err != nil {
		return call.Report{}, err
	}
	if wait.Kill && p.Running() {
		p.Kill()
		return c.report(p, call.Killed), nil
	}
	select {
	case <-p.Done():
	case <-ctx.Done():
	case <-time.After(wait.Limit):
	}
	if p.Running() {
		return c.report(p, call.Running), nil
	}
	return c.report(p, call.Ended), nil
}

func (c *Commands) report(p *proc.Process, state call.State) call.Report {
	report := call.Report{State: state, Script: p.Script, Output: p.Output(), Lines: p.Progress().Lines, File: p.File}
	report.Status, report.OK = p.Exit()
	c.Explain(p, &report)
	return report
}
