package children

import (
	"context"
	"errors"

	"crucible/agent/internal/call"
	"crucible/agent/internal/event"
	"crucible/agent/proc"
)

// start runs one of the model's commands, confined as its verdict says.
func (c *Children) start(command Command) (*proc.Process, error) {
	if c.isStopped() {
		return nil, errStopped
	}
	if command.Confine != "" {
		return nil, errors.New("nothing was run, as the command cannot be confined")
	}
	shell := c.Shell()
	shell.Scratch = &c.scratch
	return shell.Start(command.Script)
}

// explain adds to the report on a command what its confinement had to do with it.
func (c *Children) explain(_ *proc.Process, report *call.Report) {
	c.policy.SetSpillDir(c.scratch.Dir())
	if report.State == call.Ended && !report.OK && c.sandboxTemp() != "" {
		report.Note = "[This ran in the sandbox. If it must write elsewhere or use the network, the user can pass --add-dir DIR or --sandbox-net.]"
	}
}

// Own runs a change that crucible makes to the project itself, so that no command is blamed for it.
func (c *Children) Own(change func()) { change() }

// Review deals with what confined commands have done to git's hooks and config and to .crucible/,
// and returns what the model should be told of that.
func (c *Children) Review(ctx context.Context, front event.Front) string { return "" }
