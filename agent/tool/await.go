package tool

import (
	"context"
	"time"

	"crucible/perm"
)

// AwaitTask is the name of the one tool that it makes sense to call again and again.
const AwaitTask = "await_task"

func (c Commands) await() Tool {
	type args struct {
		TaskID     string  `json:"task_id"`
		TimeoutSec *number `json:"timeout_sec"`
		Kill       bool    `json:"kill"`
	}
	return define(AwaitTask, perm.Free,
		"Wait for a background task and return its new output. After timeout_sec (default 300; 0 only looks) it goes on running. kill ends it.",
		`{"type":"object","properties":{"task_id":{"type":"string"},"timeout_sec":{"type":"integer"},`+
			`"kill":{"type":"boolean"}},"required":["task_id"]}`,
		func(a args) (Action, error) {
			if a.TaskID == "" {
				return Action{}, missing("task_id")
			}
			limit := defaultTimeout
			if a.TimeoutSec != nil {
				limit = timeout(max(*a.TimeoutSec, 0.01))
			}
			run := func(ctx context.Context) (Result, error) {
				p, err := c.Tasks.Find(a.TaskID)
				if err != nil {
					return Result{}, err
				}
				if a.Kill && p.Running() {
					p.Kill()
					return Result{Text: withStatus(p.Output(), a.TaskID+" was killed")}, nil
				}
				select {
				case <-p.Done():
				case <-ctx.Done():
				case <-time.After(limit):
				}
				if p.Running() {
					return Result{Text: withStatus(p.Output(), a.TaskID+" is still running")}, nil
				}
				return c.finished(p), nil
			}
			return Action{Request: perm.Request{Tool: AwaitTask, Kind: perm.Free, Target: a.TaskID}, Run: run}, nil
		})
}
