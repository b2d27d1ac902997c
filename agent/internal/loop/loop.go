// Package loop runs turns and sub-agents.
//
// A turn calls the model, hands each of its calls to the guard and gives it the results, until it
// answers or a limit is reached. The loop decides no permission, and no call reaches anything
// except through the guard. A sub-agent is the same loop one level down, under a lower ceiling and
// with nobody to ask. What crucible itself tells the model is a user message that starts with
// [crucible], and never part of a tool's result, which a file or a page could imitate.
package loop

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"crucible/agent/internal/children"
	"crucible/agent/internal/config"
	"crucible/agent/internal/event"
	"crucible/agent/internal/guard"
	"crucible/agent/internal/hooks"
	"crucible/agent/internal/models"
	"crucible/agent/internal/prompt"
	"crucible/agent/internal/session"
	"crucible/agent/internal/tools"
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
	namesOnce sync.Once

	mu        sync.Mutex // guards the fields below
	running   *turn
	known     *knowledge
	fixedSize int // characters of the latest system message and tool list
}

// knowledge is what the main agent's model has been given in one session.
type knowledge struct {
	session  *session.Session
	briefing *prompt.Briefing
	files    *tools.Files
}

// knowledge reads the instruction files and the skills once for each session.
func (l *Loop) knowledge() *knowledge {
	current := l.Sessions.Current()
	l.mu.Lock()
	known := l.known
	l.mu.Unlock()
	if known != nil && known.session == current {
		return known
	}
	known = &knowledge{session: current, briefing: l.Prompts.Brief(), files: tools.NewFiles()}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.known = known
	return known
}

// Used estimates the tokens of the next prompt. It never waits.
func (l *Loop) Used() int {
	l.mu.Lock()
	fixed := l.fixedSize
	l.mu.Unlock()
	used, _ := l.Sessions.Current().History.Used(fixed)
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
func (l *Loop) allTools(files *tools.Files, briefing *prompt.Briefing, canAskUser bool) []tools.Tool {
	all := append(files.Tools(), tools.Bash(), tools.Await(), tools.Fetch(), tools.Spawn())
	var skills []string
	for _, skill := range briefing.Skills {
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
