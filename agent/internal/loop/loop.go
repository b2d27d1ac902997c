// Package loop runs turns and sub-agents.
//
// A turn calls the model, hands each of its calls to the guard and gives it the results, until it
// answers or a limit is reached. The loop decides no permission, and no call reaches anything
// except through the guard. A sub-agent is the same loop one level down, under a lower ceiling and
// with nobody to ask. What crucible itself tells the model is a user message that starts with
// [crucible], and never part of a tool's result, which a file or a page could imitate.
package loop

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"crucible/agent/internal/children"
	"crucible/agent/internal/config"
	"crucible/agent/internal/event"
	"crucible/agent/internal/guard"
	"crucible/agent/internal/hooks"
	"crucible/agent/internal/models"
	"crucible/agent/internal/prompt"
	"crucible/agent/internal/session"
	"crucible/agent/internal/tools"
	"crucible/llm"
	"crucible/perm"
)

// A Loop runs one turn at a time. Its other methods may be called meanwhile.
type Loop struct {
	Config   *config.Config
	Guard    *guard.Guard
	Models   *models.Models
	Sessions *session.Sessions
	Prompts  *prompt.Prompts
	Children *children.Children
	Hooks    *hooks.Hooks
	Out      *event.Sink
	Front    event.Front

	calls     atomic.Int64 // numbers the calls
	effects   atomic.Int64 // counts the calls that may have changed something
	fixedSize atomic.Int64 // characters of the latest system message and tool list
	known     atomic.Pointer[knowledge]
	namesOnce sync.Once

	mu      sync.Mutex // guards the fields below
	running bool
	typed   []string // interjected, and not yet given to the model
}

// knowledge is what one model has been given in one session.
type knowledge struct {
	session  *session.Session
	briefing *prompt.Briefing
	files    *tools.Files

	// Only the running turn uses these.
	recalled bool // files has what the session recorded
	turns    int  // of the session, when files was last in step with it
}

func newKnowledge(s *session.Session, briefing *prompt.Briefing) *knowledge {
	return &knowledge{session: s, briefing: briefing, files: &tools.Files{ImageType: llm.ImageType, MaxImage: llm.MaxImageBytes}}
}

// knowledge returns the main agent's. It reads the instruction files and the skills once for each session.
func (l *Loop) knowledge() *knowledge {
	current, known := l.Sessions.Current(), l.known.Load()
	if known == nil || known.session != current {
		known = newKnowledge(current, l.Prompts.Brief())
		l.known.Store(known)
	}
	return known
}

// Used estimates the tokens of the next prompt. It never waits.
func (l *Loop) Used() int {
	used, _ := l.Sessions.Current().History.Used(int(l.fixedSize.Load()))
	return used
}

// CheckToolNames refuses a name in --tools or --disallowed-tools that no tool can have.
func CheckToolNames(options config.Options) error {
	for _, name := range slices.Concat(options.Tools, options.Without) {
		if known := tools.Names(); !slices.Contains(known, name) && !strings.HasPrefix(name, "mcp__") {
			return event.Fail(event.CodeUsage, "unknown tool %q; the tools are %s, mcp__SERVER and mcp__SERVER__TOOL", name, strings.Join(known, ", "))
		}
	}
	return nil
}

// checkMCPNames is the rest of CheckToolNames, for when the servers have listed their tools.
// A misspelt name would otherwise leave a tool on that the user meant to turn off.
func (l *Loop) checkMCPNames(all []tools.Tool) {
	for _, name := range slices.Concat(l.Config.Options.Tools, l.Config.Options.Without) {
		only := perm.Gate{Ceiling: perm.Ceiling{Tools: []string{name}}}
		named := func(t tools.Tool) bool { return only.Offers(t.Name, guard.KindOf(t.Op), t.ReadOnly) }
		if strings.HasPrefix(name, "mcp__") && !slices.ContainsFunc(all, named) {
			l.Out.Noticef("%s, in --tools or --disallowed-tools, names no tool of a connected MCP server", name)
		}
	}
}

// allTools also has those above the ceiling, so that it is the gate that refuses them.
func (l *Loop) allTools(known *knowledge, canAskUser bool) []tools.Tool {
	all := append(known.files.Tools(), tools.Bash(), tools.Await(), tools.Fetch(), tools.Spawn())
	var skills []string
	for _, skill := range known.briefing.Skills {
		skills = append(skills, skill.Name)
	}
	if skills != nil {
		all = append(all, tools.LoadSkill(skills))
	}
	if canAskUser {
		all = append(all, tools.AskUser())
	}
	if hub := l.Children.Servers(); hub != nil {
		for _, remote := range hub.Tools() {
			all = append(all, tools.Remote(remote.Name, remote.Description, remote.Schema, remote.ReadOnly))
		}
		if hub.HasResources() {
			all = append(all, tools.ListResources(), tools.ReadResource())
		}
	}
	return all
}

// resolve has a tool decode a model's call, and the guard work out what that would touch.
func (l *Loop) resolve(all []tools.Tool, offered []llm.Tool, c llm.Call) (guard.Action, error) {
	i := slices.IndexFunc(all, func(t tools.Tool) bool { return t.Name == c.Name })
	if i < 0 {
		var names []string
		for _, t := range offered {
			names = append(names, t.Name)
		}
		return guard.Action{}, fmt.Errorf("unknown tool %q; the tools are: %s", c.Name, strings.Join(names, ", "))
	}
	if c.Broken {
		return guard.Action{}, errBrokenArguments
	}
	decoded, err := all[i].Decode(c.Arguments)
	if err != nil {
		return guard.Action{}, err
	}
	return l.Guard.Resolve(decoded)
}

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
	all := sync.OnceValue(func() []tools.Tool { return l.allTools(l.knowledge(), true) })
	return func(c llm.Call) event.Event {
		action, _ := l.resolve(all(), nil, c)
		return l.describe(c, action.Request())
	}
}
