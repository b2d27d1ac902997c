// Package tool offers the agent's tools to a program that judges their calls itself.
//
// Deprecated: the agent runs its tools through its guard, and no longer uses this package. It is
// kept for programs that were written against it, and runs the same tools through a guard that allows all.
package tool

import (
	"context"
	"encoding/json"
	"net/http"

	"crucible/agent/internal/call"
	"crucible/agent/internal/children"
	"crucible/agent/internal/event"
	"crucible/agent/internal/guard"
	"crucible/agent/internal/tools"
	"crucible/agent/proc"
	"crucible/agent/skill"
	"crucible/mcp"
	"crucible/perm"
)

// MaxResult is the size in bytes that a result keeps to, not counting the note on a cut.
const MaxResult = call.MaxResult

// AwaitTask is the name of the one tool that it makes sense to call again and again.
const AwaitTask = tools.AwaitTask

// A Tool is one function offered to the model.
type Tool struct {
	Name        string
	Description string
	Schema      json.RawMessage
	Kind        perm.Kind
	ReadOnly    bool // an MCP server's claim that the tool changes nothing
	Prepare     func(args json.RawMessage) (Action, error)
}

// An Action is a call that is ready to be judged. Request, Preview and Run are bound to the same
// resolved values, so what runs is what was judged.
type Action struct {
	Request perm.Request
	// Preview is set for writes. It reads the file and returns what Run would do to it.
	Preview func() (Change, error)
	// Run carries the call out. Its error is a result for the model, as its text would have been.
	Run func(ctx context.Context) (Result, error)
}

// A Result is what the model is told.
type Result struct {
	Text    string
	Failed  bool // the call ran, and Text reports a failure
	Partial bool // read_file showed only a part of the file
}

// A Change is a write to one file, as text for a person to read.
type Change = event.Change

// A Subtask is the work of one sub-agent.
type Subtask = call.Subtask

// Files gives the model the file system.
type Files struct {
	Roots    perm.Roots
	Hides    func(path string) bool // files that listings and searches leave out; may be nil
	NoIgnore bool                   // read no .gitignore
	// Keep stores content that could not be written, in a private file. It may be nil.
	Keep func(name string, content []byte) (path string, err error)
}

// Tools returns read_file, ls, glob, grep, write_file and edit_file.
// Unlike the agent's, this write_file replaces a file that was not read: the caller is the judge of that.
func (f Files) Tools() []Tool {
	return host{files: f}.adapt((&tools.Files{ReplaceUnread: true}).Tools()...)
}

// Commands gives the model a shell.
type Commands struct {
	Shell proc.Shell
	Tasks *proc.Tasks
	Hint  string // added to the result of a command that failed
}

// Tools returns bash and await_task.
func (c Commands) Tools() []Tool {
	return host{Commands: &children.Commands{
		Tasks: c.Tasks,
		Start: func(command children.Command) (*proc.Process, error) { return c.Shell.Start(command.Script) },
		Explain: func(_ *proc.Process, report *call.Report) {
			if report.State == call.Ended && !report.OK {
				report.Note = c.Hint
			}
		},
	}}.adapt(tools.Bash(), tools.Await())
}

// Fetch returns fetch_url.
func Fetch(transport http.RoundTripper, userAgent string) Tool {
	return host{transport: transport, userAgent: userAgent}.adapt(tools.Fetch())[0]
}

// MCP returns the tools of the servers that are connected now.
func MCP(hub *mcp.Hub) []Tool {
	var all []tools.Tool
	for _, remote := range hub.Tools() {
		all = append(all, tools.Remote(remote.Name, remote.Description, remote.Schema, remote.ReadOnly))
	}
	if hub.HasResources() {
		all = append(all, tools.ListResources(), tools.ReadResource())
	}
	return host{hub: hub}.adapt(all...)
}

// LoadSkill returns the tool that reads one of these skills.
func LoadSkill(skills []skill.Skill) Tool {
	var names []string
	for _, s := range skills {
		names = append(names, s.Name)
	}
	return host{caller: guard.Caller{Skills: skills}}.adapt(tools.LoadSkill(names))[0]
}

// Spawn returns the tool that hands tasks to sub-agents through run.
func Spawn(run func(context.Context, []Subtask) Result) Tool {
	return host{caller: guard.Caller{Spawn: func(ctx context.Context, tasks []Subtask) call.Result {
		result := run(ctx, tasks)
		return call.Result{Text: result.Text, Failed: result.Failed, Partial: result.Partial}
	}}}.adapt(tools.Spawn())[0]
}

// AskUser returns the tool that puts a question to the user through ask.
func AskUser(ask func(ctx context.Context, question string) (string, error)) Tool {
	return host{caller: guard.Caller{Front: event.Front{AskUser: ask}}}.adapt(tools.AskUser())[0]
}
