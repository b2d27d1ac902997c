package repl

import (
	"context"
	"os"
	"strings"

	"crucible/agent"
	"crucible/agent/term"
)

// A command is one row of the table behind dispatch, help and completion.
type command struct {
	name, alias, args, help string
	run                     func(r *repl, args string)
	when                    timing
}

// A timing says when a command runs that is entered during a turn.
type timing int

const (
	later        timing = iota // when the turn ends
	atOnce                     // beside the turn
	atOnceIfBare               // without arguments it only shows something
	cancelFirst
)

func commands() []command {
	return []command{
		{"model", "", "[ID]", "choose the model, or AUTO", (*repl).chooseModel, later},
		{"login", "", "", "set the endpoint and the key", func(r *repl, _ string) { r.login() }, later},
		{"clear", "", "", "start a new conversation", (*repl).clear, cancelFirst},
		{"compact", "", "", "summarise the conversation to free context", (*repl).compact, later},
		{"init", "", "", "have the model write CRUCIBLE.md", func(r *repl, _ string) { r.turn(agent.Prompt{Text: agent.InitPrompt}) }, later},
		{"resume", "", "[ID]", "take up an earlier session", (*repl).resume, later},
		{"rewind", "", "[TURN]", "take files or conversation back", (*repl).rewind, later},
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
		{"exit", "quit", "", "leave", func(r *repl, _ string) { r.stop(errQuit) }, atOnce},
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
	var text string
	var known bool
	if !r.attempt("loading", func(ctx context.Context) (err error) {
		text, known, err = r.agent.Expand(ctx, line)
		return err
	}) {
		return
	}
	word, args := agent.CutWord(line)
	_, notPath := os.Lstat(word)
	switch suggestion := nearest(word, r.commandItems()); {
	case known:
		r.turn(agent.Prompt{Text: text, Mentions: r.mentions(args)})
	case word == "/":
		r.help("")
	case notPath == nil, strings.Contains(word, ".") && suggestion == "":
		r.send(line)
	case suggestion != "":
		r.warn("Unknown command " + word + ". Did you mean " + suggestion + "?")
	default:
		r.warn("Unknown command " + term.Clip(word, longestCallLine) + ". /help lists them.")
	}
}

// commandItems lists everything that may follow a slash.
func (r *repl) commandItems() (items []item) {
	for _, c := range commands() {
		if items = append(items, item{label: "/" + c.name, detail: c.help}); c.alias != "" {
			items = append(items, item{label: "/" + c.alias, detail: c.help})
		}
	}
	for _, c := range r.agent.Commands() {
		if _, _, shadowed := findCommand("/" + c.Name); !shadowed {
			items = append(items, item{label: "/" + c.Name, detail: c.Description})
		}
	}
	return items
}

// nearest returns the label that word is a slip or a start of, or "" if none is close.
func nearest(word string, items []item) (best string) {
	word = strings.ToLower(term.Clip(word, longestCallLine))
	least := 2 + min(1, len(word)/5)
	for _, it := range items {
		distance := editDistance([]rune(word), []rune(it.label))
		if len(word) > 2 && strings.HasPrefix(it.label, word) {
			distance = min(distance, 1)
		}
		if distance < least {
			best, least = it.label, distance
		}
	}
	return best
}

// editDistance counts the insertions, removals, changes and swaps of neighbours between a and b.
func editDistance(a, b []rune) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}

func (r *repl) help(string) {
	var rows [][]string
	for _, c := range commands() {
		if c.alias != "" {
			c.help += " (also /" + c.alias + ")"
		}
		rows = append(rows, []string{"/" + c.name + " " + c.args, c.help})
	}
	r.table(append(rows,
		[]string{"/NAME [ARGS]", "run a skill or an MCP prompt"},
		[]string{"@PATH", "attach a file"},
		[]string{"!COMMAND", "run it yourself; the model is not told"},
		[]string{""},
		[]string{"Esc, Ctrl+C", "cancel the turn"},
		[]string{"Shift+Tab", "normal → plan → approve-all"},
		[]string{"Tab", "complete a command or an @path"},
		[]string{`Ctrl+J, final \`, "add a line"},
		[]string{"Up, Ctrl+R", "recall or search earlier prompts"},
		[]string{"Ctrl+G", "write the prompt in $EDITOR"},
		[]string{"Ctrl+B, Ctrl+T", "send the running command to the background"},
		[]string{"Ctrl+D", "leave, on an empty line; so does Ctrl+C twice"},
	))
}
