package repl

import (
	"cmp"
	"context"
	"iter"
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

// decide asks until the user has settled the call. A lost terminal gives the zero value, which refuses.
func (r *repl) decide(ctx context.Context, q agent.Question) agent.Reply {
	defer func() { r.live.started = time.Now() }()
	r.showRequest(q)
	byKind := map[string]text.Phrase{
		"bash": "Allow this command?", "write": "Allow this change?", "read": "Allow this read?",
		"fetch": "Allow this download?", "spawn": "Allow these sub-agents?", "mcp": "Allow this call?",
	}
	asked := &question{text: r.t(cmp.Or(byKind[string(q.Call.ToolKind)], byKind["mcp"])), options: permissionOptions(q)}
	asked.note = r.t("Then Enter. Or type why you refuse. Esc cancels. Asked because %s",
		term.Clip(r.language.Message(q.Reason), longestCallLine))
	var before, after, edited string
	asked.stands = func(key string) bool {
		switch editor := new(term.Editor); key {
		case "e":
			editor.SetText(q.Target)
			edited, _ = r.readLine(ctx, "$ ", "", editor)
			return edited != ""
		case "s":
			r.warn("From now until you leave, every command, change and download would run without a question. Only deny rules would hold.")
			word, _ := r.readLine(ctx, r.t("Type all to agree: "), "", editor)
			return strings.EqualFold(word, "all") || strings.EqualFold(word, "tudo")
		}
		return true
	}
	if q.Change != nil {
		r.previewed, before, after = q.Call.ID, q.Change.Old, q.Change.New
	}
	a := r.askOver(ctx, asked, diffRows(before, after))
	switch {
	case a.cancel != "":
		return agent.Reply{Answer: agent.Cancel}
	case a.words != "":
		r.echo(a.words)
	case edited != "":
		r.lastCall = "" // so that what runs gets a line of its own
	case a.key != "":
		r.detail("→ %s", strings.ReplaceAll(r.describe(asked.option(a.key)), fixedSpace, " "))
	}
	return agent.Reply{Reason: a.words, Command: edited, Answer: map[string]agent.Answer{
		"y": agent.Once, "a": agent.Always, "c": agent.AlwaysBase, "s": agent.Everything, "d": agent.Never,
		"t": agent.OnTerminal, "l": agent.LookMode,
	}[a.key]}
}

// askOver asks a question of the turn about some rows. It works out only the page that it shows, and offers
// the key m while there are more. Esc cancels the turn.
func (r *repl) askOver(ctx context.Context, q *question, rows iter.Seq[string]) (a answer) {
	defer func() {
		if a.cancel != "" {
			r.cancel()
		}
	}()
	width, height := r.room()
	options, room := q.options, max(diffLines, height)
	for row := range rows {
		if room <= 0 {
			r.detail("… there is more, which m shows")
			q.options = append(options, option{key: "m", label: "show more of the change"})
			if a = r.ask(ctx, q); a.key != "m" {
				return a
			}
			q.options, room = options, laterPage
		}
		r.say(row)
		room -= 1 + term.Width(row)/width
	}
	return r.ask(ctx, q)
}

// askUndo shows what a confined command did to files that run later, unconfined. Only n keeps it.
func (r *repl) askUndo(ctx context.Context, description, diff string) (undo bool) {
	var rows []string
	for line := range strings.Lines(diff) {
		if strings.IndexAny(line, " +-@") > 0 { // a heading, which names a file
			line = r.language.Message(strings.TrimSpace(line))
		}
		rows = append(rows, "  "+diffStyle(line[0]).Paint(term.Visible(expandTabs(strings.TrimSuffix(line, "\n")))))
	}
	return !fromTerminal(ctx, r, func() (keep bool) {
		r.notice(description)
		asked := &question{text: r.t("Undo this change?"), options: []option{{key: "y", label: "undo it"}, {key: "n", label: "keep it"}}}
		asked.note, asked.noGrants = r.t("Enter ends the answer. Any answer but n undoes it."), true
		keep = r.askOver(ctx, asked, slices.Values(rows)).key == "n"
		r.detail("→ %s", r.t(map[bool]text.Phrase{true: "keep it", false: "undo it"}[keep]))
		return keep
	})
}

// showRequest prints whatever the call's line has not already shown. Nothing is cut or hidden.
func (r *repl) showRequest(q agent.Question) {
	details := q.Target
	if r.showCall(q.Call) && q.Target == q.Call.Target {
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

func permissionOptions(q agent.Question) (options []option) {
	const onTerminal text.Phrase = "run it on your terminal (for sudo)"
	if q.NeedsTerminal {
		return []option{{key: "t", label: onTerminal}, {key: "y", label: onTerminal}, {key: "n", label: "refuse"}}
	}
	offer := func(applies bool, key string, label text.Phrase, saves ...string) {
		if applies {
			options = append(options, option{key, label, saves})
		}
	}
	c := q.Choices
	offer(true, "y", "allow once")
	offer(c.Dir != "", "a", "always allow the folder", c.Dir)
	offer(c.Dir == "" && len(c.Always) > 0, "a", "always allow", c.Always...)
	offer(len(c.Base) > 0 && slices.Equal(c.Base, c.Always), "c", "the same as a")
	offer(len(c.Base) > 0 && !slices.Equal(c.Base, c.Always), "c", "always allow", c.Base...)
	offer(c.Look, "l", "switch to look: commands run unasked, and can change nothing")
	offer(q.Call.ToolKind == perm.Bash, "e", "edit it first")
	offer(q.OffersTerminal, "t", onTerminal)
	offer(true, "s", "allow everything this session")
	offer(true, "n", "refuse")
	offer(len(c.Never) > 0, "d", "always refuse", c.Never...)
	return options
}

func (r *repl) askTrust() {
	waiting := r.agent.AwaitingTrust()
	if len(waiting) == 0 || r.ctx.Err() != nil {
		return
	}
	r.gap()
	for _, grants := range waiting {
		r.tell("This project's %s grants:", term.Visible(grants.File))
		for line := range strings.Lines(grants.Text) {
			r.say("  " + term.Visible(strings.TrimSuffix(line, "\n")))
		}
	}
	switch a := r.confirm(r.t("Trust this project?"), "trust it, until these grants change", "go on without them"); {
	case a.key == "y":
		r.report(r.agent.Trust(), "Trusted.")
	case a.cancel == "ctrl+c":
		r.stop(errQuit)
	default:
		r.remark("Not trusted: going on without these grants.")
	}
}
