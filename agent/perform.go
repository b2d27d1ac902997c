package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"crucible/agent/tool"
	"crucible/perm"
)

// cancelGrace is how long a cancelled tool has to stop before the turn ends without it.
const cancelGrace = 1600 * time.Millisecond

// perform runs an allowed action between its hooks, and records the outcome.
func (w *worker) perform(ctx context.Context, event *Event, action tool.Action) (result tool.Result, err error) {
	outcome := "ok"
	defer func() { w.stored(w.session.AddOutcome(event.ID, outcome, result.Partial)) }()

	switch action.Request.Kind {
	case perm.Read:
		result, err = w.read(ctx, action)
	case perm.Write:
		result, event.Change, err = w.write(ctx, action)
	default:
		result, err = w.execute(ctx, action)
	}
	_, vetoed := errors.AsType[*veto](err)
	if err != nil {
		result = tool.Result{Text: cmp.Or(interruption(ctx), err).Error(), Failed: true}
	}
	switch {
	case result.Failed && ctx.Err() != nil:
		outcome = "interrupted"
	case vetoed:
		outcome = "vetoed"
	case result.Failed:
		outcome = "error"
	}
	if !vetoed && ctx.Err() == nil {
		result.Text += w.afterTool(ctx, *event)
	}
	return result, nil
}

func (w *worker) read(ctx context.Context, action tool.Action) (tool.Result, error) {
	w.writing.RLock()
	defer w.writing.RUnlock()
	w.awaitPostWrite(ctx, action.Request.Target)
	w.turn.note(perm.Read, action.Request.Target)
	return run(ctx, action)
}

// write has the verdict and the old bytes on disk before it touches the file.
func (w *worker) write(ctx context.Context, action tool.Action) (tool.Result, *tool.Change, error) {
	path := action.Request.Target
	w.writing.Lock()
	defer w.writing.Unlock()
	w.awaitPostWrite(ctx, path)
	change, err := preview(action)
	if err != nil {
		return tool.Result{}, nil, err
	}
	if err := w.session.Snapshot(path, change.Appends); err != nil {
		return tool.Result{}, nil, fmt.Errorf("nothing was written, as the old content could not be saved for rewind: %w", w.storedIfFull(err))
	}
	if err := w.stored(w.session.Sync()); err != nil {
		return tool.Result{}, nil, err
	}
	result, err := run(ctx, action)
	w.effects.Add(1)
	w.stored(w.session.Written(path))
	if err != nil || result.Failed {
		return result, nil, w.storedIfFull(err)
	}
	w.turn.note(perm.Write, w.Roots().Show(path))
	w.afterWrite(path)
	return result, change, nil
}

// storedIfFull ends the turn if err means that a disk is full, which no model can work around.
func (w *worker) storedIfFull(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		w.turn.stop(fail(CodeStorage, "the disk is full: %w. Make room, and use --continue to go on", err))
	}
	return err
}

// execute runs what is not a file tool, and so may do anything that was allowed.
func (w *worker) execute(ctx context.Context, action tool.Action) (tool.Result, error) {
	request := action.Request
	if request.Kind != perm.Free {
		if err := w.stored(w.session.Sync()); err != nil {
			return tool.Result{}, err
		}
		w.awaitPostWrite(ctx, "/")
	}
	if request.Kind == perm.Bash {
		if err := w.beforeCommand(ctx, request.Target); err != nil {
			return tool.Result{}, err
		}
	}
	if request.Kind == perm.Bash || request.Kind == perm.MCP || request.Tool == tool.AwaitTask {
		defer w.effects.Add(1)
	}
	w.turn.note(request.Kind, request.Target)
	return run(ctx, action)
}

// run turns a tool's panic into its result, and gives up on one that ignores a cancel.
func run(ctx context.Context, action tool.Action) (tool.Result, error) {
	if err := interruption(ctx); err != nil {
		return tool.Result{}, err
	}
	var result tool.Result
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("the tool crashed: %v", cause)
			}
			done <- err
		}()
		result, err = action.Run(ctx)
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return result, err
	case <-time.After(cancelGrace):
		return tool.Result{}, interruption(ctx)
	}
}

func preview(action tool.Action) (*tool.Change, error) {
	if action.Preview == nil {
		return nil, nil
	}
	change, err := action.Preview()
	return &change, err
}

func interruption(ctx context.Context) error {
	if err := Stopped(ctx); err != nil {
		return fmt.Errorf("interrupted: %w", err)
	}
	return nil
}
