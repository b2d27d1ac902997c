package loop

import (
	"cmp"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"crucible/agent/internal/event"
	"crucible/agent/internal/tools"
	"crucible/llm"
	"crucible/perm"
)

// describe returns a call's ToolStarted event. The request is empty if the call could not be resolved.
func (l *Loop) describe(c llm.Call, request perm.Request) event.Event {
	var args struct{ Pattern, Path, Command, URL string }
	json.Unmarshal(c.Arguments, &args)
	e := event.Event{
		Kind: event.ToolStarted, Tool: c.Name, ToolKind: request.Kind, Input: c.Arguments,
		ID:     fmt.Sprintf("call_%x_%d", time.Now().UnixMilli(), l.calls.Add(1)), // models reuse their own ids
		Target: cmp.Or(request.Target, args.Command, args.URL, args.Path),
	}
	if request.Kind == perm.Read || request.Kind == perm.Write {
		e.Path, e.Target = request.Target, l.Guard.Policy.Gate().Roots.Show(request.Target)
		if args.Pattern != "" && args.Path == "" {
			e.Target = args.Pattern
		} else if args.Pattern != "" {
			e.Target = args.Pattern + " in " + e.Target
		}
	}
	return e
}

// Describer returns a function that gives the ToolStarted event of a stored call. It runs nothing.
func (l *Loop) Describer() func(llm.Call) event.Event {
	all := sync.OnceValue(func() []tools.Tool {
		known := l.knowledge()
		return l.allTools(known.files, known.briefing, true)
	})
	return func(c llm.Call) event.Event {
		action, _ := l.resolve(all(), nil, c)
		return l.describe(c, action.Request())
	}
}
