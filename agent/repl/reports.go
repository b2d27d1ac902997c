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
		r.sayEach("", term.Dim, r.t(none)) // it may hold a command, which must copy whole
	}
	for _, reason := range skipped {
		r.notice(reason)
	}
}

func (r *repl) listSkills(string) {
	skills, skipped := r.agent.Places().Skills()
	var rows [][]string
	for _, s := range skills {
		rows = append(rows, []string{"/" + s.Name, s.Scope, term.Clip(s.Description, longestCallLine)})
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
	servers := r.agent.MCP()
	if len(servers) == 0 {
		r.remark(`No MCP servers. Add them under "mcpServers" in config.json or .crucible/settings.json.`)
	}
	for _, server := range servers {
		state, detail := r.language.Message(string(server.State)), r.language.Message(server.Detail)
		r.say(term.Bold.Paint(oneLine(server.Name)) + ": " + state + "  " + term.Dim.Paint(oneLine(detail)))
		var rows [][]string
		add := func(kind text.Phrase, mark string, names []string) {
			if listed := term.Clip(mark+strings.Join(names, ", "+mark), echoedCells); len(names) > 0 {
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
	if total := (agent.ModelCost{Model: r.t("total"), Priced: true}); len(costs) > 1 {
		for _, c := range costs {
			total.Usage, total.USD, total.Priced = total.Usage.Plus(c.Usage), total.USD+c.USD, total.Priced && c.Priced
		}
		costs = append(costs, total)
	}
	for _, c := range costs {
		cost, usage := dollars(c.USD), c.Usage
		if !c.Priced && c.USD > 0 {
			cost = r.t("at least %s", cost)
		} else if !c.Priced {
			cost = r.t("price unknown")
		}
		cached := fmt.Sprintf("%d (%d%%)", usage.CacheRead, int64(usage.CacheRead)*100/int64(max(1, usage.Input)))
		rows = append(rows, []string{c.Model, strconv.Itoa(usage.Input), cached, strconv.Itoa(usage.Output), cost})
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
	for file := range strings.Lines(use.Files) {
		r.detail("Loaded: %s", term.Visible(strings.TrimSuffix(file, "\n")))
	}
}

// tasks is /tasks. A bare number stands for that task's id.
func (r *repl) tasks(args string) {
	verb, id := agent.CutWord(args)
	switch name := "t" + strings.TrimPrefix(id, "t"); {
	case verb == "":
		var rows [][]string
		for _, task := range r.agent.Tasks() {
			status, _ := task.Exit()
			rows = append(rows, []string{task.ID, r.language.Message(status), term.Clip(task.Script, longestCallLine)})
		}
		if r.list(rows, "No background tasks. Ctrl+B makes one of a running command."); rows != nil {
			r.detail("/tasks show ID prints a task's output, and /tasks end ID ends it.")
		}
	case id != "" && verb == "show":
		if task, err := r.agent.Task(name); !r.failed(err) {
			r.printFile(task.File())
		}
	case id != "" && (verb == "end" || verb == "kill" || verb == "stop"):
		if task, err := r.agent.Task(name); !r.failed(err) {
			task.Kill()
		}
	default:
		r.warn("Use /tasks alone, or with show ID or end ID.")
	}
}

// leave ends the REPL, and asks first if that would end tasks.
func (r *repl) leave(string) {
	if tasks := r.agent.Status().Tasks; len(tasks) > 0 {
		r.warn("Leaving ends these background tasks:")
		for _, task := range tasks {
			r.say("  " + term.Clip(oneLine(task), longestCallLine))
		}
		if r.confirm(r.t("Leave anyway?"), "end them and leave", "stay").key != "y" {
			r.remark("The tasks go on. /tasks lists them.")
			return
		}
	}
	r.stop(errQuit)
}

// news lists what this version brings, the most useful first.
func news() []text.Phrase {
	return []text.Phrase{
		"/mode look runs commands unasked, where they can change nothing.",
		"At a question, e edits the command and t runs it on your terminal.",
		"/diff shows what a turn changed, and /output all that a call printed.",
		"/model auto picks a cheap or a strong model for each turn.",
		"/rewind takes files and conversation back to an earlier turn.",
		"--sandbox has the Linux kernel confine every command.",
		"/plan has the model plan first; /go reviews the plan line by line.",
		"A line typed during a turn reaches the model at its next step.",
		"/workflow runs saved steps, and /yolo chains them unattended.",
		"crucible audit lists each call of a session, and who allowed it.",
		"--inspect reads code you do not trust, and loads nothing from it.",
		"crucible agent stdio serves editors over ACP.",
	}
}

func (r *repl) welcome() {
	title := term.Bold.Paint("Crucible") + " " + r.version
	if width, _ := r.room(); r.tty.Mode == term.Dumb || width < 30 {
		r.say(title)
	} else {
		r.say(
			term.Red.Paint("  ) ("),
			term.Magenta.Paint(`\`)+term.Yellow.Paint("▄▄▄▄▄")+term.Magenta.Paint("/")+"  "+title,
			term.Magenta.Paint(` \___/`)+"   "+term.Dim.Paint(r.t("a coding agent")))
	}
	r.gap()
	r.tell("Tips: /help lists commands, @path attaches a file, Shift+Tab changes mode.")
	r.bullets(news()[:3], "New (more in /novidades):")
}

func (r *repl) showNews(string) { r.bullets(news(), "New in %s:", r.version) }

func (r *repl) bullets(lines []text.Phrase, heading text.Phrase, args ...any) {
	r.tell(heading, args...)
	for _, line := range lines {
		r.hang(term.Dim.Paint("  • "), "", r.t(line))
	}
}
