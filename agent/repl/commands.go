package repl

import (
	"context"
	"os"
	"strings"

	"crucible/agent"
	"crucible/agent/internal/text"
	"crucible/agent/term"
)

// A command is one row of the table behind dispatch, help and completion.
type command struct {
	name, alias string
	args, help  text.Phrase
	run         func(r *repl, args string)
	when        timing
}

// A timing says when a command runs that is entered during a turn.
type timing int

const (
	later        timing = iota // when the turn ends
	atOnce                     // beside the turn
	atOnceIfBare               // without arguments it only shows something
	cancelFirst
)

func (c command) runsAtOnce(args string) bool {
	return c.when == atOnce || c.when == atOnceIfBare && args == ""
}

func commands() []command {
	return []command{
		{"model", "", "[ID]", "choose the model, or AUTO", func(r *repl, id string) { r.chooseModel(id) }, later},
		{"effort", "", "[LEVEL]", "set how hard the model thinks", (*repl).effort, atOnceIfBare},
		{"mode", "", "[ask|look|work]", "choose what runs without a question", (*repl).mode, atOnce},
		{"login", "", "", "set the endpoint and the key", func(r *repl, _ string) { r.login() }, later},
		{"clear", "", "", "start a new conversation", (*repl).clear, cancelFirst},
		{"compact", "", "", "summarise the conversation to free context", (*repl).compact, later},
		{"init", "", "", "have the model write CRUCIBLE.md", func(r *repl, _ string) { r.turn(agent.Prompt{Text: agent.InitPrompt}) }, later},
		{"resume", "", "[ID]", "take up an earlier session", (*repl).resume, later},
		{"rewind", "", "[TURN]", "take files or conversation back", (*repl).rewind, later},
		{"diff", "", "[TURN]", "show what a turn changed", (*repl).showDiff, later},
		{"output", "", "[N]", "print the whole output of a call", (*repl).showOutput, atOnce},
		{"tasks", "", "[…]", "list background tasks; show ID, end ID", (*repl).tasks, atOnce},
		{"add-dir", "", "[DIR]", "allow writes in another folder", (*repl).addDir, atOnceIfBare},
		{"permissions", "", "[…]", "list rules; add RULE, deny RULE, remove RULE, auto on|off", (*repl).permissions, atOnce},
		{"settings", "", "", "show the settings; toggle autoApprove", (*repl).settings, later},
		{"mcp", "", "", "show the MCP servers", (*repl).listServers, atOnce},
		{"cost", "", "", "show tokens and cost by model", (*repl).showCost, atOnce},
		{"precos", "prices", "[sondar]", "show prices; sondar (probe) measures them", (*repl).prices, later},
		{"context", "", "", "show what fills the context window", (*repl).showContext, atOnce},
		{"plan", "", "[TASK]", "plan first: the model only reads", (*repl).plan, later},
		{"go", "", "[NOTE]", "review the plan and run it", (*repl).review, later},
		{"skills", "", "", "list the skills", (*repl).listSkills, atOnce},
		{"hooks", "", "", "list the hooks", (*repl).listHooks, atOnce},
		{"workflow", "", "[NAME]", "run a workflow, or list them", (*repl).workflow, atOnceIfBare},
		{"skip", "", "", "drop the offered workflow step", (*repl).skip, later},
		{"yolo", "", "", "toggle approving all and chaining steps", (*repl).toggleYolo, atOnce},
		{"novidades", "news", "", "show what is new", (*repl).showNews, atOnce},
		{"help", "", "", "show commands and keys", (*repl).help, atOnce},
		{"exit", "quit", "", "leave", (*repl).leave, atOnce},
	}
}

func findCommand(line string) (found command, args string, ok bool) {
	word, args := agent.CutWord(line)
	for _, c := range commands() {
		if word == "/"+c.name || c.alias != "" && word == "/"+c.alias {
			return c, args, true
		}
	}
	return command{}, "", false
}

// runNamedPrompt runs a skill or an MCP prompt, or else says what may have been meant.
func (r *repl) runNamedPrompt(line string) {
	var expanded string
	var known bool
	if !r.attempt("loading", func(ctx context.Context) (err error) {
		expanded, known, err = r.agent.Expand(ctx, line)
		return err
	}) {
		return
	}
	word, args := agent.CutWord(line)
	_, notPath := os.Lstat(word)
	switch suggestion := text.Nearest(word, labels(r.commandItems())); {
	case known:
		r.turn(agent.Prompt{Text: expanded, Mentions: r.mentions(args)})
	case word == "/":
		r.help("")
	case notPath == nil, strings.Contains(word, ".") && suggestion == "":
		r.send(line)
	case suggestion != "":
		r.warn("Unknown command %s. Did you mean %s?", word, suggestion)
	default:
		r.warn("Unknown command %s. /help lists them.", term.Clip(word, longestCallLine))
	}
}

// commandItems lists everything that may follow a slash.
func (r *repl) commandItems() (items []item) {
	for _, c := range commands() {
		if items = append(items, item{label: "/" + c.name, detail: r.t(c.help)}); c.alias != "" {
			items = append(items, item{label: "/" + c.alias, detail: r.t(c.help)})
		}
	}
	for _, c := range r.agent.Commands() {
		if _, _, shadowed := findCommand("/" + c.Name); !shadowed {
			items = append(items, item{label: "/" + c.Name, detail: c.Description})
		}
	}
	return items
}

func (r *repl) help(string) {
	var rows [][]string
	for _, c := range commands() {
		help := r.t(c.help)
		if c.alias != "" {
			help = r.t("%s (also /%s)", help, c.alias)
		}
		rows = append(rows, []string{"/" + c.name + " " + r.t(c.args), help})
	}
	for _, row := range [][2]text.Phrase{
		{"/NAME [ARGS]", "run a skill or an MCP prompt"},
		{"@PATH", "attach a file"},
		{"!COMMAND", "run it yourself; the model is not told"},
		{"!!COMMAND", "the same, and the model gets its output"},
		{},
		{"Esc, Ctrl+C", "cancel the turn"},
		{"Shift+Tab", "normal → plan → approve-all"},
		{"Tab", "complete a command or an @path"},
		{`Ctrl+J, final \`, "add a line"},
		{"Up, Ctrl+R", "recall or search earlier prompts"},
		{"Ctrl+G", "write the prompt in $EDITOR"},
		{"Ctrl+B, Ctrl+T", "send the running command to the background"},
		{"Ctrl+D", "leave, on an empty line; so does Ctrl+C twice"},
	} {
		rows = append(rows, []string{r.t(row[0]), r.t(row[1])})
	}
	r.table(rows)
}
