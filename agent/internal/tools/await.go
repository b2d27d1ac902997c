package tools

import (
	"context"

	"crucible/agent/internal/call"
)

// AwaitTask is the name of the one tool that it makes sense to call again and again.
const AwaitTask = "await_task"

// Await returns await_task.
func Await() Tool {
	type args struct {
		TaskID     string  `json:"task_id"`
		TimeoutSec *number `json:"timeout_sec"`
		Kill       bool    `json:"kill"`
	}
	return define(AwaitTask, call.Task,
		"Wait for a background task and return its new output. After timeout_sec (default 300; 0 only looks) it goes on running. kill ends it.",
		`{"type":"object","properties":{"task_id":{"type":"string"},"timeout_sec":{"type":"integer"},`+
			`"kill":{"type":"boolean"}},"required":["task_id"]}`,
		func(a args) (call.Call, error) {
			if a.TaskID == "" {
				return call.Call{}, missing("task_id")
			}
			wait := call.Wait{Limit: defaultTimeout, Kill: a.Kill}
			if a.TimeoutSec != nil {
				wait.Limit = timeout(max(*a.TimeoutSec, 0.01))
			}
			return call.Call{Target: a.TaskID, Run: func(ctx context.Context, grant call.Grant) (call.Result, error) {
				report, err := grant.Await(ctx, wait)
				report.TaskID = a.TaskID
				return resultOf(report, wait), err
			}}, nil
		})
}
