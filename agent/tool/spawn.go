package tool

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"crucible/perm"
)

// maxSubtasks keeps each task's share of the result worth reading.
const maxSubtasks = 32

// A Subtask is the work of one sub-agent.
type Subtask struct {
	Prompt string `json:"prompt"`
	Type   string `json:"type"` // explore, plan or general
}

// ReadOnly reports whether the sub-agent may only read.
func (s Subtask) ReadOnly() bool { return s.Type != "general" }

// Spawn returns the tool that hands tasks to sub-agents through run.
func Spawn(run func(context.Context, []Subtask) Result) Tool {
	type args struct {
		Tasks []json.RawMessage `json:"tasks"`
	}
	return define("spawn_subagents", perm.Spawn,
		"Run independent tasks in parallel sub-agents and get their reports. Each sees only its own prompt. "+
			"Types explore and plan only read; general (default) has your tools but cannot ask for approval.",
		`{"type":"object","properties":{"tasks":{"type":"array","items":{"type":"object","properties":{"prompt":{"type":"string"},`+
			`"type":{"type":"string","enum":["explore","plan","general"]}},"required":["prompt"]}}},"required":["tasks"]}`,
		func(a args) (Action, error) {
			if len(a.Tasks) == 0 || len(a.Tasks) > maxSubtasks {
				return Action{}, fmt.Errorf("bad arguments: \"tasks\" must list 1 to %d tasks", maxSubtasks)
			}
			request := perm.Request{Tool: "spawn_subagents", Kind: perm.Spawn, ReadOnly: true}
			var tasks []Subtask
			var lines []string
			for i, raw := range a.Tasks {
				task, err := decodeSubtask(raw)
				if err != nil {
					return Action{}, fmt.Errorf("bad arguments: task %d: %w", i+1, err)
				}
				request.ReadOnly = request.ReadOnly && task.ReadOnly()
				tasks = append(tasks, task)
				lines = append(lines, task.Type+": "+task.Prompt)
			}
			request.Target = strings.Join(lines, "\n")
			return Action{Request: request, Run: func(ctx context.Context) (Result, error) { return run(ctx, tasks), nil }}, nil
		})
}

func decodeSubtask(raw json.RawMessage) (Subtask, error) {
	var task Subtask
	if json.Unmarshal(raw, &task.Prompt) != nil {
		if err := decode(raw, &task); err != nil {
			return task, err
		}
	}
	task.Type = cmp.Or(task.Type, "general")
	switch {
	case strings.TrimSpace(task.Prompt) == "":
		return task, fmt.Errorf("%q is required", "prompt")
	case task.Type != "general" && task.Type != "explore" && task.Type != "plan":
		return task, fmt.Errorf("the type %q is none of explore, plan and general", task.Type)
	}
	return task, nil
}
