package repl

import (
	"cmp"
	"context"
	"math"
	"strings"

	"crucible/agent"
	"crucible/agent/diff"
	"crucible/agent/term"
	"crucible/perm"
)

// removedLines bounds the old text in a question's diff. New text is always shown whole.
const removedLines = 200

func (r *repl) askPermission(ctx context.Context, q agent.Question) agent.Answer {
	return fromTerminal(ctx, r, func() agent.Answer {
		r.showRequest(q)
		options := permissionOptions(q.Choices)
		key := r.choose(ctx, permissionQuestion(q.Call.ToolKind), "Esc cancels the turn. Asked because "+q.Reason, options...)
		for _, o := range options {
			if o.key == key {
				r.remark("  → " + o.String())
			}
		}
		if key == "esc" || key == "ctrl+c" {
			r.cancel()
			return agent.Cancel
		}
		return map[string]agent.Answer{ // n and a lost terminal both give the zero value, which refuses
			"y": agent.Once, "a": agent.Always, "c": agent.AlwaysBase, "s": agent.Everything, "d": agent.Never,
		}[key]
	})
}

// showRequest prints whatever the call's line has not already shown. Nothing is cut or hidden.
func (r *repl) showRequest(q agent.Question) {
	if r.lastCall != q.Call.ID {
		r.showCall(q.Call)
	}
	details := q.Target
	if _, whole := callLine(q.Call); whole && q.Target == q.Call.Target {
		details = ""
	}
	switch q.Call.ToolKind {
	case perm.Bash, perm.Spawn: // these have lines
	case perm.MCP:
		details = term.Visible(q.Target + " " + string(q.Call.Input))
	default:
		details = term.Visible(details)
	}
	for line := range strings.Lines(details) {
		r.say(term.Dim.Paint("  │ ") + term.Visible(expandTabs(strings.TrimSuffix(line, "\n"))))
	}
	if q.Change != nil {
		r.previewed = q.Call.ID
		removed := 0
		for _, line := range diff.Unified(q.Change.Old, q.Change.New, 2) {
			if line.Op == '-' {
				removed++
			}
			if line.Op != '-' || removed <= removedLines {
				r.say(diffRow(line, math.MaxInt))
			}
		}
		r.leftOut(removed-removedLines, "more removed line")
	}
}

func permissionQuestion(kind perm.Kind) string {
	return cmp.Or(map[perm.Kind]string{
		perm.Bash:  "Allow this command?",
		perm.Write: "Allow this change?",
		perm.Read:  "Allow this read?",
		perm.Fetch: "Allow this download?",
		perm.Spawn: "Allow these sub-agents?",
	}[kind], "Allow this call?")
}

func permissionOptions(choices perm.Choices) []option {
	options := []option{{key: "y", label: "allow once"}}
	offer := func(key, label string, saves ...string) {
		if len(saves) > 0 {
			options = append(options, option{key, label, saves})
		}
	}
	if choices.Dir != "" {
		offer("a", "always allow the folder", choices.Dir)
	} else {
		offer("a", "always allow", choices.Always...)
	}
	offer("c", "always allow", choices.Base...)
	options = append(options, option{key: "s", label: "allow everything this session"}, option{key: "n", label: "refuse"})
	offer("d", "always refuse", choices.Never...)
	return options
}

func (r *repl) askTrust() {
	grants := r.agent.Untrusted()
	if grants == "" || r.ctx.Err() != nil {
		return
	}
	r.gap()
	r.say("This project's .crucible/settings.json grants:")
	for line := range strings.Lines(grants) {
		r.say("  " + term.Visible(strings.TrimSuffix(line, "\n")))
	}
	switch r.choose(r.ctx, "Trust this project?", "",
		option{key: "y", label: "trust it, until these grants change"},
		option{key: "s", label: "the same (sim)"},
		option{key: "n", label: "go on without them"}) {
	case "y", "s":
		r.report(r.agent.Trust(), "Trusted.")
	case "ctrl+c":
		r.stop(errQuit)
	default:
		r.remark("Not trusted: going on without these grants.")
	}
}
