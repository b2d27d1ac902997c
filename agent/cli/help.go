package cli

import (
	"context"
	"os"
	"slices"
	"strings"

	"crucible/agent/internal/text"
	"crucible/agent/term"
	"crucible/store"
)

// A subcommand is one row of the table behind dispatch, usage errors and --help.
type subcommand struct {
	name       string
	args, help text.Phrase
	min, max   int    // how many arguments it takes
	flags      string // that only subcommands take
	// run is nil for a front end, which makes its own agent.
	run func(call, context.Context) error
}

func subcommands() []subcommand {
	return []subcommand{
		{"models", "", "list the endpoint's models", 0, 0, "--json", call.models},
		{"permissions check", "KIND TARGET", "show the verdict on a call; KIND is bash, read, write, fetch, mcp or spawn", 1, 2, "", call.check},
		{"trust", "", "review and trust the project's settings", 0, 0, "--yes", call.trust},
		{"audit", "[ID]", "list each call of a session, by default the latest", 0, 1, "--json", call.audit},
		{"rewind", "[ID]", "take a session's files and conversation back", 0, 1, "--turn --only --force", call.rewind},
		{"sessions list", "", "list this project's sessions", 0, 0, "--all", call.listSessions},
		{"sessions delete", "ID", "delete a session, and what only it kept", 1, 1, "--all", call.deleteSession},
		{"sessions prune", "", "delete old sessions", 0, 0, "--older-than --all", call.pruneSessions},
		{"skill install", "SOURCE", "install a skill from a folder or a git repository", 1, 1, "--path --project --force", call.changeSkills},
		{"skill list", "", "list the skills", 0, 0, "", call.listSkills},
		{"skill update", "[NAME]", "fetch one installed skill again, or all", 0, 1, "--project", call.changeSkills},
		{"skill remove", "NAME", "remove an installed skill", 1, 1, "--project", call.changeSkills},
		{"workflow list", "", "list the workflows", 0, 0, "", call.listWorkflows},
		{"workflow run", "NAME", "run a workflow, with nobody to ask", 1, 1, "", nil},
		{"agent stdio", "", "serve an editor over ACP", 0, 0, "", nil},
	}
}

// A flag is one row of the table behind the parser and --help. A row without a name is a heading.
type flag struct {
	name, short string
	value, help text.Phrase
	into        any // a pointer to where the value goes, or a function that takes it; nil for a mode's short form
}

// runFlags lists the flags of a run. Subcommands take them too, where they apply.
func (l *commandLine) runFlags() []flag {
	return []flag{
		{help: "Where and with what:"},
		{"--model", "-m", "ID|auto", "auto picks by price, turn by turn", &l.Model},
		{"--effort", "", "LEVEL", "how hard the model thinks, such as low or high", &l.Effort},
		{"--cwd", "", "DIR", "the project (default: this folder)", &l.Dir},
		{"--continue", "-c", "", "go on with the latest session", &l.resumeLatest},
		{"--resume", "-r", "[ID]", "go on with that session, or pick one", &l.session},
		{"--resume-session", "", "ID", "go on with that session", &l.session},
		{"--fork", "", "", "go on in a copy of that session", &l.Fork},
		{"--no-session", "", "", "save nothing: no session, audit trail, snapshot or recap", &l.NoSession},
		{help: "What it may do:"},
		{"--look", "", "", "run any command unasked, where it can change nothing", nil},
		{"--work", "", "", "the same, but edits and commands may write in the project", nil},
		{"--allow", "", "RULE", "such as 'bash(go test:*)' or 'write(src/**)'; repeats", &l.Allow},
		{"--deny", "", "RULE", "refuse that, whatever else allows it; repeats", &l.Deny},
		{"--add-dir", "", "DIR", "also write there; repeats", &l.AddDirs},
		{"--permission-mode", "", "MODE", "settings, look, work, allow-all or plan",
			oneOf(&l.mode, "settings", "look", "work", "allow-all", "plan")},
		{"--auto-approve", "", "", "the same as allow-all; deny rules still hold", &l.ApproveAll},
		{"--yolo", "", "", "approve all, and take a workflow's steps unasked", &l.yolo},
		{"--tools", "", "A,B", "offer only these tools", list(&l.Tools)},
		{"--disallowed-tools", "", "A,B", "offer all but these", list(&l.Without)},
		{"--sandbox", "", "MODE", "workspace, read-only or off: have the kernel confine commands (Linux)",
			oneOf(&l.Sandbox, "workspace", "read-only", "off")},
		{"--sandbox-net", "", "", "let them use the network", &l.SandboxNet},
		{"--inspect", "", "", "read code that you do not trust, and do nothing else", &l.Inspect},
		{help: "For scripts:"},
		{"-p", "", "PROMPT", "run one turn; piped input joins the prompt", &l.prompt},
		{"--prompt-file", "", "FILE", "the same, with the prompt from a file", &l.promptFile},
		{"--auto", "", "", "run the default workflow", &l.auto},
		{"--workflow", "", "NAME", "run that workflow", &l.workflow},
		{"--check", "", "COMMAND", "succeed only if this does; the model gets three more tries", &l.check},
		{"--output-format", "", "FORMAT", "text or stream-json", oneOf(&l.format, "text", "stream-json")},
		{"--max-turns", "", "N", "model calls in a turn (default 50)", &l.MaxSteps},
		{"--max-cost", "", "USD", "stop when the run has cost this much", &l.MaxCost},
		{"--timeout", "", "DURATION", "stop after, say, 10m", &l.timeout},
		{"--strict", "", "", "fail on a refusal, or on anything else that leaves the work incomplete", &l.strict},
		{"--stdin", "", "", "wait for piped input, however slow", &l.stdin},
		{help: "About crucible:"},
		{"--help", "-h", "", "show this; behind a subcommand, show its own help", &l.help},
		{"--version", "-v", "", "show the version", &l.version},
	}
}

