// Package guard is the only way from a tool to the outside world.
//
// Resolve turns a call into the request that will be judged, and has no effect. Do then takes it
// down these steps, and stops at the first that fails:
//
//  1. The gate decides, and the user is asked if it says so (ask.go).
//  2. The verdict is recorded, and put on disk before anything that can change something.
//  3. A write is locked, compared with what was approved, snapshotted and committed (write.go).
//  4. The tool runs, with a grant for the target that was judged (perform.go, grant.go).
//  5. Hooks run, the outcome is recorded, and the result is masked and bounded.
//
// The guard never ends a turn itself. When the record cannot be kept, Outcome.Stop tells its caller to.
package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"crucible/agent/internal/call"
	"crucible/agent/internal/children"
	"crucible/agent/internal/event"
	"crucible/agent/internal/hooks"
	"crucible/agent/internal/shorten"
	"crucible/agent/skill"
	"crucible/mcp"
	"crucible/perm"
	"crucible/store"
)

// A Guard serves one project, and is safe for concurrent use.
type Guard struct {
	Policy    Policy
	Children  Children
	Hooks     *hooks.Hooks
	Out       *event.Sink
	Mask      func(string) string
	Transport func() http.RoundTripper
	UserAgent string
	NoIgnore  bool // searches read no .gitignore
	// Keep stores content that could not be written in a private file, and returns its path.
	Keep func(name string, content []byte) (string, error)

	files sync.RWMutex // held by a write, so that sub-agents never see or make half of one
}

// A Policy supplies the gate, and learns from the user's answers.
type Policy interface {
	Gate() perm.Gate
	Hider() func(path string) bool
	Remember(event.Answer, perm.Choices)
}

// Children runs what the guard has allowed in other processes.
type Children interface {
	Run(context.Context, children.Command, call.Wait) (call.Report, error)
	Await(ctx context.Context, taskID string, wait call.Wait) (call.Report, error)
	Servers() *mcp.Hub
	Own(change func()) // marks a change of files as crucible's own
}

// A Journal is the session's record, and what a rewind needs.
type Journal interface {
	AddVerdict(id string, decision store.Decision) error
	AddOutcome(id, outcome string, partial bool) error
	Sync() error
	BeforeWrite(path, content string, appending bool) error // takes the snapshot
	Written(path string) error
	BeforeCommand(context.Context) (done func(), err error) // for a command that can write
	Pause() (resume func())                                 // what changes until resume is a person's work
}

// A Caller is the agent that makes a call: its record, its ceiling, and whom it may ask.
type Caller struct {
	Journal   Journal
	SessionID string
	Front     event.Front
	Skills    []skill.Skill
	Spawn     func(context.Context, []call.Subtask) call.Result
	ReadOnly  bool

	name string // of a sub-agent
}

// Child returns the caller of a sub-agent. It may do no more than c, starts no others, and asks nobody.
func (c Caller) Child(name string, readOnly bool) Caller {
	c.name, c.ReadOnly, c.Front, c.Spawn = name, c.ReadOnly || readOnly, event.Front{}, nil
	return c
}

// Gate returns the gate as it stands, under the caller's ceiling.
func (g *Guard) Gate(c Caller) perm.Gate {
	gate := g.Policy.Gate()
	gate.Ceiling.ReadOnly, gate.Ceiling.NoSpawn = c.ReadOnly, c.Spawn == nil
	return gate
}

// An Action is a call together with the request that it will be judged by. Only Resolve makes one,
// so what runs is what was judged.
type Action struct {
	call    call.Call
	request perm.Request
	remote  mcp.Item

	IsCheck       bool // the user's own command, from --check: it needs no rule, and is confined as the model's are
	NeedsTerminal bool // a command that is always asked about, and runs only on the user's terminal
}

// Request returns what the gate will be asked.
func (a Action) Request() perm.Request { return a.request }

// KindOf returns the kind of permission that an operation needs.
func KindOf(op call.Op) perm.Kind {
	return map[call.Op]perm.Kind{
		call.Read: perm.Read, call.Bash: perm.Bash, call.Fetch: perm.Fetch, call.Spawn: perm.Spawn,
		call.Write: perm.Write, call.Edit: perm.Write, call.Append: perm.Write,
		call.MCP: perm.MCP, call.Resource: perm.MCP,
		call.Task: perm.Free, call.Resources: perm.Free, call.Skill: perm.Free, call.AskUser: perm.Free,
	}[op]
}

