package loop

import (
	"fmt"
	"slices"
	"strings"

	"crucible/agent/internal/call"
	"crucible/agent/internal/guard"
	"crucible/agent/internal/tools"
	"crucible/llm"
)

const (
	maxTools   = 128      // in one request; OpenAI refuses more
	maxSchemas = 16 << 10 // bytes of MCP tools, above which only their names are given
	maxNames   = 16 << 10 // bytes of those names
	maxLoaded  = 32       // of those tools, the latest that were found or called are offered whole
)

func sizeOf(t tools.Tool) int { return 64 + len(t.Name) + len(t.Description) + len(t.Schema) }

// chooseTools fixes the tools for the turn. If the MCP tools are too many to send, it returns the
// part of the system message that names them.
func (w *worker) chooseTools() (nameList string) {
	w.tools = w.loop.allTools(w.knowledge, w.caller.Front.AskUser != nil)
	gate, size := w.gate(), 0
	usable := func(t tools.Tool) bool { return gate.Offers(t.Name, guard.KindOf(t.Op), t.ReadOnly) }
	w.usable = slices.DeleteFunc(slices.Clone(w.tools), func(t tools.Tool) bool { return !usable(t) })
	var remote []tools.Tool
	for _, t := range w.usable {
		if t.Op == call.MCP {
			remote, size = append(remote, t), size+sizeOf(t)
		}
	}
	lookUp := tools.LookUp(remote)
	if w.byName = len(w.usable) > maxTools || size > maxSchemas && usable(lookUp); !w.byName {
		return ""
	}
	if w.tools = append(w.tools, lookUp); usable(lookUp) {
		w.usable = append(w.usable, lookUp)
	}
	nameList = "\n\nMCP servers have these tools. One joins your tools when you load it or call it:\n"
	for i, t := range remote {
		if len(nameList) > maxNames {
			return nameList + fmt.Sprintf("and %d more", len(remote)-i)
		}
		nameList += t.Name + "\n"
	}
	return nameList
}

// offerTools works out the tools of the next request.
func (w *worker) offerTools() {
	var loaded []string
	if w.byName {
		loaded = latestLoaded(w.history.All())
	}
	w.offered, w.model.Fixed = nil, len(w.system)
	for _, t := range w.usable {
		if !w.byName || t.Op != call.MCP || slices.Contains(loaded, t.Name) {
			w.offered = append(w.offered, llm.Tool{Name: t.Name, Description: t.Description, Parameters: t.Schema})
			w.model.Fixed += sizeOf(t)
		}
	}
}

// latestLoaded returns the MCP tools that were last found or called. As the conversation is their
// only record, they follow it through a resume, a rewind and a compaction.
func latestLoaded(messages []llm.Message) (loaded []string) {
	for _, message := range slices.Backward(messages) {
		var names []string
		if found, ok := strings.CutPrefix(message.Content, tools.Loaded); ok {
			names = strings.Fields(found)
		}
		for _, c := range message.Calls {
			names = append(names, c.Name)
		}
		for _, name := range names {
			if strings.HasPrefix(name, "mcp__") && len(loaded) < maxLoaded && !slices.Contains(loaded, name) {
				loaded = append(loaded, name)
			}
		}
	}
	return loaded
}

func (w *worker) offers(name string) bool {
	return slices.ContainsFunc(w.usable, func(t tools.Tool) bool { return t.Name == name })
}
