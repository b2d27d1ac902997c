package repl

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"crucible/agent"
	"crucible/agent/internal/text"
	"crucible/agent/term"
	"crucible/perm"
)

// laterPage is how many rows of a change each press of m shows.
const laterPage = 2000

func (r *repl) askPermission(ctx context.Context, q agent.Question) agent.Answer {
	return fromTerminal(ctx, r, func() agent.Answer { return r.decide(ctx, q) })
}

// decide asks until the user has settled the call. A lost terminal gives the zero value, which refuses.
func (r *repl) decide(ctx context.Context, q agent.Question) agent.Answer {
	defer r.awaitUser()()
	r.showRequest(q)
	asked := &question{text: r.t(permissionQuestion(q.Call.ToolKind)), options: permissionOptions(q)}
	asked.note = r.t("Enter ends the answer. Other text refuses, and tells the model why. Esc cancels the turn. Asked because %s",
		term.Clip(r.language.Message(q.Reason), longestCallLine))
	var old, new string
	if q.Change != nil {
		r.previewed, old, new = q.Call.ID, q.Change.Old, q.Change.New
	}
	rest := newPager(diffRows(old, new))
	defer rest.stop()
	for {
		a := r.askOver(ctx, asked, rest)
		switch {
		case a.cancel != "":
			r.cancel()
			return agent.Cancel
		case a.words != "":
			r.echo(a.words)
			return agent.Refuse
		case a.key == "s" && !r.confirmEverything(ctx):
			continue
		}
		for _, o := range asked.options {
			if o.key == a.key {
				r.detail("→ %s", r.describe(o))
			}
		}
		return map[string]agent.Answer{"y": agent.Once, "a": agent.Always, "c": agent.AlwaysBase, "s": agent.Everything, "d": agent.Never}[a.key]
	}
}

// askOver asks a question about some rows. It shows their first page, and offers the key m while there are more.
func (r *repl) askOver(ctx context.Context, q *question, rows *pager) answer {
	if _, height := r.room(); !q.ready {
		r.page(rows, max(diffLines, height))
	}
	for {
		q.options = slices.DeleteFunc(q.options, func(o option) bool { return o.key == "m" })
		if rows.more {
			r.detail("… there is more, which m shows")
			q.options = append(q.options, option{key: "m", label: "show more of the change"})
		}
		if a := r.ask(ctx, q); a.key != "m" {
			return a
		}
		r.page(rows, laterPage)
	}
}

func (r *repl) confirmEverything(ctx context.Context) bool {
	r.warn("From now until you leave, every command, change and download would run without a question. Only deny rules would hold.")
	word, _ := r.readLine(ctx, r.t("Type all to agree: "), "", new(term.Editor))
	return strings.EqualFold(word, "all") || strings.EqualFold(word, "tudo")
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
}

func permissionQuestion(kind perm.Kind) text.Phrase {
	return cmp.Or(map[perm.Kind]text.Phrase{
		perm.Bash:  "Allow this command?",
		perm.Write: "Allow this change?",
		perm.Read:  "Allow this read?",
		perm.Fetch: "Allow this download?",
		perm.Spawn: "Allow these sub-agents?",
	}[kind], "Allow this call?")
}

func permissionOptions(q agent.Question) []option {
	choices := q.Choices
	options := []option{{key: "y", label: "allow once"}}
	offer := func(key string, label text.Phrase, saves ...string) {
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
	r.tell("This project's .crucible/settings.json grants:")
	for line := range strings.Lines(grants) {
		r.say("  " + term.Visible(strings.TrimSuffix(line, "\n")))
	}
	switch a := r.confirm(r.ctx, r.t("Trust this project?"), "trust it, until these grants change", "go on without them"); {
	case a.key == "y":
		r.report(r.agent.Trust(), "Trusted.")
	case a.cancel == "ctrl+c":
		r.stop(errQuit)
	default:
		r.remark("Not trusted: going on without these grants.")
	}
}
