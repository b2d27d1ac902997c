package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"crucible/agent/internal/event"
	"crucible/agent/proc"
	"crucible/perm"
	"crucible/perm/sandbox"
)

// Start prepares --sandbox and the chosen mode. It fails where the sandbox would not hold, and,
// if nobody can be asked, where the mode would not.
func (p *Policy) Start(canAsk bool) error {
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
	for _, name := range []string{"", "config.json", "projects"} { // each may be a link into a folder of dotfiles
		path := p.config.Home.Path(name)
		target, _ := p.Roots().Resolve(path)
		for _, dir := range folders {
			if path != "" && (perm.Within(dir, path) || perm.Within(dir, target) || perm.Within(target, dir)) {
				return event.Fail(event.CodeConfig, "confined commands could write in %s, which overlaps crucible's own %s; "+
					"work in another folder, or move CRUCIBLE_HOME", dir, target)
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
func (p *Policy) CacheDir() string {
	sum := sha256.Sum256([]byte(p.config.Project.Root))
	return p.config.Home.Path(fmt.Sprintf("caches/%.40s-%x", filepath.Base(p.config.Project.Root), sum[:8]))
}

// GuardDenies copies the project's deny rules to crucible's home, in case crucible is killed before
// it has looked at what a command did to the settings. Call release once it has.
func (p *Policy) GuardDenies() (release func()) {
	settings, _, _ := p.config.Project.LoadSettings()
	if data, _ := json.Marshal(settings.Deny); len(settings.Deny) > 0 && p.config.Home != "" {
		os.WriteFile(p.CacheDir()+".deny", data, 0o600)
		return func() { os.Remove(p.CacheDir() + ".deny") }
	}
	return func() {}
}

// projectDenies returns the deny rules of the project's settings, and those of a copy that was left behind.
func (p *Policy) projectDenies() []string {
	var copied []string
	if data, err := os.ReadFile(p.CacheDir() + ".deny"); err == nil && p.config.Home != "" {
		json.Unmarshal(data, &copied)
	}
	lost := slices.DeleteFunc(copied, func(rule string) bool { return slices.Contains(p.project.Deny, rule) })
	if len(lost) > 0 {
		p.out.Noticef("%s has lost the deny rules %s since a run was killed under work. They still hold; put them back, or delete %s.deny",
			perm.SettingsFile, strings.Join(lost, ", "), p.CacheDir())
	}
	return append(lost, p.project.Deny...)
}
