package children

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"crucible/agent/internal/call"
	"crucible/agent/internal/confine"
	"crucible/agent/internal/gitwatch"
	"crucible/agent/proc"
	"crucible/perm"
	"crucible/perm/sandbox"
)

// confined is the state of the commands under look and work.
type confined struct {
	mu      sync.Mutex // guards the fields below
	space   confine.Space
	hasWork bool // the cache and the git folder have been looked up
	runs    map[*proc.Process]confinedRun

	// These last while a command under work, or what it left running, may be alive.
	writers       []*sandbox.Run
	watches       map[string]*gitwatch.Watch // by folder
	releaseDenies func()
}

type confinedRun struct {
	*sandbox.Run
	mode perm.Mode
}

// start runs one of the model's commands, confined as its verdict says.
func (c *Children) start(command Command) (*proc.Process, error) {
	if c.isStopped() {
		return nil, errStopped
	}
	if command.Confine != "" {
		return c.startConfined(command.Script, command.Confine)
	}
	shell := c.Shell()
	shell.Scratch = &c.scratch
	return shell.Start(command.Script)
}

// startConfined needs no Wrap under --sandbox, as both modes allow less than that does.
func (c *Children) startConfined(script string, mode perm.Mode) (*proc.Process, error) {
	gate := c.policy.Gate()
	supervisor, err := c.policy.Supervisor()
	if err != nil {
		return nil, fmt.Errorf("nothing was run, as it cannot be confined: %w", err)
	}
	space, err := c.spaceFor(mode, gate.Roots)
	if err != nil {
		return nil, fmt.Errorf("nothing was run: %w", err)
	}
	bounds, complete := space.Policy(gate, mode, script)
	if !complete {
		c.policy.NoticeOnce(fmt.Sprintf("read denies with wildcards bind commands only for the first %d files here; name the folder in the rule", confine.MaxSearched))
	}

	c.confined.mu.Lock()
	defer c.confined.mu.Unlock()
	if mode == perm.Work {
		if err := c.watch(space.Shared(gate.Roots)); err != nil {
			return nil, fmt.Errorf("nothing was run: %w", err)
		}
	}
	runs := make(chan *sandbox.Run, 2) // the script's, and perhaps later that of a cat
	p, err := proc.Shell{Dir: gate.Roots.Project, Scratch: &c.scratch, Launch: func(cmd *exec.Cmd) error {
		bounds := bounds
		if cmd.Stdout == nil { // the cat, which only reads a pipe
			bounds.Writable, bounds.Work = nil, false
		}
		cmd.Env = space.Environ(cmd.Env, mode)
		run, err := supervisor.Start(bounds, cmd)
		runs <- run
		return err
	}}.Start(script)
	if err != nil {
		return nil, err
	}
	run := <-runs
	if c.confined.runs[p] = (confinedRun{run, mode}); mode == perm.Work {
		c.confined.writers = append(c.confined.writers, run)
	}
	return p, nil
}

// spaceFor makes the folders that a mode needs, the first time. The git folder is settled before
// any command has been able to change what leads to it.
func (c *Children) spaceFor(mode perm.Mode, roots perm.Roots) (_ confine.Space, err error) {
	c.confined.mu.Lock()
	defer c.confined.mu.Unlock()
	space := &c.confined.space
	if _, missing := os.Stat(space.Temp); missing != nil {
		if space.Temp, err = proc.TempDir(); err != nil {
			return *space, fmt.Errorf("cannot make a temporary folder; set TMPDIR: %w", err)
		}
	}
	if mode == perm.Work && !c.confined.hasWork {
		c.confined.hasWork, space.Git = true, gitwatch.OutsideFolder(roots)
		if c.config.Get().Sandbox != "off" || c.policy.CheckWritable(space.Git) != nil {
			space.Git = ""
		}
	}
	if dir := c.policy.CacheDir(); mode == perm.Work && os.MkdirAll(dir, 0o700) == nil { // without it, a cache in Temp serves
		space.Cache, _ = filepath.EvalSymlinks(dir)
	}
	space.PassEnv = c.config.Get().PassEnv
	return *space, nil
}

// explain adds to the report on a command what its confinement had to do with it.
func (c *Children) explain(p *proc.Process, report *call.Report) {
	c.policy.SetSpillDir(c.scratch.Dir())
	c.confined.mu.Lock()
	run, isConfined := c.confined.runs[p]
	if !report.GoesOn() {
		delete(c.confined.runs, p)
	}
	c.confined.mu.Unlock()
	if isConfined {
		explainRefusals(run, c.policy.Roots(), report)
	} else if report.State == call.Ended && !report.OK && c.sandboxTemp() != "" {
		report.Note = "[This ran in the sandbox. If it must write elsewhere or use the network, the user can pass --add-dir DIR or --sandbox-net.]"
	}
}

func explainRefusals(run confinedRun, roots perm.Roots, report *call.Report) {
	refusals := confine.Relevant(run.Refusals(), roots)
	if len(refusals) == 0 {
		return
	}
	blocked := fmt.Sprintf("%s blocked: %s", run.mode, confine.Describe(refusals, roots))
	advice := "If that is needed, call bash with outside and a reason"
	if strings.HasPrefix(refusals[0].Target, "/tmp/") && !perm.Within(roots.Project, refusals[0].Target) {
		advice = "Temporary files go in $TMPDIR. Otherwise, call bash with outside and a reason"
	}
	report.Note = fmt.Sprintf("[%s. %s.]", blocked, advice)
	// The status says more than this if the command failed, or an earlier one of its last pipeline.
	if report.Status == "exit status 0" || report.State != call.Ended && report.State != call.TimedOut {
		return
	}
	report.Blocked = blocked
	beyondWork := func(r sandbox.Refusal) bool { return r.What != "listen" && !perm.Within(roots.Project, r.Target) }
	if run.mode == perm.Look && !slices.ContainsFunc(refusals, beyondWork) && roots.CheckWork() == nil {
		report.Blocked += "; --work would permit it"
	}
}

// endConfined ends what confined commands left running, and then has the last look at what they did.
func (c *Children) endConfined() {
	c.confined.mu.Lock()
	temp := c.confined.space.Temp
	c.confined.mu.Unlock()
	if temp == "" {
		return
	}
	supervisor, _ := c.policy.Supervisor()
	supervisor.Close()
	c.reviewAtExit()
	removeTree(temp)
}
