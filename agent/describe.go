package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"crucible/llm"
	"crucible/perm"
)

// describe returns a call's ToolStarted event. The request is empty if the call could not be prepared.
func (a *Agent) describe(call llm.Call, request perm.Request) Event {
	var args struct{ Pattern, Path, Command, URL string }
	json.Unmarshal(call.Arguments, &args)
	event := Event{
		Kind: ToolStarted, Tool: call.Name, ToolKind: request.Kind, Input: call.Arguments,
		ID:     fmt.Sprintf("call_%x_%d", time.Now().UnixMilli(), a.calls.Add(1)), // models reuse their own ids
		Target: cmp.Or(request.Target, args.Command, args.URL, args.Path),
	}
	if request.Kind == perm.Read || request.Kind == perm.Write {
		event.Path, event.Target = request.Target, a.Roots().Show(request.Target)
		if args.Pattern != "" && args.Path == "" {
			event.Target = args.Pattern
		} else if args.Pattern != "" {
			event.Target = args.Pattern + " in " + event.Target
		}
	}
	return event
}

// Describer returns a function that gives the ToolStarted event of a stored call. It runs nothing.
func (a *Agent) Describer() func(llm.Call) Event {
	w := sync.OnceValue(func() *worker { return a.mainWorker(nil, false) })
	return func(call llm.Call) Event {
		action, _ := w().prepare(call)
		return a.describe(call, action.Request)
	}
}
