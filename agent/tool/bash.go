package tool

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"crucible/agent/proc"
	"crucible/perm"
)

const (
	defaultTimeout = 300 * time.Second
	maxTimeout     = time.Hour
)

// Commands gives the model a shell.
type Commands struct {
	Shell proc.Shell
	Tasks *proc.Tasks
	Hint  string // added to the result of a command that failed
}

// Tools returns bash and await_task.
func (c Commands) Tools() []Tool { return []Tool{c.bash(), c.await()} }

func (c Commands) bash() Tool {
	type args struct {
		Command    string `json:"command"`
		TimeoutSec number `json:"timeout_sec"`
		Background bool   `json:"background"`
	}
	return define("bash", perm.Bash,
		"Run a shell command. Each call starts afresh in the project root, with no terminal and no input. "+
			"Returns the output and exit status. For servers and long jobs set background, then use await_task.",
		`{"type":"object","properties":{"command":{"type":"string"},`+
			`"timeout_sec":{"type":"integer","description":"default 300, at most 3600"},`+
			`"background":{"type":"boolean"}},"required":["command"]}`,
		func(a args) (Action, error) {
			if strings.TrimSpace(a.Command) == "" {
				return Action{}, missing("command")
			}
			if strings.ContainsRune(a.Command, 0) {
				return Action{}, errors.New("bad arguments: a command cannot hold a NUL character")
			}
			run := func(ctx context.Context) (Result, error) {
				p, err := c.Shell.Start(a.Command)
				if err != nil {
					return Result{}, err
				}
				if !a.Background {
					return c.waitInForeground(ctx, p, timeout(a.TimeoutSec))
				}
				if a.TimeoutSec > 0 {
					time.AfterFunc(timeout(a.TimeoutSec), p.Kill)
				}
				return c.background(p, "Started in the background")
			}
			return Action{Request: perm.Request{Tool: "bash", Kind: perm.Bash, Target: a.Command}, Run: run}, nil
		})
}

func (c Commands) waitInForeground(ctx context.Context, p *proc.Process, limit time.Duration) (Result, error) {
	var why string
	select {
	case <-p.Done():
		return c.finished(p), nil
	case <-c.Tasks.Foreground():
		return c.background(p, "The user moved the command to the background")
	case <-ctx.Done():
		why = "interrupted: the command was stopped"
	case <-time.After(limit):
		why = fmt.Sprintf("timed out after %gs and was stopped; raise timeout_sec or use background", limit.Seconds())
	}
	p.Kill()
	return Result{Text: withStatus(p.Output(), why), Failed: true}, nil
}

func (c Commands) background(p *proc.Process, how string) (Result, error) {
	id, err := c.Tasks.Add(p)
	if err != nil {
		p.Kill()
		return Result{}, fmt.Errorf("the command was stopped: %w", err)
	}
	return Result{Text: fmt.Sprintf("%s with task_id %s. Use await_task for its output.", how, id)}, nil
}

func (c Commands) finished(p *proc.Process) Result {
	status, ok := p.Exit()
	text := withStatus(p.Output(), status)
	if !ok && c.Hint != "" {
		text += "\n" + c.Hint
	}
	return Result{Text: text, Failed: !ok}
}

func withStatus(output, status string) string {
	if output = strings.TrimRight(output, "\n"); output == "" {
		output = "(no output)"
	}
	return output + "\n[" + status + "]"
}

func timeout(seconds number) time.Duration {
	if seconds <= 0 {
		return defaultTimeout
	}
	return time.Duration(min(float64(seconds), maxTimeout.Seconds()) * float64(time.Second))
}
