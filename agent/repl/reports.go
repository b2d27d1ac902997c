package repl

import (
	"fmt"
	"strconv"
	"strings"

	"crucible/agent"
	"crucible/agent/internal/text"
	"crucible/agent/term"
)

// list prints a table, or says what to do if it is empty; then why any entry was left out.
func (r *repl) list(rows [][]string, none text.Phrase, skipped ...string) {
	if r.table(rows); len(rows) == 0 {
		r.remark(none)
	}
	for _, reason := range skipped {
		r.notice(reason)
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
		r.say(fmt.Sprintf("%s: %v  %s", term.Bold.Paint(oneLine(server.Name)), r.language.Message(string(server.State)), term.Dim.Paint(oneLine(r.language.Message(server.Detail)))))
		var rows [][]string
		add := func(kind text.Phrase, mark string, names []string) {
			listed := mark + strings.Join(names[:min(len(names), mostListed)], ", "+mark)
			if len(names) > mostListed {
				listed += ", …"
			}
			if len(names) > 0 {
				rows = append(rows, []string{r.language.Count(len(names), kind), listed})
			}
		}
		add("%d tool|%d tools", "", server.Tools)
		add("%d resource|%d resources", "", server.Resources)
		add("%d prompt|%d prompts", "/", server.Prompts)
		r.table(rows)
	}
}

func (r *repl) showCost(string) {
	costs := r.agent.Costs()
	if len(costs) == 0 {
		r.remark("No tokens used yet.")
		return
	}
	rows := [][]string{{r.t("model"), r.t("input"), r.t("cached"), r.t("output"), r.t("cost")}}
	add := func(c agent.ModelCost) {
		cost, usage := dollars(c.USD), c.Usage
		if !c.Priced && c.USD > 0 {
			cost = r.t("at least %s", cost)
		} else if !c.Priced {
			cost = r.t("price unknown")
		}
		cached := fmt.Sprintf("%d (%d%%)", usage.CacheRead, int64(usage.CacheRead)*100/int64(max(1, usage.Input)))
		rows = append(rows, []string{c.Model, strconv.Itoa(usage.Input), cached, strconv.Itoa(usage.Output), cost})
	}
	total := agent.ModelCost{Model: r.t("total"), Priced: true}
	for _, c := range costs {
		add(c)
		total.Usage, total.USD, total.Priced = total.Usage.Plus(c.Usage), total.USD+c.USD, total.Priced && c.Priced
	}
	if len(costs) > 1 {
		add(total)
	}
	r.table(rows)
	r.detail("In tokens. Cached is the share of the input that was read from the cache.")
}

func dollars(usd float64) string { return fmt.Sprintf("$%.4f", usd) }

func (r *repl) showContext(string) {
	use := r.agent.Context()
	row := func(name text.Phrase, tokens int) []string {
		return []string{r.t(name), strconv.Itoa(tokens), fmt.Sprintf("%d%%", tokens*100/max(1, use.Window))}
	}
	rows := [][]string{
		row("system", use.System), row("history", use.History), row("tools", use.Tools), row("skills", use.Skills),
		row("estimated total", use.System+use.History+use.Tools+use.Skills),
	}
	if use.Measured > 0 {
		rows = append(rows, row("last measured", use.Measured))
	}
	r.table(rows)
	r.detail("Of a window of %d tokens.", use.Window)
}
