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
	"sync/atomic"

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
	Supervisor func() (*sandbox.Supervisor, error) // finds out, once, what this kernel can confine
	Own        func(change func())                 // runs each change to the project's settings; set it before use

	config  *config.Config
	out     *event.Sink
	project store.Settings // as read at start
	noticed sync.Map       // the texts of NoticeOnce
	trusted atomic.Bool

	mu    sync.Mutex // guards the fields below
	gate  perm.Gate  // without its rules
	rules []Rule
}

// Load gathers the rules of the flags, the user and the project. No command is confined before Start or SetMode.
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
	if !options.Inspect {
		project, warnings, err := c.Project.LoadSettings()
		out.Warn(warnings)
		if err != nil {
			return nil, &event.Error{Code: event.CodeConfig, Err: err}
		}
		p.project = project
	}
	if err := p.addRules(FromFlag, options.Allow, options.Deny); err != nil {
		return nil, event.Fail(event.CodeUsage, "--deny: %w", err)
	}
	if err := errors.Join(p.addRules(FromUser, settings.Allow, settings.Deny), p.addRules(FromProject, nil, p.projectDenies())); err != nil {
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
