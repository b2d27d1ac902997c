package tools

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"time"

	"crucible/agent/internal/call"
)

const (
	defaultTimeout = 300 * time.Second
	maxTimeout     = time.Hour
)

// Bash returns the tool that runs a shell command.
func Bash() Tool {
	type args struct {
		Command    string  `json:"command" also:"cmd script"`
		TimeoutSec float64 `json:"timeout_sec" also:"timeout timeout_seconds timeout_secs"`
		Background bool    `json:"background" also:"run_in_background is_background"`
		Outside    bool    `json:"outside"`
		Reason     string  `json:"reason"`
	}
	return define("bash", call.Bash,
		"Run a shell command. Each call starts afresh in the project root, with no terminal and no input. "+
			"For servers and long jobs set background, then use await_task.",
		`{"type":"object","properties":{"command":{"type":"string"},`+
			`"timeout_sec":{"type":"integer","description":"default 300, at most 3600"},"background":{"type":"boolean"},`+
			`"outside":{"type":"boolean","description":"ask to run unconfined; give a reason"},"reason":{"type":"string"}},"required":["command"]}`,
		func(a args) (call.Call, error) {
			wait := call.Wait{Limit: timeout(a.TimeoutSec), Background: a.Background}
			if a.Background && a.TimeoutSec <= 0 {
				wait.Limit = 0
			}
			c := Command(a.Command, wait)
			if a.Outside {
				c.Outside = cmp.Or(strings.TrimSpace(a.Reason), "it gave no reason")
			}
			return c, cmp.Or(checkMask("", a.Command),
				refuseIf(strings.ContainsRune(a.Command, 0), "bad arguments: a command cannot hold a NUL character", ""))
		})
}

// Command returns the call that runs a script.
func Command(script string, wait call.Wait) call.Call {
	return call.Call{Tool: "bash", Op: call.Bash, Target: script, Run: func(ctx context.Context, grant call.Grant) (call.Result, error) {
		report, err := grant.Start(ctx, wait)
		return resultOf(report), err
	}}
}

// resultOf words what became of a command or a task.
// The user is shown the last lines, beside the status that the report has.
func resultOf(report call.Report) call.Result {
	switch report.State {
	case call.Started, call.Detached:
		how := map[call.State]string{call.Started: "Started in the background", call.Detached: "The user moved the command to the background"}
		text := how[report.State] + " with task_id " + report.TaskID + ". Use await_task for its output."
		return call.Result{Text: text, Shown: "Runs in the background as task " + report.TaskID + "."}
	case call.TimedOut:
		report.Status += "; raise timeout_sec or use background"
	}
	failed := report.State == call.TimedOut || report.State == call.Interrupted || report.State == call.Ended && !report.OK
	output := cmp.Or(strings.TrimRight(report.Output, "\n"), "(no output)")
	return call.Result{Text: strings.TrimSuffix(output+"\n["+report.Status+"]\n"+report.Note, "\n"), Shown: report.Last, Failed: failed}
}

func timeout(seconds float64) time.Duration {
	if seconds <= 0 {
		return defaultTimeout
	}
	return time.Duration(min(seconds, maxTimeout.Seconds()) * float64(time.Second))
}

// AwaitTask is the name of the one tool that it makes sense to call again and again.
const AwaitTask = "await_task"

// Await returns await_task.
func Await() Tool {
	type args struct {
		TaskID     string   `json:"task_id" also:"id task"`
		TimeoutSec *float64 `json:"timeout_sec" also:"timeout timeout_seconds timeout_secs"`
		Until      string   `json:"until" also:"pattern"`
		Kill       bool     `json:"kill"`
	}
	return define(AwaitTask, call.Task,
		"Wait for a background task and return its new output. The wait ends at timeout_sec (default 300; 0 only looks) "+
			"or at a line that matches the regex until. kill ends the task.",
		`{"type":"object","properties":{"task_id":{"type":"string"},"timeout_sec":{"type":"integer"},`+
			`"until":{"type":"string"},"kill":{"type":"boolean"}},"required":["task_id"]}`,
		func(a args) (call.Call, error) {
			wait := call.Wait{Limit: defaultTimeout, Kill: a.Kill, Until: regexp.QuoteMeta(a.Until)}
			if _, err := regexp.Compile(a.Until); err == nil && a.Until != "" { // "ready (port 80)" may be meant either way
				wait.Until += "|" + a.Until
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
