package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"

	"crucible/perm"
	"crucible/store"
)

// The sources of a rule or a hook.
const (
	fromFlag    = "flag"
	fromUser    = "user"
	fromProject = "project"
	fromSession = "session"
)

// grants are what the gate is built from.
type grants struct {
	roots            perm.Roots
	rules            []Rule
	plan, approveAll bool
	project          store.Settings // as read at start
	trusted          bool
}

// A Rule is one in force. Source is flag, user, project or session.
type Rule struct {
	perm.Rule
	Deny   bool
	Source string
}

// loadGrants takes the project's denies at once, and its grants only if they are trusted.
func (a *Agent) loadGrants() error {
	a.grants.plan, a.grants.approveAll = a.options.Plan, a.options.ApproveAll
	if !a.options.Inspect {
		settings, warnings, err := a.project.LoadSettings()
		a.warn(warnings)
		if err != nil {
			return &Error{CodeConfig, err}
		}
		a.grants.project = settings
	}
	if err := a.addRules(fromFlag, a.options.Allow, a.options.Deny); err != nil {
		return fail(CodeUsage, "--deny: %w", err)
	}
	err := errors.Join(a.addRules(fromUser, a.config.Allow, a.config.Deny), a.addRules(fromProject, nil, a.grants.project.Deny))
	if err != nil {
		return &Error{CodeConfig, err}
	}
	for _, dir := range a.options.AddDirs {
		if err := a.addRoot(dir); err != nil {
			return fail(CodeUsage, "--add-dir: %w", err)
		}
	}
	if a.project.Trusts(a.grants.project) {
		a.applyProjectGrants()
	}
	return nil
}

func (a *Agent) applyProjectGrants() {
	a.mu.Lock()
	a.grants.trusted = true
	a.mu.Unlock()
	settings := a.trusted()
	a.addRules(fromProject, settings.Allow, nil)
	for _, dir := range settings.AdditionalDirectories {
		// Trust covers the name, and a pull can change where a link of that name leads.
		if a.Roots().LinksOut(dir) {
			a.noticef("%s: skipped the additional directory %s: a link leads out of the project; name the folder itself", perm.SettingsFile, dir)
		} else if err := a.addRoot(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			a.noticef("%s: skipped an additional directory: %v", perm.SettingsFile, err)
		}
	}
}

// addRules skips a malformed allow rule, and fails on a malformed deny rule.
func (a *Agent) addRules(source string, allow, deny []string) error {
	for i, text := range slices.Concat(deny, allow) {
		switch rule, err := perm.ParseRule(text); {
		case err == nil:
			a.enforce(Rule{rule, i < len(deny), source})
		case i < len(deny):
			return err
		default:
			a.noticef("skipped an allow rule (%s): %v", source, err)
		}
	}
	return nil
}

func (a *Agent) enforce(rule Rule) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.grants.rules = append(a.grants.rules, rule)
}

func (a *Agent) addRoot(dir string) error {
	resolved, err := a.Roots().CheckAdd(dir)
	if err == nil {
		a.addResolved(resolved)
	}
	return err
}

func (a *Agent) addResolved(dir string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.grants.roots.Added = withNew(slices.Clip(a.grants.roots.Added), dir)
}

func withNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// trusted returns the project's settings if their grants hold, and empty ones if not.
func (a *Agent) trusted() store.Settings {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.grants.trusted {
		return store.Settings{}
	}
	return a.grants.project
}

// Untrusted returns the project's grants, laid out for reading, while they await trust.
func (a *Agent) Untrusted() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	var text bytes.Buffer
	if !a.grants.trusted {
		json.Indent(&text, bytes.TrimSpace([]byte(a.grants.project.Grants())), "", "  ")
	}
	return text.String()
}

// Trust agrees to the grants that Untrusted showed, not to what the file may say by now.
// They hold for this run even if the trust cannot be saved.
func (a *Agent) Trust() error {
	a.applyProjectGrants()
	return a.project.Trust(a.trusted())
}

// Gate returns the gate as it stands. It is a value: a change of rules or mode shows in the next one.
func (a *Agent) Gate() perm.Gate {
	a.mu.Lock()
	defer a.mu.Unlock()
	gate := perm.Gate{
		Roots: a.grants.roots, ApproveAll: a.grants.approveAll, AskReads: !a.config.AutoApprove,
		Ceiling: perm.Ceiling{
			Plan: a.grants.plan, Inspect: a.options.Inspect, Tools: a.options.Tools, Without: a.options.Without,
			TempDir: a.jail.temp, Spill: a.scratch.Dir(),
		},
	}
	if a.config.Sandbox != "off" {
		gate.Ceiling.Sandbox, gate.Ceiling.Offline = a.config.Sandbox, !a.options.SandboxNet
	}
	for _, rule := range a.grants.rules {
		if rule.Deny {
			gate.Deny = append(gate.Deny, rule.Rule)
		} else {
			gate.Allow = append(gate.Allow, rule.Rule)
		}
	}
	return gate
}

// Roots returns the project and the added directories.
func (a *Agent) Roots() perm.Roots {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.grants.roots
}

// SetPlan turns plan mode on or off. The gate follows at once, and the tool list at the next turn.
func (a *Agent) SetPlan(on bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.grants.plan = on
}

// SetApproveAll counts from the next decision.
func (a *Agent) SetApproveAll(on bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.grants.approveAll = on
}
