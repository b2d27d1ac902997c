package children

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"strings"
	"sync"
	"time"

	"crucible/agent/internal/call"
	"crucible/agent/internal/event"
	"crucible/agent/proc"
	"crucible/perm"
	"crucible/store"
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

	told sync.Map // the ids of the tasks whose end the model knows of
}

// Run starts a command, and waits for it unless it is to run in the background.
func (c *Commands) Run(ctx context.Context, command Command, wait call.Wait) (call.Report, error) {
	if wait.Background {
		return c.startTask(command, wait.Limit)
	}
	p, err := c.Start(command)
	if err != nil {
		return call.Report{}, err
	}
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	over, shown := make(chan struct{}), ""
	go func() {
		defer close(over)
		p.Wait(waiting, cmp.Or(wait.Limit, math.MaxInt64), func() bool {
			if last, _ := p.Latest(); last != shown && command.Progress != nil {
				shown = last
				command.Progress(last)
			}
			return false
		})
	}()
	for {
		select {
		case <-over:
			return c.stop(ctx, p, wait.Limit), nil
		case <-c.Tasks.Foreground():
			if id, err := c.Tasks.Add(p); err == nil { // with no room for a task, the wait goes on
				stop()
				<-over
				return call.Report{State: call.Detached, TaskID: id}, nil
			}
		}
	}
}

// stop ends a command whose wait is over, if it still runs.
func (c *Commands) stop(ctx context.Context, p *proc.Process, limit time.Duration) call.Report {
	if !p.Running() {
		return c.report(p, call.Ended, "")
	} else if p.Kill(); ctx.Err() != nil {
		return c.report(p, call.Interrupted, "interrupted: the command was stopped")
	}
	return c.report(p, call.TimedOut, fmt.Sprintf("timed out after %gs and was stopped", limit.Seconds()))
}

func (c *Commands) startTask(command Command, limit time.Duration) (call.Report, error) {
	id, err := c.Tasks.Start(func() (*proc.Process, error) {
		p, err := c.Start(command)
		if err == nil && limit > 0 {
			go func() {
				p.Wait(context.Background(), limit, nil)
				p.Kill()
			}()
		}
		return p, err
	})
	return call.Report{State: call.Started, TaskID: id}, err
}

// Await waits for a background task, or ends it.
func (c *Commands) Await(ctx context.Context, id string, wait call.Wait) (call.Report, error) {
	p, err := c.Tasks.Find(id)
	until, badPattern := regexp.Compile(wait.Until)
	if err = cmp.Or(err, badPattern); err != nil {
		return call.Report{}, err
	}
	if wait.Kill && p.Running() {
		c.told.Store(id, true)
		p.Kill()
		return c.report(p, call.Killed, id+" was killed"), nil
	}
	status, matches := " is still running", p.Seek(until)
	if wait.Until == "" {
		p.Wait(ctx, wait.Limit, nil)
	} else if p.Wait(ctx, wait.Limit, matches); matches() {
		status = " has printed a match, and is still running"
	} else {
		status += ", and has printed no match"
	}
	if p.Running() {
		return c.report(p, call.Running, id+status), nil
	}
	c.told.Store(id, true)
	return c.report(p, call.Ended, ""), nil
}

// report describes a command. An empty status stands for that of its own end.
func (c *Commands) report(p *proc.Process, state call.State, status string) call.Report {
	report := call.Report{State: state, Script: p.Script, Output: p.Output(), File: p.File}
	report.Last, report.Lines = p.Latest()
	report.Status, report.OK = p.Exit()
	report.Status = cmp.Or(status, report.Status)
	c.Explain(p, &report)
	return report
}

// Run is Commands.Run that announces the end of a task, and can also use the user's terminal.
// There a command has no time limit, since the user can end it.
func (c *Children) Run(ctx context.Context, command Command, wait call.Wait) (report call.Report, err error) {
	if command.Terminal != nil && !c.stopped.Load() {
		shell := c.Shell()
		shell.Scratch = &c.scratch
		command.Terminal(func() {
			var p *proc.Process
			if p, err = shell.OnTerminal(ctx, command.Script); err == nil {
				report = c.report(p, call.Ended, "")
			}
		})
		return report, err
	}
	report, err = c.Commands.Run(ctx, command, wait)
	if p, notATask := c.Tasks.Find(report.TaskID); notATask == nil {
		go func() {
			if <-p.Done(); !c.stopped.Load() {
				c.out.Show(event.Event{Kind: event.TaskEnded, Text: ending(report.TaskID, p)})
			}
		}()
	}
	return report, err
}

// News tells the model of the tasks that have ended while it was not waiting for them, each once.
func (c *Commands) News() string {
	var lines []string
	for _, task := range c.Tasks.All() {
		if !task.Running() {
			if _, told := c.told.Swap(task.ID, true); !told {
				lines = append(lines, "The background task "+ending(task.ID, task.Process)+". await_task gives its output.")
			}
		}
	}
	return strings.Join(lines, "\n")
}

func ending(id string, p *proc.Process) string {
	status, _ := p.Exit()
	return fmt.Sprintf("%s (%s) has ended: %s", id, store.Abridge(p.Script, 60), status)
}
