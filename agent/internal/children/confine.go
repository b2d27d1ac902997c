package children

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"crucible/agent/diff"
	"crucible/agent/internal/call"
	"crucible/agent/internal/confine"
	"crucible/agent/internal/event"
	"crucible/agent/internal/gitwatch"
	"crucible/agent/proc"
	"crucible/perm"
	"crucible/perm/sandbox"
)

// confined is the state of the commands under look and work.
type confined struct {
	sync.Mutex
	space   confine.Space
	findGit sync.Once
	runs    sync.Map // the confinedRun of each *proc.Process

	// These last while a command under work, or what it left running, may be alive.
	writers       []*sandbox.Run
	watch         gitwatch.Watch
	releaseDenies func()
}

type confinedRun struct {
	*sandbox.Run
	mode        perm.Mode
	searchedAll bool // for what read denies cover
}

// start runs one of the model's commands, confined as its verdict says. Under --sandbox a confined
// one needs no Wrap, as both modes allow less than that does.
func (c *Children) start(command Command) (*proc.Process, error) {
	if c.stopped.Load() {
		return nil, errStopped
	}
	shell := c.Shell()
	shell.Scratch = &c.scratch
	if command.Confine == "" {
		return shell.Start(command.Script)
	}
	supervisor, err := c.policy.Supervisor()
	gate := c.policy.Gate()
	c.confined.Lock()
	defer c.confined.Unlock()
	if err = cmp.Or(err, c.prepare(command.Confine, gate)); err != nil {
		return nil, fmt.Errorf("nothing was run, as it cannot be confined: %w", err)
	}
	space := c.confined.space
	bounds, complete := space.Policy(gate, command.Confine, command.Script)
	var run *sandbox.Run
	shell.Wrap, shell.Launch = nil, func(cmd *exec.Cmd) (err error) {
		if cmd.Env = space.Environ(cmd.Env, command.Confine); run == nil {
			run, err = supervisor.Start(bounds, cmd)
		} else { // the cat that takes what a leftover prints
			_, err = supervisor.Start(sandbox.Policy{Hidden: bounds.Hidden}, cmd)
		}
		return err
	}
	p, err := shell.Start(command.Script)
	if err != nil {
		return nil, err
	}
	if c.confined.runs.Store(p, confinedRun{run, command.Confine, complete}); bounds.Work {
		c.confined.writers = append(c.confined.writers, run)
	}
	return p, nil
}

// prepare makes the folders that a mode needs, and for work starts the watch. The git folder is
// settled once, before any command has been able to change what leads to it.
func (c *Children) prepare(mode perm.Mode, gate perm.Gate) (err error) {
	state := &c.confined
	state.space.PassEnv = c.config.Get().PassEnv
	if _, missing := os.Stat(state.space.Temp); missing != nil {
		state.space.Temp, err = proc.TempDir()
	}
	if err != nil || mode != perm.Work {
		return err
	}
	state.findGit.Do(func() {
		if git := gitwatch.OutsideFolder(gate.Roots); gate.Ceiling.Sandbox == "" && c.policy.CheckWritable(git) == nil {
			state.space.Git = git
		}
	})
	if dir := c.policy.CacheDir(); os.MkdirAll(dir, 0o700) == nil { // without it, a cache in Temp serves
		state.space.Cache, _ = filepath.EvalSymlinks(dir)
	}
	if state.releaseDenies == nil {
		state.releaseDenies = c.policy.GuardDenies()
	}
	for _, folder := range append(gate.Roots.Folders(), state.space.Git) {
		err = cmp.Or(err, state.watch.Add(folder))
	}
	return err
}

// explain adds to the report on a command what its confinement had to do with it.
func (c *Children) explain(p *proc.Process, report *call.Report) {
	c.policy.SetSpillDir(c.scratch.Dir())
	stored, _ := c.confined.runs.Load(p)
	run, isConfined := stored.(confinedRun)
	if !report.GoesOn() {
		c.confined.runs.Delete(p)
	}
	if isConfined && !run.searchedAll {
		c.policy.NoticeOnce(fmt.Sprintf("read denies with wildcards bind commands only for the first %d files here", confine.MaxSearched))
	}
	if gate := c.policy.Gate(); isConfined {
		run.explain(gate.Roots, report)
	} else if report.State == call.Ended && !report.OK && gate.Ceiling.Sandbox != "" {
		report.Note = "[This ran in the sandbox. If it must write elsewhere or use the network, " +
			"the user can pass --add-dir DIR or --sandbox-net.]"
	}
}

