// Package policy holds what the gate is built from: the rules, the folders, the mode, and the trust
// in a project's settings.
//
// A project's deny rules hold at once, and its grants only after the user has trusted them. Gate
// returns all of it as a value, so one decision never sees half of a change. The policy judges no
// call itself: that is perm's job.
package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"crucible/agent/internal/config"
	"crucible/agent/internal/event"
	"crucible/agent/proc"
	"crucible/perm"
	"crucible/perm/sandbox"
	"crucible/store"
)

// The sources of a rule or a hook.
const (
	FromFlag    = "flag"
	FromUser    = "user"
	FromProject = "project"
	FromSession = "session"
)

// A Rule is one in force. Source is flag, user, project, session, or the path of another settings file.
type Rule struct {
	perm.Rule
	Deny   bool
	Source string
}

// A Policy is safe for concurrent use.
type Policy struct {
	Supervisor func() (*sandbox.Supervisor, error) // finds out, once, what this kernel can confine
	Own        func(change func())                 // runs each change to the project's settings; set it before use

	config  *config.Config
	out     *event.Sink
	files   []*settingsFile // the nearest first
	noticed sync.Map        // the texts of NoticeOnce

	mu    sync.Mutex // guards the fields below
	gate  perm.Gate  // without its rules
	rules []Rule
}

// Load gathers the rules of the flags, the user and the repository. No command is confined before Start or SetMode.
func Load(c *config.Config, out *event.Sink) (*Policy, error) {
	userHome, _ := os.UserHomeDir()
	options, settings := c.Options, c.Get()
	p := &Policy{config: c, out: out, Supervisor: sync.OnceValues(sandbox.Probe), gate: perm.Gate{
		Roots: perm.NewRoots(c.Project.Root, string(c.Home), userHome), ApproveAll: options.ApproveAll,
		Ceiling: perm.Ceiling{Plan: options.Plan, Inspect: options.Inspect, Tools: options.Tools, Without: options.Without},
	}}
	if mode := perm.Mode(cmp.Or(options.PermissionMode, settings.PermissionMode)); mode == perm.Look || mode == perm.Work {
		p.gate.Mode = mode
	}
	if settings.Sandbox != "off" {
		p.gate.Ceiling.Sandbox, p.gate.Ceiling.Offline = settings.Sandbox, !options.SandboxNet
	}
	if err := p.addRules(FromFlag, "", options.Allow, options.Deny); err != nil {
		return nil, event.Fail(event.CodeUsage, "--deny: %w", err)
	}
	if err := errors.Join(p.addRules(FromUser, "", settings.Allow, settings.Deny), p.loadRepository()); err != nil {
		return nil, &event.Error{Code: event.CodeConfig, Err: err}
	}
	for _, dir := range options.AddDirs {
		if err := p.checkAndOpen(dir); err != nil {
			return nil, event.Fail(event.CodeUsage, "--add-dir: %w", err)
		}
	}
	return p, nil
}

// Gate returns the gate as it stands. A later change of rules or mode shows in the next one.
func (p *Policy) Gate() (gate perm.Gate) {
	p.locked(func() {
		gate = p.gate
		for _, rule := range p.rules {
			if rule.Deny {
				gate.Deny = append(gate.Deny, rule.Rule)
			} else {
				gate.Allow = append(gate.Allow, rule.Rule)
			}
		}
	})
	gate.AskReads = !p.config.Get().AutoApprove
	return gate
}

func (p *Policy) locked(use func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	use()
}

// Hider returns the test for files that a listing or a search must leave out.
func (p *Policy) Hider() func(path string) bool { return p.Gate().Hider() }

// Roots returns the project and the added directories.
func (p *Policy) Roots() perm.Roots { return p.Gate().Roots }

// SetPlan turns plan mode on or off.
func (p *Policy) SetPlan(on bool) { p.locked(func() { p.gate.Ceiling.Plan = on }) }

// SetApproveAll counts from the next decision.
func (p *Policy) SetApproveAll(on bool) { p.locked(func() { p.gate.ApproveAll = on }) }

// SetSpillDir names the folder of long command output, which is read without a question.
func (p *Policy) SetSpillDir(dir string) { p.locked(func() { p.gate.Ceiling.Spill = dir }) }

// NoticeOnce shows a notice, unless this run has shown it before.
func (p *Policy) NoticeOnce(text string) {
	if _, shown := p.noticed.LoadOrStore(text, true); !shown {
		p.out.Notice(text)
	}
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(slices.Clip(list), item)
}

// Start prepares --sandbox and the chosen mode. It fails where the sandbox would not hold, and,
// if nobody can be asked, where the mode would not.
func (p *Policy) Start(canAsk bool) error {
	if p.config.Options.Inspect {
		p.warnOfUnusedDenies()
	}
	if err := p.startSandbox(); err != nil {
		return err
	}
	gate, byFlag := p.Gate(), p.config.Options.PermissionMode != ""
	unused := gate.Ceiling.Inspect || !canAsk && (gate.ApproveAll || gate.Ceiling.Plan)
	if gate.Mode == "" || unused && !byFlag {
		return p.SetMode("")
	}
	if err := p.cannotConfine(gate.Mode); err != nil && !canAsk && !unused {
		return event.Fail(event.CodeConfig, "cannot start with --%s: %w. Allow what is needed with --allow RULE, or all with --auto-approve; "+
			"--permission-mode settings starts without the mode", gate.Mode, err)
	}
	if gate.ApproveAll && byFlag {
		p.out.Noticef("approve-all is on, so commands run free and not under %s", gate.Mode)
	}
	err := p.SetMode(gate.Mode)
	if err != nil && canAsk && !byFlag { // or config.json would keep the user out of every such folder
		p.out.Report(err)
		return p.SetMode("")
	}
	return err
}

