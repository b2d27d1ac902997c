package repl

import (
	"fmt"
	"strconv"
	"strings"

	"crucible/agent/term"
	"crucible/llm"
)

// list prints a table, or says what to do if it is empty; then why any entry was left out.
func (r *repl) list(rows [][]string, none string, skipped ...string) {
	if r.table(rows); len(rows) == 0 {
		r.remark(none)
	}
	for _, reason := range skipped {
		r.warn(reason)
	}
}

func (r *repl) listSkills(string) {
	skills, skipped := r.agent.Places().Skills()
	var rows [][]string
	for _, skill := range skills {
		rows = append(rows, []string{"/" + skill.Name, skill.Scope, term.Clip(skill.Description, longestCallLine)})
	}
	r.list(rows, "No skills. Put one in .crucible/skills/, or run: crucible skill install SOURCE", skipped...)
}

func (r *repl) listHooks(string) {
	var rows [][]string
	for _, hook := range r.agent.Hooks() {
		rows = append(rows, []string{hook.Event, hook.Source, term.Visible(hook.Command)})
	}
	r.list(rows, `No hooks. Add them under "hooks" in config.json or .crucible/settings.json.`)
}

func (r *repl) listServers(string) {
	const mostListed = 50
	servers := r.agent.MCP()
	if len(servers) == 0 {
		r.remark(`No MCP servers. Add them under "mcpServers" in config.json or .crucible/settings.json.`)
	}
	for _, server := range servers {
		r.say(fmt.Sprintf("%s: %v  %s", term.Bold.Paint(oneLine(server.Name)), server.State, term.Dim.Paint(oneLine(server.Detail))))
		var rows [][]string
		add := func(kind, mark string, names []string) {
			listed := mark + strings.Join(names[:min(len(names), mostListed)], ", "+mark)
			if len(names) > mostListed {
				listed += ", …"
			}
			if len(names) > 0 {
				rows = append(rows, []string{count(len(names), kind), listed})
			}
		}
		add("tool", "", server.Tools)
		add("resource", "", server.Resources)
		add("prompt", "/", server.Prompts)
		r.table(rows)
	}
}

func (r *repl) showCost(string) {
	costs := r.agent.Costs()
	if len(costs) == 0 {
		r.remark("No tokens used yet.")
		return
	}
	rows := [][]string{{"model", "input", "cached", "output", "cost"}}
	add := func(name string, usage llm.Usage, usd float64, priced bool) {
		cost := dollars(usd)
		if !priced && usd > 0 {
			cost = "at least " + cost
		} else if !priced {
			cost = "price unknown"
		}
		rows = append(rows, []string{name, strconv.Itoa(usage.Input), strconv.Itoa(usage.CacheRead), strconv.Itoa(usage.Output), cost})
	}
	for _, c := range costs {
		add(c.Model, c.Usage, c.USD, c.Priced)
	}
	if total := r.agent.Status(); len(costs) > 1 {
		add("total", total.Usage, total.Cost, total.Priced)
	}
	r.table(rows)
	r.remark("  In tokens; input includes cached.")
}

func dollars(usd float64) string { return fmt.Sprintf("$%.4f", usd) }

func (r *repl) showContext(string) {
	use := r.agent.Context()
	row := func(name string, tokens int) []string {
		return []string{name, strconv.Itoa(tokens), fmt.Sprintf("%d%%", tokens*100/max(1, use.Window))}
	}
	rows := [][]string{
		row("system", use.System), row("history", use.History), row("tools", use.Tools), row("skills", use.Skills),
		row("estimated total", use.System+use.History+use.Tools+use.Skills),
	}
	if use.Measured > 0 {
		rows = append(rows, row("last measured", use.Measured))
	}
	r.table(rows)
	r.remark(fmt.Sprintf("  Of a window of %d tokens.", use.Window))
}