// subcommandFlags lists the flags that only the subcommands which name them take.
func (l *commandLine) subcommandFlags() []flag {
	return []flag{
		{"--json", "", "", "print JSON", &l.json},
		{"--yes", "", "", "agree without being asked", &l.yes},
		{"--turn", "", "N", "go back to before that turn (default: the last)", &l.turn},
		{"--only", "", "PART", "files or conversation", oneOf(&l.only, "files", "conversation")},
		{"--force", "", "", "overwrite what is in the way", &l.force},
		{"--older-than", "", "AGE", "such as 30d", &l.olderThan},
		{"--all", "", "", "in every project", &l.all},
		{"--path", "", "DIR", "the skill's folder inside the source", &l.path},
		{"--project", "", "", "the project's skills, and not your own", &l.project},
	}
}

// The help's second column starts at helpIndent, and ends before helpWidth.
const helpIndent, helpWidth = 29, 80

// userLanguage reads only the user's own config. If that is broken, the locale decides.
func userLanguage() text.Language {
	config, _, _ := store.FindHome().LoadConfig()
	return text.Choose(config.Language, os.Getenv)
}

// helpFor returns the help of the subcommands that words name, or else all of it.
func helpFor(words []string, language text.Language) string {
	rows := []flag{{help: "Crucible is a coding agent for the terminal."}, {help: "Usage:"},
		{name: "crucible", value: "[PROMPT]", help: "talk to it"}, {name: "crucible -p", value: "PROMPT", help: "run one turn, and exit"}}
	for _, sub := range subcommands() {
		rows = append(rows, flag{name: "crucible " + sub.name, value: sub.args, help: sub.help})
	}
	rows = append(append(rows, new(commandLine).runFlags()...), flag{help: "Environment: CRUCIBLE_BASE_URL, CRUCIBLE_API_KEY, " +
		"CRUCIBLE_MODEL, and\nCRUCIBLE_HOME (default ~/.config/crucible), which holds config.json."})
	if subs := named(words); len(subs) > 0 {
		rows = []flag{{help: "Usage:"}}
		for _, sub := range subs {
			rows = append(rows, flag{name: sub.form(language), help: sub.help})
		}
		rows = append(append(rows, flag{help: "Flags:"}), flagsOf(subs...)...)
		rows = append(rows, flag{name: "--cwd", value: "DIR", help: "the project (default: this folder)"},
			flag{help: "crucible --help lists the flags for the model and for permissions."})
	}
	page := ""
	for _, row := range rows {
		page += row.describe(language) + "\n"
	}
	return strings.TrimPrefix(page, "\n")
}

// named returns the subcommand that words start with, or else those that share their first word.
func named(words []string) (family []subcommand) {
	for _, sub := range subcommands() {
		if name := strings.Fields(sub.name); len(words) >= len(name) && slices.Equal(words[:len(name)], name) {
			return []subcommand{sub}
		} else if len(words) > 0 && words[0] == name[0] {
			family = append(family, sub)
		}
	}
	return family
}

// form writes how a subcommand is called.
func (s subcommand) form(language text.Language) string {
	form := strings.TrimSpace("crucible " + s.name + " " + language.Sprintf(s.args))
	for _, f := range flagsOf(s) {
		form += " [" + strings.TrimSpace(f.name+" "+language.Sprintf(f.value)) + "]"
	}
	return form
}

func flagsOf(subs ...subcommand) []flag {
	return slices.DeleteFunc(new(commandLine).subcommandFlags(), func(f flag) bool { return !slices.ContainsFunc(subs, f.belongsTo) })
}

func (f flag) belongsTo(s subcommand) bool { return slices.Contains(strings.Fields(s.flags), f.name) }

// describe writes a heading behind a blank line, or else a name and its value with the help folded into the second column.
func (f flag) describe(language text.Language) (rows string) {
	if f.name == "" {
		return "\n" + language.Sprintf(f.help)
	}
	row := "  " + strings.TrimSpace(strings.TrimPrefix(f.short+", "+f.name, ", ")+" "+language.Sprintf(f.value))
	for i, word := range strings.Fields(language.Sprintf(f.help)) {
		if used := term.Width(row); i == 0 && used >= helpIndent-1 || used+1+term.Width(word) >= helpWidth {
			rows, row = rows+row+"\n", ""
		}
		row += strings.Repeat(" ", max(1, helpIndent-term.Width(row))) + word
	}
	return rows + row
}
