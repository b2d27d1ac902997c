package tools

import (
	"context"
	"regexp"

	"crucible/agent/internal/call"
)

// AwaitTask is the name of the one tool that it makes sense to call again and again.
const AwaitTask = "await_task"

// Await returns await_task.
func Await() Tool {
	type args struct {
		TaskID     string  `json:"task_id" also:"id task"`
		TimeoutSec *number `json:"timeout_sec" also:"timeout timeout_seconds timeout_secs"`
		Until      string  `json:"until" also:"pattern"`
		Kill       flag    `json:"kill"`
	}
	return define(AwaitTask, call.Task,
		"Wait for a background task and return its new output. After timeout_sec (default 300; 0 only looks), or a line that matches the regular expression until, it goes on running. kill ends it.",
		`{"type":"object","properties":{"task_id":{"type":"string"},"timeout_sec":{"type":"integer"},`+
			`"until":{"type":"string"},"kill":{"type":"boolean"}},"required":["task_id"]}`,
		func(a args) (call.Call, error) {
			if a.TaskID == "" {
				return call.Call{}, missing("task_id")
			}
			wait := call.Wait{Limit: defaultTimeout, Kill: bool(a.Kill), Until: a.Until}
			if _, err := regexp.Compile(a.Until); err != nil { // such as "ready (", which is plainly meant as text
				wait.Until = regexp.QuoteMeta(a.Until)
			}
			if a.TimeoutSec != nil {
				wait.Limit = timeout(max(*a.TimeoutSec, 0.01))
			}
			return call.Call{Target: a.TaskID, Run: func(ctx context.Context, grant call.Grant) (call.Result, error) {
				report, err := grant.Await(ctx, wait)
				return resultOf(report), err
			}}, nil
		})
}
