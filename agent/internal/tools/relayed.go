package tools

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"crucible/agent/internal/call"
)

// relay is the Run of the tools in this file, whose results the guard produces whole.
func relay(ctx context.Context, grant call.Grant) (call.Result, error) { return grant.Text(ctx) }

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
			tasks := make([]call.Subtask, len(a.Tasks))
			for i, raw := range a.Tasks {
				if err := decodeSubtask(raw, &tasks[i]); err != nil {
					return call.Call{}, fmt.Errorf("bad arguments: task %d: %w", i+1, err)
				}
			}
			return call.Call{Tasks: tasks, Run: relay},
				refuseIf(len(tasks) == 0 || len(tasks) > maxSubtasks, fmt.Sprintf(`bad arguments: "tasks" must list 1 to %d tasks`, maxSubtasks), "")
		})
}

// decodeSubtask takes an object, or a string as the prompt.
func decodeSubtask(raw json.RawMessage, task *call.Subtask) (err error) {
	if json.Unmarshal(raw, &task.Prompt) != nil {
		err = decode(raw, task, true)
	}
	if task.Type = cmp.Or(task.Type, "general"); !slices.Contains([]string{"explore", "plan", "general"}, task.Type) {
		return fmt.Errorf("the type %q is none of explore, plan and general", task.Type)
	}
	return cmp.Or(err, checkRequired(`{"required":["prompt"]}`, task))
}

// AskUser returns the tool that puts a question to the user.
func AskUser() Tool {
	type args struct {
		Question string `json:"question" also:"prompt message"`
	}
	return define("ask_user", call.AskUser, "Ask the user a question that you cannot settle yourself.",
		`{"type":"object","properties":{"question":{"type":"string"}},"required":["question"]}`,
		func(a args) (call.Call, error) { return call.Call{Target: a.Question, Run: relay}, nil })
}

// LoadSkill returns the tool that reads a skill with one of these names.
func LoadSkill(names []string) Tool {
	type args struct {
		Name string `json:"name" also:"skill skill_name"`
	}
	return define("load_skill", call.Skill, "Load the instructions of a skill listed in the system message.",
		`{"type":"object","properties":{"name":{"type":"string"}},"required":["name"]}`,
		func(a args) (call.Call, error) {
			return call.Call{Target: a.Name, Run: relay},
				refuseIf(!slices.Contains(names, a.Name), fmt.Sprintf("there is no skill %q; there are: %s", a.Name, strings.Join(names, ", ")), "")
		})
}

// Remote returns a tool of an MCP server.
func Remote(name, description string, schema json.RawMessage, readOnly bool) Tool {
	return Tool{name, description, schema, call.MCP, readOnly, func(args json.RawMessage) (call.Call, error) {
		return call.Call{Tool: name, Op: call.MCP, Args: args, Run: relay},
			refuseIf(!bytes.HasPrefix(bytes.TrimSpace(args), []byte("{")), "bad arguments: they must be a JSON object", "")
	}}
}

// ListResources returns list_mcp_resources.
func ListResources() Tool {
	type args struct {
		Server string `json:"server"`
	}
	return define("list_mcp_resources", call.Resources, "List the resources of one MCP server, or of all.",
		`{"type":"object","properties":{"server":{"type":"string"}}}`,
		func(a args) (call.Call, error) { return call.Call{Target: a.Server, Run: relay}, nil })
}

// ReadResource returns read_mcp_resource.
func ReadResource() Tool {
	type args struct {
		Server string `json:"server"`
		URI    string `json:"uri"`
	}
	tool := define("read_mcp_resource", call.Resource, "Read a resource of an MCP server.",
		`{"type":"object","properties":{"server":{"type":"string"},"uri":{"type":"string"}},"required":["server","uri"]}`,
		func(a args) (call.Call, error) {
			return call.Call{Target: a.Server, Args: []byte(a.URI), Run: relay}, nil
		})
	tool.ReadOnly = true
	return tool
}