// Resolve works out what a call would touch, from its operation and its target. It has no effect.
func (g *Guard) Resolve(c call.Call) (a Action, err error) {
	a = Action{call: c, request: perm.Request{Tool: c.Tool, Kind: KindOf(c.Op), Target: c.Target}}
	switch c.Op {
	case call.Read, call.Write, call.Edit, call.Append:
		a.request, err = g.Policy.Gate().Roots.Request(c.Tool, a.request.Kind, c.Target)
		a.request.Edit = c.Op == call.Edit
	case call.Bash:
		a.request.Outside = c.Outside != ""
	case call.MCP:
		remotes := g.Children.Servers().Tools()
		i := slices.IndexFunc(remotes, func(remote mcp.Item) bool { return remote.Name == c.Tool })
		if i < 0 {
			return Action{}, fmt.Errorf("no MCP server offers %s any more", c.Tool)
		}
		a.remote = remotes[i]
		a.request.Target, a.request.ReadOnly = a.remote.Server+":"+a.remote.Remote, a.remote.ReadOnly
	case call.Resource:
		a.request.Target, a.request.ReadOnly = c.Target+":resources", true
	case call.Spawn:
		var lines []string
		a.request.ReadOnly = true
		for _, task := range c.Tasks {
			lines = append(lines, task.Type+": "+task.Prompt)
			a.request.ReadOnly = a.request.ReadOnly && task.ReadOnly()
		}
		a.request.Target = strings.Join(lines, "\n")
	}
	return a, err
}

// An Outcome is what became of a call.
type Outcome struct {
	call.Result
	Err      error // the failure that Text reports, unless that is a command's or a server's own
	Ran      bool  // it was allowed and started
	Duration time.Duration
	Change   *event.Change // what a write did
	Report   call.Report   // on a command or a task; it is not masked
	Install  string        // the command with which the user can finish a write that the system refused

	Refusal string // why the call was not allowed
	Stop    error  // why the turn must end
}

// A job is one call on its way through the guard.
type job struct {
	Action
	guard   *Guard
	caller  Caller
	started event.Event

	confine      perm.Mode
	onTerminal   bool
	afterCommand func() // from BeforeCommand
	approved     *draft // the write that the user was shown
	outcome      Outcome
}

// Do judges an action and, if that allows it, runs it. started is the call's ToolStarted event.
func (g *Guard) Do(ctx context.Context, caller Caller, started event.Event, action Action) Outcome {
	j := &job{Action: action, guard: g, caller: caller, started: started}
	for {
		if err := j.authorize(ctx); err != nil {
			return j.finish(err)
		}
		if err := j.perform(ctx); !errors.Is(err, errOutdated) {
			return j.finish(err)
		}
	}
}

// Reject records a call that cannot even be judged, and makes cause its result.
func (g *Guard) Reject(caller Caller, started event.Event, cause error) Outcome {
	j := &job{guard: g, caller: caller, started: started}
	j.request.Target = started.Target
	return j.finish(j.notRun(cause.Error(), cause))
}

// resultSlack leaves room for a tool's own note on a cut, and for what a hook adds.
const resultSlack = 1500

// finish makes the result valid, not empty, free of keys and no larger than a result may be.
func (j *job) finish(err error) Outcome {
	o := j.outcome
	if err != nil {
		o.Err, o.Result = err, call.Result{Text: err.Error(), Shown: o.Refusal, Failed: true}
	}
	if j.request.Kind == perm.Bash && j.request.Target != j.call.Target {
		fate := "this ran in its place"
		if !o.Ran {
			fate = "neither it nor this version was run"
		}
		o.Text = "The user edited the command, and " + fate + ":\n" + j.request.Target + "\n\n" + o.Text
	}
	o.Text = strings.ToValidUTF8(j.guard.Mask(cmp.Or(o.Text, "(no output)")), "\uFFFD")
	if len(o.Text) > call.MaxResult+resultSlack {
		o.Text = shorten.To(o.Text, call.MaxResult)
	}
	return o
}

func (j *job) recordVerdict(id, target string, verdict perm.Verdict) error {
	return j.stopIfUnrecorded(j.caller.Journal.AddVerdict(id, store.Decision{
		Tool: j.started.Tool, Kind: string(j.request.Kind), Target: j.guard.Mask(target), Agent: j.caller.name,
		Verdict: verdict.Decision.String(), By: j.guard.Mask(verdict.By), Confined: string(verdict.Confine),
	}))
}

// notRun records why a call was not judged, and returns cause.
func (j *job) notRun(why string, cause error) error {
	j.recordVerdict(j.started.ID, j.request.Target, perm.Verdict{By: "not run: " + store.Abridge(why, 60)})
	return cause
}

// stopIfUnrecorded ends the turn if the session cannot be written: nothing may happen off the record.
func (j *job) stopIfUnrecorded(err error) error {
	err = event.StorageError(err)
	j.outcome.Stop = cmp.Or(j.outcome.Stop, err)
	return err
}
