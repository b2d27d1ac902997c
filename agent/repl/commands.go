package repl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"crucible/agent"
	"crucible/agent/internal/text"
	"crucible/agent/proc"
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
		{"compact", "", "", "summarise the conversation to free context", func(r *repl, _ string) { r.attempt("compacting", r.agent.Compact) }, later},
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

// expand returns the text of the skill or MCP prompt that line names, if it names one.
func (r *repl) expand(line string) (expanded string, known bool, err error) {
	err = r.attempt("loading", func(ctx context.Context) (err error) {
		expanded, known, err = r.agent.Expand(ctx, line)
		return err
	})
	return expanded, known, err
}

// runNamedPrompt runs a skill or an MCP prompt, or else says what may have been meant.
func (r *repl) runNamedPrompt(line string) {
	expanded, known, err := r.expand(line)
	word, args := agent.CutWord(line)
	_, notPath := os.Lstat(word)
	switch suggestion := text.Nearest(word, labels(r.commandItems())); {
	case err != nil:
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

// isShellLine tells !cmd from a pasted document that opens with a Markdown image.
func isShellLine(line string) bool {
	script, marked := strings.CutPrefix(line, "!")
	word, _ := agent.CutWord(script)
	return marked && (!strings.HasPrefix(script, "[") || word == "[" || word == "[[")
}

// toldOutput gives the model a command that the user ran, its output and its status.
const toldOutput = "I ran this command myself:\n$ %s\n%s\n[%s]"

// runShell is !cmd: the user's own command on the real terminal. Only after !!cmd is the model told.
func (r *repl) runShell(line string) {
	script, tells := strings.CutPrefix(line, "!")
	if strings.TrimSpace(script) == "" {
		r.remark("Put a command after the !, as in !git status.")
		return
	}
	project := r.agent.Status().Project
	err := r.lend(func() error {
		if !tells {
			return proc.Interactive(project, proc.ShellPath(), "-c", script)
		}
		ran, err := proc.Shell{Dir: project}.OnTerminal(r.ctx, script)
		if err == nil {
			status, ok := ran.Exit()
			if r.agent.Tell(fmt.Sprintf(toldOutput, script, strings.TrimRight(ran.Output(), "\n"), status)); !ok {
				err = errors.New(status)
			}
			r.post(func() { r.remark("The model gets this output with your next prompt.") })
		}
		return err
	})
	r.gap() // also ends a last line that the command left open
	if err != nil {
		r.remark("%s", r.language.Message(err.Error()))
	}
	r.runPosted()
}

// lendToCommand gives the terminal to a command that was allowed with t. It returns once run has.
func (r *repl) lendToCommand(run func()) {
	var once sync.Once
	fromTerminal(r.ctx, r, func() error {
		r.onTerminal, r.tty.DropsUnread = r.live.id, true
		defer func() { r.tty.DropsUnread = false }()
		defer r.gap()
		return r.lend(func() error { once.Do(run); return nil })
	})
	once.Do(run) // if the terminal has gone, the command's context has ended too
}

// editDraft is Ctrl+G. If the editor fails, the draft stays as it was.
func (r *repl) editDraft() {
	editor, project := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi"), r.agent.Status().Project
	file, err := os.CreateTemp("", "crucible-prompt-*.md")
	if r.failed(err) {
		return
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(r.draft.Text())
	if err = errors.Join(err, file.Close()); err == nil {
		// $EDITOR may carry arguments, so a shell reads it; the file's name stays an argument.
		err = r.lend(func() error { return proc.Interactive(project, "sh", "-c", editor+` "$1"`, "sh", file.Name()) })
	}
	if edited, unread := os.ReadFile(file.Name()); err == nil && unread == nil {
		r.draft.SetText(strings.TrimRight(string(edited), "\r\n"))
	} else {
		r.failed(errors.New(r.t("editing with %s: %v; the draft is unchanged", editor, cmp.Or(err, unread))))
	}
}