func (p *Policy) startSandbox() error {
	gate := p.Gate()
	if gate.Ceiling.Sandbox == "" {
		return nil
	}
	enforced, err := sandbox.Check(!gate.Ceiling.Offline)
	if err != nil {
		return event.Fail(event.CodeConfig, "cannot start with --sandbox %s: %w", gate.Ceiling.Sandbox, err)
	}
	if err := p.CheckWritable(gate.Roots.Folders()...); err != nil && gate.Ceiling.Sandbox == "workspace" {
		return err
	}
	temp, err := proc.TempDir()
	if err != nil {
		return event.Fail(event.CodeStorage, "cannot make the sandbox's temporary folder; set TMPDIR: %w", err)
	}
	p.locked(func() { p.gate.Ceiling.TempDir = temp })
	p.out.Noticef("sandbox %s: %s. In a writable project, commands can change .git/ and .crucible/ too. "+
		"Your own hooks and MCP servers run free", gate.Ceiling.Sandbox, enforced)
	return nil
}

// SetMode chooses look, work or, with "", the default in which commands ask. It tells the user what will not hold.
func (p *Policy) SetMode(mode perm.Mode) error {
	if roots := p.Roots(); mode == perm.Work {
		if err := cmp.Or(roots.CheckWork(), p.CheckWritable(roots.Folders()...)); err != nil {
			return &event.Error{Code: event.CodeConfig, Err: err}
		}
	}
	obstacle := p.cannotConfine(mode)
	p.locked(func() { p.gate.Mode, p.gate.CanConfine = mode, obstacle == nil })
	if mode != "" && obstacle != nil {
		p.NoticeOnce("this system cannot confine commands, so they still ask: " + obstacle.Error())
	} else if mode == perm.Work {
		if supervisor, _ := p.Supervisor(); supervisor.Note != "" {
			p.NoticeOnce(supervisor.Note)
		}
		if len(p.Gate().DenyStarts(perm.Read, perm.Write)) > 0 {
			p.NoticeOnce("under work, read and write denies do not bind commands inside the project")
		}
	}
	return nil
}

// cannotConfine spares a plain start the full probe: there it only decides whether look is offered.
func (p *Policy) cannotConfine(mode perm.Mode) error {
	if mode == "" && strconv.IntSize == 64 {
		_, err := sandbox.Check(false)
		return err
	}
	supervisor, err := p.Supervisor()
	if err == nil && mode == perm.Work && supervisor.NoWork != nil {
		return fmt.Errorf("%w; --look works here", supervisor.NoWork)
	}
	return err
}

// CheckWritable refuses a folder from which a confined command could rewrite the rules and the trust.
func (p *Policy) CheckWritable(folders ...string) error {
	for _, own := range append(p.Roots().Private(), string(p.config.Home)) {
		for _, dir := range folders {
			if perm.Within(dir, own) || perm.Within(own, dir) {
				return event.Fail(event.CodeConfig, "confined commands could write in %s, which overlaps crucible's own %s; "+
					"work in another folder, or move CRUCIBLE_HOME", dir, own)
			}
		}
	}
	return nil
}

// Wrap puts a command line in the sandbox, if that is on.
func (p *Policy) Wrap(argv []string) []string {
	gate := p.Gate()
	if gate.Ceiling.Sandbox == "" {
		return argv
	}
	bounds := sandbox.Policy{Writable: []string{gate.Ceiling.TempDir}, Network: !gate.Ceiling.Offline}
	if gate.Ceiling.Sandbox == "workspace" {
		bounds.Writable = append(bounds.Writable, gate.Roots.Folders()...)
	}
	return bounds.Wrap(argv)
}

// WrapHelper confines a program that crucible starts for itself, such as git, since a confined
// command can have put another in its place: a folder of the PATH, such as .venv/bin, may be writable.
func (p *Policy) WrapHelper(argv []string) []string {
	if gate := p.Gate(); gate.Mode == perm.Work && gate.CanConfine {
		return sandbox.Policy{}.Wrap(argv)
	}
	return p.Wrap(argv)
}

// CacheDir returns the folder in crucible's home that holds this project's cache, or "" without a home.
func (p *Policy) CacheDir() string { return p.cacheOf(p.config.Project.Root) }

func (p *Policy) cacheOf(project string) string {
	sum := sha256.Sum256([]byte(project))
	return p.config.Home.Path(fmt.Sprintf("caches/%.40s-%x", filepath.Base(project), sum[:8]))
}

// GuardDenies copies the project's deny rules to crucible's home, in case crucible is killed before
// it has looked at what a command did to the settings. Call release once it has.
func (p *Policy) GuardDenies() (release func()) {
	settings, _, _ := p.config.Project.LoadSettings()
	lost := p.lostDenies(p.config.Project.Root, settings)
	if rules := append(lost, settings.Deny...); len(rules) > 0 && p.config.Home != "" {
		data, _ := json.Marshal(rules)
		os.WriteFile(p.CacheDir()+".deny", data, 0o600)
	}
	return func() {
		if len(lost) == 0 && p.config.Home != "" {
			os.Remove(p.CacheDir() + ".deny")
		}
	}
}

// lostDenies returns the rules that only a copy which was left behind still has.
func (p *Policy) lostDenies(project string, settings store.Settings) (lost []string) {
	if data, err := os.ReadFile(p.cacheOf(project) + ".deny"); err == nil && p.config.Home != "" {
		json.Unmarshal(data, &lost)
	}
	return slices.DeleteFunc(lost, func(rule string) bool { return slices.Contains(settings.Deny, rule) })
}
