package cli

import (
	"context"
	"strings"

	"crucible/agent/internal/text"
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
		{"sessions list", "", "list this project's sessions", 0, 0, "--all --json", call.listSessions},
		{"sessions delete", "ID", "delete a session, and what only it kept", 1, 1, "--all", call.deleteSession},
		{"sessions prune", "", "delete old sessions", 0, 0, "--older-than --all", call.pruneSessions},
		{"skill install", "SOURCE", "install a skill from a folder or a git repository", 1, 1, "--path --project --force", call.installSkill},
		{"skill list", "", "list the skills", 0, 0, "", call.listSkills},
		{"skill update", "[NAME]", "fetch one installed skill again, or all", 0, 1, "--project", call.updateSkill},
		{"skill remove", "NAME", "remove an installed skill", 1, 1, "--project", call.removeSkill},
		{"workflow list", "", "list the workflows", 0, 0, "", call.listWorkflows},
		{"workflow run", "NAME", "run a workflow, with nobody to ask", 1, 1, "", nil},
		{"agent stdio", "", "serve an editor over ACP", 0, 0, "", nil},
	}
}

// family returns the first word of the subcommand's name.
func (s subcommand) family() string { return strings.Fields(s.name)[0] }

// A flag is one row of --help.
type flag struct {
	name, short string
	value, help text.Phrase
}

type flagGroup struct {
	title text.Phrase
	flags []flag
}

// flagGroups lists the flags of a run. Subcommands take them too, where they apply.
func flagGroups() []flagGroup {
	return []flagGroup{
		{"Where and with what:", []flag{
			{"--model", "-m", "ID|auto", "auto picks by price, turn by turn"},
			{"--effort", "", "LEVEL", "how hard the model thinks, such as low or high"},
			{"--cwd", "", "DIR", "the project (default: this folder)"},
			{"--continue", "-c", "", "go on with the latest session"},
			{"--resume", "-r", "[ID]", "go on with that session, or pick one"},
			{"--resume-session", "", "ID", "go on with that session"},
			{"--no-session", "", "", "save nothing: no session, audit trail, snapshot or recap"},
		}},
		{"What it may do:", []flag{
			{"--look", "", "", "run any command unasked, where it can change nothing"},
			{"--work", "", "", "the same, but edits and commands may write in the project"},
			{"--allow", "", "RULE", "such as 'bash(go test:*)' or 'write(src/**)'; repeats"},
			{"--deny", "", "RULE", "refuse that, whatever else allows it; repeats"},
			{"--add-dir", "", "DIR", "also write there; repeats"},
			{"--permission-mode", "", "MODE", "settings, look, work, allow-all or plan"},
			{"--auto-approve", "", "", "the same as allow-all; deny rules still hold"},
			{"--yolo", "", "", "approve all, and take a workflow's steps unasked"},
			{"--tools", "", "A,B", "offer only these tools"},
			{"--disallowed-tools", "", "A,B", "offer all but these"},
			{"--sandbox", "", "MODE", "workspace, read-only or off: have the kernel confine commands (Linux)"},
			{"--sandbox-net", "", "", "let them use the network"},
			{"--inspect", "", "", "read code that you do not trust, and do nothing else"},
		}},
		{"For scripts:", []flag{
			{"-p", "", "PROMPT", "run one turn; piped input joins the prompt"},
			{"--prompt-file", "", "FILE", "the same, with the prompt from a file"},
			{"--auto", "", "", "run the default workflow"},
			{"--workflow", "", "NAME", "run that workflow"},
			{"--check", "", "COMMAND", "succeed only if this does; the model gets three more tries"},
			{"--output-format", "", "FORMAT", "text or stream-json"},
			{"--max-turns", "", "N", "model calls in a turn (default 50)"},
			{"--max-cost", "", "USD", "stop when the run has cost this much"},
			{"--timeout", "", "DURATION", "stop after, say, 10m"},
			{"--strict", "", "", "fail on a refusal, or on anything else that leaves the work incomplete"},
			{"--stdin", "", "", "wait for piped input, however slow"},
		}},
		{"About crucible:", []flag{
			{"--help", "-h", "", "show this; behind a subcommand, show its own help"},
			{"--version", "-v", "", "show the version"},
		}},
	}
}

// subcommandFlags lists the flags that only the subcommands which name them take.
func subcommandFlags() []flag {
	return []flag{
		{"--json", "", "", "print JSON"},
		{"--yes", "", "", "agree without being asked"},
		{"--turn", "", "N", "go back to before that turn (default: the last)"},
		{"--only", "", "PART", "files or conversation"},
		{"--force", "", "", "overwrite what is in the way"},
		{"--older-than", "", "AGE", "such as 30d"},
		{"--all", "", "", "in every project"},
		{"--path", "", "DIR", "the skill's folder inside the source"},
		{"--project", "", "", "the project's skills, and not your own"},
	}
}
