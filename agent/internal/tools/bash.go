package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
		Command    string `json:"command"`
		TimeoutSec number `json:"timeout_sec"`
		Background bool   `json:"background"`
		Outside    bool   `json:"outside"`
		Reason     string `json:"reason"`
	}
	return define("bash", call.Bash,
		"Run a shell command. Each call starts afresh in the project root, with no terminal and no input. "+
			"Returns the output and exit status. For servers and long jobs set background, then use await_task.",
		`{"type":"object","properties":{"command":{"type":"string"},`+
			`"timeout_sec":{"type":"integer","description":"default 300, at most 3600"},"background":{"type":"boolean"},`+
			`"outside":{"type":"boolean","description":"ask to run unconfined; give a reason"},"reason":{"type":"string"}},"required":["command"]}`,
		func(a args) (call.Call, error) {
			if strings.TrimSpace(a.Command) == "" {
				return call.Call{}, missing("command")
			}
			if strings.ContainsRune(a.Command, 0) {
				return call.Call{}, errors.New("bad arguments: a command cannot hold a NUL character")
			}
			wait := call.Wait{Limit: timeout(a.TimeoutSec), Background: a.Background}
			if a.Background && a.TimeoutSec <= 0 {
				wait.Limit = 0
			}
			c := Command(a.Command, wait)
			if a.Outside {
				c.Outside = cmp.Or(strings.TrimSpace(a.Reason), "it gave no reason")
			}
			return c, nil
		})
}

// Command returns the call that runs a script.
func Command(script string, wait call.Wait) call.Call {
	return call.Call{Tool: "bash", Op: call.Bash, Target: script, Run: func(ctx context.Context, grant call.Grant) (call.Result, error) {
		report, err := grant.Start(ctx, wait)
		return resultOf(report, wait), err
	}}
}

// resultOf words what became of a command or a task.
func resultOf(report call.Report, wait call.Wait) call.Result {
	status, failed := report.Status, !report.OK
	switch report.State {
	case call.Started:
		return call.Result{Text: "Started in the background with task_id " + report.TaskID + ". Use await_task for its output."}
	case call.Detached:
		return call.Result{Text: "The user moved the command to the background with task_id " + report.TaskID + ". Use await_task for its output."}
	case call.Interrupted:
		status, failed = "interrupted: the command was stopped", true
	case call.TimedOut:
		status, failed = fmt.Sprintf("timed out after %gs and was stopped; raise timeout_sec or use background", wait.Limit.Seconds()), true
	case call.Killed:
		status, failed = report.TaskID+" was killed", false
	case call.Running:
		status, failed = report.TaskID+" is still running", false
	}
	output := cmp.Or(strings.TrimRight(report.Output, "\n"), "(no output)")
	return call.Result{Text: strings.TrimSuffix(output+"\n["+status+"]\n"+report.Note, "\n"), Failed: failed}
}

func timeout(seconds number) time.Duration {
	if seconds <= 0 {
		return defaultTimeout
	}
	return time.Duration(min(float64(seconds), maxTimeout.Seconds()) * float64(time.Second))
}
