package tools

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"crucible/agent/internal/call"
)

// maxSubtasks keeps each task's share of the result worth reading.
const maxSubtasks = 32

// Spawn returns the tool that hands tasks to sub-agents.
func Spawn() Tool {
	type args struct {
		Tasks []json.RawMessage `json:"tasks" also:"subtasks"`
	}
	return define("spawn_subagents", call.Spawn,
		"Run independent tasks in parallel sub-agents and get their reports. Each sees only its own prompt. "+
			"Types explore and plan only read; general (default) has your tools but cannot ask for approval.",
		`{"type":"object","properties":{"tasks":{"type":"array","items":{"type":"object","properties":{"prompt":{"type":"string"},`+
			`"type":{"type":"string","enum":["explore","plan","general"]}},"required":["prompt"]}}},"required":["tasks"]}`,
		func(a args) (call.Call, error) {
			if len(a.Tasks) == 0 || len(a.Tasks) > maxSubtasks {
				return call.Call{}, fmt.Errorf("bad arguments: \"tasks\" must list 1 to %d tasks", maxSubtasks)
			}
			c := call.Call{Run: passOn}
			for i, raw := range a.Tasks {
				task, err := decodeSubtask(raw)
				if err != nil {
					return call.Call{}, fmt.Errorf("bad arguments: task %d: %w", i+1, err)
				}
				c.Tasks = append(c.Tasks, task)
			}
			return c, nil
		})
}

func decodeSubtask(raw json.RawMessage) (call.Subtask, error) {
	var task call.Subtask
	if json.Unmarshal(raw, &task.Prompt) != nil {
		if _, err := decode(raw, &task, true); err != nil {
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
