package repl

import (
	"context"
	"slices"
	"strings"
	"time"

	"crucible/agent"
	"crucible/agent/internal/text"
	"crucible/agent/term"
	"crucible/perm"
)

// laterPage is how many rows of a change each press of m shows.
const laterPage = 2000

func (r *repl) askPermission(ctx context.Context, q agent.Question) agent.Reply {
	return fromTerminal(ctx, r, func() agent.Reply { return r.decide(ctx, q) })
}

// decide asks until the user has settled the call. A lost terminal gives the zero value, which refuses.
func (r *repl) decide(ctx context.Context, q agent.Question) agent.Reply {
	defer r.awaitUser()()
	defer func() { r.live.started = time.Now() }()
	r.showRequest(q)
	asked := &question{text: r.t(permissionQuestion(q.Call.ToolKind)), options: permissionOptions(q)}
	asked.note = r.t("Then Enter. Or type why you refuse. Esc cancels. Asked because %s",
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
			return agent.Reply{Answer: agent.Cancel}
		case a.words != "":
			r.echo(a.words)
			return agent.Reply{Reason: a.words}
		case a.key == "s" && !r.confirmEverything(ctx):
			continue
		case a.key == "e":
			if command := r.editCommand(ctx, q.Target); command != "" {
				return agent.Reply{Command: command}
			}
			continue
		}
		for _, o := range asked.options {
			if o.key == a.key {
				r.detail("→ %s", strings.ReplaceAll(r.describe(o), fixedSpace, " "))
			}
		}
		return agent.Reply{Answer: map[string]agent.Answer{
			"y": agent.Once, "a": agent.Always, "c": agent.AlwaysBase, "s": agent.Everything, "d": agent.Never, "t": agent.OnTerminal, "l": agent.LookMode,
		}[a.key]}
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

// editCommand returns "" if the user thought better of it.
func (r *repl) editCommand(ctx context.Context, command string) string {
	var editor term.Editor
	editor.SetText(command)
	edited, _ := r.readLine(ctx, "$ ", "", &editor)
	if edited != "" {
		r.lastCall = "" // so that what runs gets a line of its own
	}
	return edited
}

// askUndo shows what a confined command did to files that run later, unconfined. Only n keeps it.
func (r *repl) askUndo(ctx context.Context, description, diff string) (undo bool) {
	return !fromTerminal(ctx, r, func() (keep bool) {
		r.notice(description)
		rows := newPager(func(yield func(string) bool) {
			for line := range strings.Lines(diff) {
				style := map[byte]term.Style{'+': term.Green, '-': term.Red}[line[0]]
				if !yield("  " + style.Paint(term.Visible(expandTabs(strings.TrimSuffix(line, "\n"))))) {
					return
				}
			}
		})
		defer rows.stop()
		asked := &question{text: r.t("Undo this change?"), options: []option{{key: "y", label: "undo it"}, {key: "n", label: "keep it"}}}
		asked.note, asked.noGrants = r.t("Enter ends the answer. Any answer but n undoes it."), true
		a := r.askOver(ctx, asked, rows)
		if a.cancel != "" {
			r.cancel()
		}
		r.detail("→ %s", r.t(map[bool]text.Phrase{true: "keep it", false: "undo it"}[a.key == "n"]))
		return a.key == "n"
	})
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
	switch kind {
	case perm.Bash:
		return "Allow this command?"
	case perm.Write:
		return "Allow this change?"
	case perm.Read:
		return "Allow this read?"
	case perm.Fetch:
		return "Allow this download?"
	case perm.Spawn:
		return "Allow these sub-agents?"
	}
	return "Allow this call?"
}

const onTerminal text.Phrase = "run it on your terminal (for sudo)"

func permissionOptions(q agent.Question) []option {
	choices := q.Choices
	if q.NeedsTerminal {
		return []option{{key: "t", label: onTerminal}, {key: "y", label: onTerminal}, {key: "n", label: "refuse"}}
	}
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
	if len(choices.Base) > 0 && slices.Equal(choices.Base, choices.Always) {
		options = append(options, option{key: "c", label: "the same as a"})
	} else {
		offer("c", "always allow", choices.Base...)
	}
	if choices.Look {
		options = append(options, option{key: "l", label: "switch to look: commands run unasked, and can change nothing"})
	}
	if q.Call.ToolKind == perm.Bash {
		options = append(options, option{key: "e", label: "edit it first"})
	}
	if q.OffersTerminal {
		options = append(options, option{key: "t", label: onTerminal})
	}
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