// housekeeping has parts of the paths that toolchains try to write in passing, and do well without.
// A $ stands for the end of the path.
const housekeeping = `~/go$ ~/.cargo$ /pkg/mod/cache/lock$ /.package-cache /.global-cache /.rustc_info.json$ /CACHEDIR.TAG$
	.pytest_cache pytest-cache-files- /var/cache/man/ /coredump_filter$ /.mypy_cache /.ruff_cache`

func (run confinedRun) explain(roots perm.Roots, report *call.Report) {
	var parts []string
	workPermits := run.mode == perm.Look && roots.CheckWork() == nil
	// The status says more than "0" if an earlier command of the last pipeline failed.
	failed, routine := report.Status != "exit status 0", strings.Fields(housekeeping)
	if !failed || report.Status == "exit status 1" && strings.Contains(report.Script, "diff") {
		routine = append(routine, "/index.lock$") // git diff tries to refresh the index, and exits 1 for a difference
	}
	roots.UserHome, _ = roots.Resolve("~")
	for _, refusal := range run.Refusals() {
		shown := roots.Show(refusal.Target)
		if !slices.ContainsFunc(routine, func(part string) bool { return strings.Contains(shown+"$", part) }) {
			parts = append(parts, fmt.Sprintf("%s %.200q", refusal.What, shown))
			workPermits = workPermits && (refusal.What == "listen" || perm.Within(roots.Project, refusal.Target))
		}
	}
	if len(parts) == 0 {
		return
	}
	blocked := fmt.Sprintf("%s blocked: %s", run.mode, someOf(parts, 4))
	report.Note = "[" + blocked + ". Temporary files go in $TMPDIR. If the rest is needed, call bash with outside and a reason.]"
	if workPermits {
		blocked += "; --work would permit it"
	}
	if failed && (report.State == call.Ended || report.State == call.TimedOut) {
		report.Blocked = blocked
	}
}

func someOf(items []string, limit int) string {
	if len(items) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), len(items)-limit)
	}
	return strings.Join(items, ", ")
}

// Own runs a change that crucible makes to the project itself, so that no command is blamed for it.
func (c *Children) Own(change func()) {
	c.confined.Lock()
	defer c.confined.Unlock()
	c.confined.watch.Accept(change)
}

// changes returns what has happened to the watched files. If nothing has, and no writer was alive
// when it began to look, the watch ends: from then on, a change is a person's own.
func (c *Children) changes() (changes []gitwatch.Change, description, difference string) {
	state := &c.confined
	state.Lock()
	defer state.Unlock()
	state.writers = slices.DeleteFunc(state.writers, func(run *sandbox.Run) bool { return !run.Alive() })
	if changes = state.watch.Changes(); len(changes) == 0 && len(state.writers) == 0 && state.releaseDenies != nil {
		state.releaseDenies()
		state.watch, state.releaseDenies = gitwatch.Watch{}, nil
	}
	var names []string
	var lines strings.Builder
	for i, change := range changes {
		names = append(names, fmt.Sprintf("%s %q", change.How, c.policy.Roots().Show(change.Path)))
		fmt.Fprintln(&lines, names[i])
		for _, line := range diff.Unified(change.Old, change.New, 1) {
			fmt.Fprintf(&lines, "%c %s\n", line.Op, line.Text)
		}
	}
	return changes, "a command under work " + someOf(names, 10), lines.String()
}

// Review deals with what confined commands have done to git's hooks and config and to .crucible/,
// and returns what the model should be told of that. Unless the user says to keep it, it is undone.
func (c *Children) Review(ctx context.Context, front event.Front) (note string) {
	for range 3 { // the next round ends the watch, or finds what came meanwhile
		changes, description, difference := c.changes()
		if len(changes) == 0 {
			break
		}
		keep := front.Undo != nil && ctx.Err() == nil && !front.Undo(ctx, description, difference) && ctx.Err() == nil
		var err error
		c.confined.Lock()
		if keep {
			c.confined.watch.Keep(changes)
		} else {
			err = c.confined.watch.Undo()
		}
		c.confined.Unlock()
		if err != nil {
			c.out.Noticef("%s, and not all of that could be undone: %v", description, err)
		} else if !keep {
			c.out.Noticef("%s; that was undone, since git and crucible run what these files name", description)
			note = "This was undone: " + description + ". To change git's hooks or config, or .crucible/, call bash with outside " +
				"and a reason. A setting for one command needs neither: git -c NAME=VALUE."
		}
	}
	return note
}
