// Package policy holds what the gate is built from: the rules, the folders, the mode, and the trust
// in a project's settings.
//
// A project's deny rules hold at once, and its grants only after the user has trusted them. Gate
// returns all of it as a value, so one decision never sees half of a change. The policy judges no
// call itself: that is perm's job.
package policy

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"sync"

	"crucible/agent/internal/config"
	"crucible/agent/internal/event"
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

// A Rule is one in force. Source is flag, user, project or session.
type Rule struct {
	perm.Rule
	Deny   bool
	Source string
}

// A Policy is safe for concurrent use.
type Policy struct {
	config  *config.Config
	out     *event.Sink
	project store.Settings // as read at start
	// Supervisor finds out, once, what this kernel can confine.
	Supervisor func() (*sandbox.Supervisor, error)
	// Own runs each change to the project's settings. It is set before the policy is shared.
	Own           func(change func())
	available     bool // the kernel can probably confine, which is cheaper to know
	hasLostDenies bool
	noticed       sync.Map // the texts of NoticeOnce

	mu                sync.Mutex // guards the fields below
	roots             perm.Roots
	rules             []Rule
	mode              perm.Mode
	plan, approveAll  bool
	trusted           bool
	tempDir, spillDir string
}

// Load gathers the rules of the flags, the user and the project.
func Load(c *config.Config, out *event.Sink) (*Policy, error) {
	userHome, _ := os.UserHomeDir()
	options, settings := c.Options, c.Get()
	_, noSandbox := sandbox.Check(false)
	p := &Policy{
		config: c, out: out, roots: perm.NewRoots(c.Project.Root, string(c.Home), userHome),
		plan: options.Plan, approveAll: options.ApproveAll,
		Supervisor: sync.OnceValues(sandbox.Probe), Own: func(change func()) { change() }, available: noSandbox == nil,
	}
	if mode := perm.Mode(cmp.Or(options.PermissionMode, settings.PermissionMode)); mode == perm.Look || mode == perm.Work {
		p.mode = mode
	}
	if !options.Inspect {
		project, warnings, err := c.Project.LoadSettings()
		out.Warn(warnings)
		if err != nil {
			return nil, &event.Error{Code: event.CodeConfig, Err: err}
		}
		p.project = project
		p.project.Deny = append(p.project.Deny, p.lostDenies()...)
	}
	if err := p.addRules(FromFlag, options.Allow, options.Deny); err != nil {
		return nil, event.Fail(event.CodeUsage, "--deny: %w", err)
	}
	if err := errors.Join(p.addRules(FromUser, settings.Allow, settings.Deny), p.addRules(FromProject, nil, p.project.Deny)); err != nil {
		return nil, &event.Error{Code: event.CodeConfig, Err: err}
	}
	for _, dir := range options.AddDirs {
		if err := p.checkAndOpen(dir); err != nil {
			return nil, event.Fail(event.CodeUsage, "--add-dir: %w", err)
		}
	}
	if c.Project.Trusts(p.project) {
		p.applyProjectGrants()
	}
	return p, nil
}

// Gate returns the gate as it stands. A later change of rules or mode shows in the next one.
func (p *Policy) Gate() perm.Gate {
	options, settings := p.config.Options, p.config.Get()
	p.mu.Lock()
	defer p.mu.Unlock()
	gate := perm.Gate{
		Roots: p.roots, Mode: p.mode, ApproveAll: p.approveAll, AskReads: !settings.AutoApprove,
		Ceiling: perm.Ceiling{
			Plan: p.plan, Inspect: options.Inspect, Tools: options.Tools, Without: options.Without,
			TempDir: p.tempDir, Spill: p.spillDir,
		},
	}
	gate.CanConfine = p.available && (p.mode == "" || p.cannotConfine(p.mode) == nil)
	if settings.Sandbox != "off" {
		gate.Ceiling.Sandbox, gate.Ceiling.Offline = settings.Sandbox, !options.SandboxNet
	}
	for _, rule := range p.rules {
		if rule.Deny {
			gate.Deny = append(gate.Deny, rule.Rule)
		} else {
			gate.Allow = append(gate.Allow, rule.Rule)
		}
	}
	return gate
}

// Hider returns the test for files that a listing or a search must leave out.
func (p *Policy) Hider() func(path string) bool { return p.Gate().Hider() }

// Roots returns the project and the added directories.
func (p *Policy) Roots() perm.Roots {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.roots
}

// SetPlan turns plan mode on or off.
func (p *Policy) SetPlan(on bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.plan = on
}

// SetApproveAll counts from the next decision.
func (p *Policy) SetApproveAll(on bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.approveAll = on
}

// SetTempDir names the sandbox's private TMPDIR, in which the file tools may write too.
func (p *Policy) SetTempDir(dir string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tempDir = dir
}

// SetSpillDir names the folder of long command output, which is read without a question.
func (p *Policy) SetSpillDir(dir string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spillDir = dir
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
