// Package agent runs a model in a loop, and puts every tool call that it makes through one gate.
//
// A front end makes an Agent, shows its events and answers its questions; it decides nothing.
// loop.go is the loop, and dispatch.go is the whole path of a call from the model to the disk.
// A sub-agent is the same loop under a lower ceiling, with nobody to ask.
package agent

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"crucible/agent/proc"
	"crucible/mcp"
	"crucible/perm"
	"crucible/store"
)

// abortGrace is what hooks and the recap get to finish in once crucible has been told to stop.
// Killing one that ignores SIGTERM takes most of another second, and all must be over within two.
const abortGrace = 800 * time.Millisecond

// Options are what the command line and the build say. Zero values leave it to the configuration.
type Options struct {
	Version, DefaultURL, UpdateURL string
	// Environ is the environment as it was at start, before the key was taken out of it.
	Environ []string

	Dir, Model                           string
	AddDirs, Allow, Deny, Tools, Without []string
	Plan, ApproveAll                     bool
	Sandbox                              string
	SandboxNet, Inspect, NoSession       bool
	MaxSteps                             int
	MaxCost                              float64

	Labels    bool                  // tell the model to close each turn with Done and Next
	KeepEmpty bool                  // keep a session that had no turn
	Servers   map[string]mcp.Server // from an editor
}

// An Agent is one project with one conversation at a time. Its methods are safe for concurrent
// use, but those that change the conversation (Turn, Compact, Clear, Resume, Rewind) must not overlap.
type Agent struct {
	options Options
	front   Front
	home    store.Home
	project store.Project

	life      context.Context // ends shortly after Abort
	abandon   context.CancelFunc
	stopOnce  sync.Once
	namesOnce sync.Once
	showing   sync.Mutex
	calls     atomic.Int64 // numbers the calls
	effects   atomic.Int64 // counts the calls that may have changed something
	writing   sync.RWMutex // held by a write, so that sub-agents never see or make half of one

	jail    jail
	hub     *mcp.Hub
	tasks   proc.Tasks
	scratch proc.Scratch
	hooks   hooks
	ledger  ledger

	statedWindows sync.Map // model id to tokens

	mu       sync.Mutex // guards the rest
	config   store.Config
	endpoint endpoint
	grants   grants
	session  *store.Session
	history  *history
	briefing *briefing
	running  *turn
	model    string // the real id of the latest turn's model
	next     string

	fixedSize int // characters of the latest system message and tool list
}

// New reads the configuration, the project's settings and its trust. It starts nothing.
func New(options Options, front Front) (*Agent, error) {
	root, err := projectRoot(options.Dir)
	if err != nil {
		return nil, fail(CodeUsage, "cannot work in that folder: %w", err)
	}
	if options.Environ == nil {
		options.Environ = os.Environ()
	}
	a := &Agent{options: options, front: front, home: store.FindHome(), session: store.Unsaved(), history: &history{}}
	a.project = a.home.Project(root)
	a.life, a.abandon = context.WithCancel(context.Background())
	userHome, _ := os.UserHomeDir()
	a.grants.roots = perm.NewRoots(root, string(a.home), userHome)
	for _, load := range []func() error{a.checkToolNames, a.loadConfig, a.loadGrants} {
		if err := load(); err != nil {
			return nil, err
		}
	}
	return a, nil
}

func projectRoot(dir string) (string, error) {
	root, err := filepath.Abs(dir)
	if err == nil {
		_, err = os.Stat(root + "/.")
	}
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(root)
}

// Start opens a session, a new one if id is empty. MCP servers, hooks and the fetch of the
// catalogue start in the background. Call it once, after Trust.
func (a *Agent) Start(id string) error {
	if err := a.startSandbox(); err != nil {
		return err
	}
	a.loadHooks()
	if err := a.open(id); err != nil {
		return err
	}
	a.startServers()
	if !a.NeedsLogin() {
		a.Router().Start(a.life)
	}
	return nil
}

// Abort makes Close quick, as it must be after a signal. It returns at once.
func (a *Agent) Abort() {
	time.AfterFunc(abortGrace, a.abandon)
	go a.stopChildren()
}

// Close ends the tasks and the servers, waits for hooks and lets go of the session.
func (a *Agent) Close() {
	a.stopChildren()
	a.tasks.KillAll() // one may have started since Abort
	a.hooks.observers.Wait()
	a.Router().Close()
	a.abandon()
	a.release(a.currentSession())
	a.scratch.Remove()
	a.jail.remove()
}

func (a *Agent) stopChildren() {
	a.stopOnce.Do(func() {
		var group sync.WaitGroup
		group.Go(a.tasks.KillAll)
		if hub := a.servers(); hub != nil {
			hub.Close()
		}
		group.Wait()
	})
}
