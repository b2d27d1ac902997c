package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"crucible/agent/internal/call"
	"crucible/agent/internal/event"
	"crucible/agent/internal/hooks"
	"crucible/perm"
)

// cancelGrace is how long a cancelled tool has to stop before the turn ends without it.
const cancelGrace = 1600 * time.Millisecond

var errVetoed = errors.New("the command was vetoed and not run")

// perform runs an allowed call between its hooks, and records the outcome. A failure becomes the
// result; the only error that it returns is errOutdated.
func (j *job) perform(ctx context.Context) (err error) {
	began := time.Now()
	switch j.request.Kind {
	case perm.Read:
		err = j.read(ctx)
	case perm.Write:
		err = j.write(ctx)
	default:
		err = j.execute(ctx)
	}
	j.outcome.Duration = time.Since(began)
	if j.outcome.Err = err; err != nil {
		j.outcome.Result = call.Result{Text: cmp.Or(event.Interrupted(ctx), err).Error(), Failed: true}
	}
	outcome := "ok"
	switch {
	case j.outcome.Failed && ctx.Err() != nil:
		outcome = "interrupted"
	case errors.Is(err, errVetoed):
		outcome = "vetoed"
	case j.outcome.Failed:
		outcome = "error"
	}
	outdated := errors.Is(err, errOutdated)
	if outcome != "vetoed" && !outdated && ctx.Err() == nil && j.outcome.Stop == nil {
		j.runLaterHooks(ctx)
	}
	if j.afterCommand != nil && !j.outcome.Report.GoesOn() {
		j.afterCommand()
	}
	if j.stopIfUnrecorded(j.caller.Journal.AddOutcome(j.started.ID, outcome, j.outcome.Partial)) == nil && outdated {
		return errOutdated
	}
	return nil
}

func (j *job) read(ctx context.Context) error {
	j.guard.files.RLock()
	defer j.guard.files.RUnlock()
	j.guard.Hooks.AwaitWrites(ctx, j.request.Target)
	return j.runTool(ctx)
}

// execute runs what is not a file tool, and so may do anything that was allowed.
func (j *job) execute(ctx context.Context) (err error) {
	if j.request.Kind == perm.Free && j.call.Op != call.Task {
		return j.runTool(ctx)
	}
	j.guard.Hooks.AwaitWrites(ctx, "/")
	// A command can change files unless it runs under look, and so can a task while it is awaited.
	if j.call.Op == call.Bash && j.confine != perm.Look || j.call.Op == call.Task && j.guard.Policy.Gate().Mode != perm.Look {
		if j.afterCommand, err = j.caller.Journal.BeforeCommand(ctx); err != nil {
			return fmt.Errorf("nothing was run, as the files could not be saved for rewind: %w", j.stopIfUnrecorded(err))
		}
	}
	if err := j.stopIfUnrecorded(j.caller.Journal.Sync()); err != nil {
		return err
	}
	if j.request.Kind == perm.Bash {
		if err := j.guard.Hooks.Run(ctx, j.caller.SessionID, hooks.PreBash, "CRUCIBLE_COMMAND="+j.request.Target); err != nil {
			return fmt.Errorf("%w: %w", errVetoed, err)
		}
	}
	return j.runTool(ctx)
}

// runTool hands the tool its grant, and takes that back when the tool returns or is given up on.
func (j *job) runTool(ctx context.Context) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	grant := &grant{job: *j, roots: j.guard.Policy.Gate().Roots}
	j.outcome.Ran = true
	j.outcome.Result, err = contain(ctx, cancelGrace, func() (call.Result, error) { return j.call.Run(ctx, grant) })
	grant.spent.Store(true)
	left := cmp.Or(grant.outcome.Load(), &Outcome{})
	j.outcome.Report = left.Report
	return cmp.Or(j.stopIfUnrecorded(left.Stop), err)
}

// contain runs a tool's code. It turns a panic into an error, and after a cancel waits only for grace.
func contain[T any](ctx context.Context, grace time.Duration, run func() (T, error)) (nothing T, _ error) {
	if err := event.Interrupted(ctx); err != nil {
		return nothing, err
	}
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("the tool crashed: %v", cause)
			}
			done <- err
		}()
		value, err = run()
	}()
	givenUp := make(chan struct{})
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, func() { close(givenUp) }) })()
	select {
	case err := <-done:
		return value, err
	case <-givenUp:
		return nothing, event.Interrupted(ctx)
	}
}

// runLaterHooks runs the PostToolUse hooks, and adds their failure to the result.
func (j *job) runLaterHooks(ctx context.Context) {
	if !j.guard.Hooks.Has(hooks.PostToolUse) {
		return
	}
	env := []string{"CRUCIBLE_TOOL=" + j.call.Tool}
	if j.request.Kind == perm.Read || j.request.Kind == perm.Write {
		env = append(env, "CRUCIBLE_FILE="+j.request.Target)
		j.guard.Hooks.AwaitWrites(ctx, j.request.Target)
	}
	if err := j.guard.Hooks.Run(ctx, j.caller.SessionID, hooks.PostToolUse, env...); err != nil {
		j.outcome.Text, j.outcome.Shown = j.outcome.Text+"\n"+err.Error(), ""
	}
	if j.outcome.Change != nil { // what a hook did to the file counts as part of the write
		j.stopIfUnrecorded(j.caller.Journal.Written(j.request.Target))
	}
}
