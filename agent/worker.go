package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"crucible/agent/proc"
	"crucible/agent/tool"
	"crucible/llm"
	"crucible/perm"
	"crucible/store"
)

// A worker is one model at work for one turn: the main agent, or a sub-agent.
type worker struct {
	*Agent
	turn     *turn
	session  *store.Session
	history  *history
	readOnly bool
	// A sub-agent has a name such as "2/7", and reports progress under the id of the spawning call.
	name, parent string

	model   string
	system  string
	tools   []tool.Tool // also those above the ceiling, so that it is the gate that refuses them
	offered []llm.Tool
	fixed   int // characters of system and offered
	repeats repeats

	current      string // the id of the call in progress
	cannotShrink bool   // a compaction failed in this turn
}

func (a *Agent) mainWorker(t *turn, readOnly bool) *worker {
	w := &worker{Agent: a, turn: t, session: a.currentSession(), history: a.currentHistory(), readOnly: readOnly}
	w.equip(a.brief().fileTools)
	a.namesOnce.Do(w.checkMCPNames)
	return w
}

func (w *worker) isMain() bool { return w.name == "" }

// gate returns the agent's gate under this worker's ceiling.
func (w *worker) gate() perm.Gate {
	gate := w.Gate()
	gate.Ceiling.ReadOnly, gate.Ceiling.NoSpawn = w.readOnly, !w.isMain()
	return gate
}

// equip fixes the tools and the system message for the turn.
func (w *worker) equip(fileTools []tool.Tool) {
	b := w.brief()
	commands := tool.Commands{Shell: w.confinedShell(), Tasks: &w.tasks}
	commands.Shell.Scratch = &w.scratch
	if w.jail.on() {
		commands.Hint = "[This ran in the sandbox. If it must write elsewhere or use the network, the user can pass --add-dir DIR or --sandbox-net.]"
	}
	w.tools = slices.Concat(fileTools, commands.Tools(), []tool.Tool{tool.Fetch(w.connection().client.Transport(), w.userAgent()), tool.Spawn(w.spawn)})
	if len(b.skills) > 0 {
		w.tools = append(w.tools, tool.LoadSkill(b.skills))
	}
	if w.isMain() && w.front.AskUser != nil {
		w.tools = append(w.tools, tool.AskUser(w.front.AskUser))
	}
	if hub := w.servers(); hub != nil {
		w.tools = append(w.tools, tool.MCP(hub)...)
	}
	gate := w.gate()
	for _, t := range w.tools {
		if gate.Offers(t.Name, t.Kind, t.ReadOnly) {
			w.offered = append(w.offered, llm.Tool{Name: t.Name, Description: t.Description, Parameters: t.Schema})
			w.fixed += 64 + len(t.Name) + len(t.Description) + len(t.Schema)
		}
	}
	w.system = w.systemMessage(b)
	w.fixed += len(w.system)
}

func (w *worker) offers(name string) bool {
	return slices.ContainsFunc(w.offered, func(t llm.Tool) bool { return t.Name == name })
}

func (a *Agent) fileTools() []tool.Tool {
	return tool.Files{
		Roots:    a.Roots(),
		Hides:    func(path string) bool { return a.Gate().Hides(path) },
		NoIgnore: a.options.Inspect,
		Keep:     keepForSudo,
	}.Tools()
}

// keepForSudo saves content that the system would not let crucible write. It outlasts the run.
func keepForSudo(name string, content []byte) (string, error) {
	dir, err := proc.TempDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, filepath.Base(name))
	return path, os.WriteFile(path, content, 0o600)
}

func (a *Agent) checkToolNames() error {
	known := strings.Fields("read_file ls glob grep write_file edit_file bash await_task fetch_url " +
		"load_skill spawn_subagents ask_user list_mcp_resources read_mcp_resource")
	for _, name := range slices.Concat(a.options.Tools, a.options.Without) {
		if !slices.Contains(known, name) && !strings.HasPrefix(name, "mcp__") {
			return fail(CodeUsage, "unknown tool %q; the tools are %s, mcp__SERVER and mcp__SERVER__TOOL", name, strings.Join(known, ", "))
		}
	}
	return nil
}

// checkMCPNames is the rest of checkToolNames, for when the servers have listed their tools.
// A misspelt name would otherwise leave a tool on that the user meant to turn off.
func (w *worker) checkMCPNames() {
	for _, name := range slices.Concat(w.options.Tools, w.options.Without) {
		only := perm.Gate{Ceiling: perm.Ceiling{Tools: []string{name}}}
		named := func(t tool.Tool) bool { return only.Offers(t.Name, t.Kind, t.ReadOnly) }
		if strings.HasPrefix(name, "mcp__") && !slices.ContainsFunc(w.tools, named) {
			w.noticef("%s, in --tools or --disallowed-tools, names no tool of a connected MCP server", name)
		}
	}
}

// record adds a message to the history, and to the session file if it is the main conversation's.
func (w *worker) record(message llm.Message) error {
	w.history.add(message)
	if !w.isMain() {
		return nil
	}
	return storageError(w.session.AddMessage(message))
}

// emit shows the main agent's events, and of a sub-agent's only a line for each call.
func (w *worker) emit(event Event) {
	switch {
	case w.isMain():
		w.show(event)
	case event.Kind == ToolStarted:
		w.progress(event.Tool+" "+store.Abridge(event.Target, 80), false)
	}
}
