package guard

import (
	"fmt"
	"slices"
	"strings"

	"crucible/agent/internal/call"
	"crucible/mcp"
	"crucible/perm"
)

// An Action is a call together with the request that it will be judged by. Only Resolve makes one,
// so what runs is what was judged.
type Action struct {
	call    call.Call
	request perm.Request
	remote  mcp.Item

	byUser        bool // the user's own check, which needs no rule
	needsTerminal bool
}

// Request returns what the gate will be asked.
func (a Action) Request() perm.Request { return a.request }

// AsCheck marks a command as the user's own, from --check. It is confined as the model's are.
func (a Action) AsCheck() Action {
	a.byUser = true
	return a
}

// OnTerminal marks a command that is always asked about, and runs only on the user's terminal.
func (a Action) OnTerminal() Action {
	a.needsTerminal = true
	return a
}

// KindOf returns the kind of permission that an operation needs.
func KindOf(op call.Op) perm.Kind {
	switch op {
	case call.Read:
		return perm.Read
	case call.Write, call.Edit, call.Append:
		return perm.Write
	case call.Bash:
		return perm.Bash
	case call.Fetch:
		return perm.Fetch
	case call.MCP, call.Resource:
		return perm.MCP
	case call.Spawn:
		return perm.Spawn
	case call.Task, call.Resources, call.Skill, call.AskUser:
		return perm.Free
	}
	return ""
}

// Resolve works out what a call would touch, from its operation and its target. It has no effect.
func (g *Guard) Resolve(c call.Call) (a Action, err error) {
	a = Action{call: c, request: perm.Request{Tool: c.Tool, Kind: KindOf(c.Op), Target: c.Target}}
	switch c.Op {
	case call.Read, call.Write, call.Edit, call.Append:
		a.request, err = g.Policy.Gate().Roots.Request(c.Tool, a.request.Kind, c.Target)
		a.request.Edit = c.Op == call.Edit
	case call.Bash:
		a.request.Outside = c.Outside != ""
	case call.MCP:
		remotes := g.Children.Servers().Tools()
		i := slices.IndexFunc(remotes, func(remote mcp.Item) bool { return remote.Name == c.Tool })
		if i < 0 {
			return Action{}, fmt.Errorf("no MCP server offers %s any more", c.Tool)
		}
		a.remote = remotes[i]
		a.request.Target, a.request.ReadOnly = a.remote.Server+":"+a.remote.Remote, a.remote.ReadOnly
	case call.Resource:
		a.request.Target, a.request.ReadOnly = c.Target+":resources", true
	case call.Spawn:
		var lines []string
		a.request.ReadOnly = true
		for _, task := range c.Tasks {
			lines = append(lines, task.Type+": "+task.Prompt)
			a.request.ReadOnly = a.request.ReadOnly && task.ReadOnly()
		}
		a.request.Target = strings.Join(lines, "\n")
	}
	return a, err
}
