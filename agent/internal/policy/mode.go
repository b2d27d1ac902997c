package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"crucible/agent/internal/event"
	"crucible/perm"
	"crucible/perm/sandbox"
)

// StartMode checks the mode of the flags or of config.json. Where that cannot hold, a run with
// nobody to ask does not start.
func (p *Policy) StartMode(canAsk bool) error {
	gate, byFlag := p.Gate(), p.config.Options.PermissionMode != ""
	if gate.Mode == "" {
		return nil
	}
	unused := gate.Ceiling.Inspect || !canAsk && (gate.ApproveAll || gate.Ceiling.Plan)
	if unused && !byFlag {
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

// SetMode chooses look, work or, with "", the default in which commands ask. It tells the user what will not hold.
func (p *Policy) SetMode(mode perm.Mode) error {
	roots := p.Roots()
	switch mode {
	case "", perm.Look:
	case perm.Work:
		if err := roots.CheckWork(); err != nil {
			return &event.Error{Code: event.CodeConfig, Err: err}
		}
		for _, dir := range append([]string{roots.Project}, roots.Added...) {
			if err := p.checkApartFromHome(dir); err != nil {
				return err
			}
		}
	default:
		return event.Fail(event.CodeUsage, "there is no mode %q; it is look or work", mode)
	}
	p.mu.Lock()
	p.mode = mode
	p.mu.Unlock()
	for _, caveat := range p.caveats(mode) {
		p.NoticeOnce(caveat)
	}
	return nil
}

func (p *Policy) cannotConfine(mode perm.Mode) error {
	supervisor, err := p.Supervisor()
	if err == nil && mode == perm.Work && supervisor.NoWork != nil {
		return fmt.Errorf("%w; --look works here", supervisor.NoWork)
	}
	return err
}

func (p *Policy) caveats(mode perm.Mode) (caveats []string) {
	if mode == "" {
		return nil
	}
	if err := p.cannotConfine(mode); err != nil {
		return []string{fmt.Sprintf("this system cannot confine commands, so they still ask: %v", err)}
	}
	if supervisor, _ := p.Supervisor(); mode == perm.Work && supervisor.Note != "" {
		caveats = append(caveats, supervisor.Note)
	}
	if mode == perm.Work && slices.ContainsFunc(p.Rules(), func(rule Rule) bool {
		return rule.Deny && (strings.HasPrefix(rule.String(), "read(") || strings.HasPrefix(rule.String(), "write("))
	}) {
		caveats = append(caveats, "under work, read and write denies do not bind commands inside the project")
	}
	return caveats
}

// NoticeOnce shows a notice, unless this run has shown it before.
func (p *Policy) NoticeOnce(text string) {
	if _, shown := p.noticed.LoadOrStore(text, true); !shown {
		p.out.Notice(text)
	}
}

// WrapHelper confines a program that crucible starts for itself, such as git, if a confined command
// could have put another in its place: a folder of the PATH, such as .venv/bin, can be writable.
func (p *Policy) WrapHelper(argv []string) []string {
	gate := p.Gate()
	isWritable := func(dir string) bool {
		resolved, _ := gate.Roots.Resolve(dir)
		return slices.ContainsFunc(append([]string{gate.Roots.Project}, gate.Roots.Added...), func(root string) bool {
			return perm.Within(root, dir) || perm.Within(root, resolved)
		})
	}
	if gate.Ceiling.Sandbox == "workspace" {
		return sandbox.Policy{Writable: append([]string{gate.Roots.Project}, gate.Roots.Added...)}.Wrap(argv)
	}
	if gate.Ceiling.Sandbox != "" || gate.Mode != "" && gate.CanConfine && slices.ContainsFunc(filepath.SplitList(os.Getenv("PATH")), isWritable) {
		return sandbox.Policy{}.Wrap(argv)
	}
	return argv
}

// CacheDir returns the folder in crucible's home that holds this project's cache, or "" without a home.
func (p *Policy) CacheDir() string {
	root := p.config.Project.Root
	sum := sha256.Sum256([]byte(root))
	return p.config.Home.Path(fmt.Sprintf("caches/%.40s-%x", filepath.Base(root), sum[:8]))
}

// denyCopy names the file that holds the project's deny rules while a command could change them unseen.
func (p *Policy) denyCopy() string { return p.CacheDir() + ".deny.json" }

// GuardDenies copies the project's deny rules to crucible's home, in case crucible is killed before
// it has looked at what a command did to the settings. Call release once it has.
func (p *Policy) GuardDenies() (release func()) {
	var denies []string
	for _, rule := range p.Rules() {
		if rule.Deny && rule.Source == FromProject {
			denies = append(denies, rule.String())
		}
	}
	data, _ := json.Marshal(denies)
	if len(denies) == 0 || p.config.Home == "" || p.hasLostDenies || os.WriteFile(p.denyCopy(), data, 0o600) != nil {
		return func() {}
	}
	return func() { os.Remove(p.denyCopy()) }
}

// lostDenies returns the rules of a copy that was left behind, and that the project's settings no longer have.
func (p *Policy) lostDenies() (lost []string) {
	data, err := os.ReadFile(p.denyCopy())
	if p.config.Home == "" || cmp.Or(err, json.Unmarshal(data, &lost)) != nil {
		return nil
	}
	lost = slices.DeleteFunc(lost, func(rule string) bool {
		return slices.ContainsFunc(p.project.Deny, func(kept string) bool { return canonical(kept) == rule })
	})
	if p.hasLostDenies = len(lost) > 0; p.hasLostDenies {
		p.out.Noticef("%s has lost the deny rules %s since a run was killed under work. They still hold; put them back, or delete %s",
			perm.SettingsFile, strings.Join(lost, ", "), p.denyCopy())
	}
	return lost
}
