package policy

import (
	"errors"
	"slices"

	"crucible/agent/internal/event"
	"crucible/perm"
	"crucible/store"
)

// AddDir lets the model write in a folder, and saves that in the project's settings.
func (p *Policy) AddDir(dir string) (string, error) {
	if p.config.Options.Inspect || p.config.Get().Sandbox == "read-only" {
		return "", errors.New("no folder can be opened for writing under --inspect or a read-only sandbox")
	}
	resolved, err := p.Roots().CheckAdd(dir)
	if err != nil {
		return "", err
	}
	return resolved, p.openAndSave(resolved)
}

// checkAndOpen opens a folder for writing in this run, if it may be added.
func (p *Policy) checkAndOpen(dir string) error {
	resolved, err := p.Roots().CheckAdd(dir)
	if err == nil {
		p.open(resolved)
	}
	return err
}

// openAndSave takes a folder that has passed CheckAdd. It need not exist yet.
func (p *Policy) openAndSave(resolved string) error {
	if err := p.CheckWritable(resolved); err != nil {
		return err
	}
	p.open(resolved)
	p.save(resolved, true, func(s *store.Settings) { s.AdditionalDirectories = appendNew(s.AdditionalDirectories, resolved) })
	return nil
}

func (p *Policy) open(resolved string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.roots.Added = appendNew(slices.Clip(p.roots.Added), resolved)
}

// CheckWritable refuses a folder from which a command under --sandbox or work could rewrite the rules and the trust.
func (p *Policy) CheckWritable(dir string) error {
	if p.config.Get().Sandbox != "workspace" && p.Gate().Mode != perm.Work {
		return nil
	}
	return p.checkApartFromHome(dir)
}

func (p *Policy) checkApartFromHome(dir string) error {
	home := p.config.Home
	if home == "" {
		return nil
	}
	resolved, _ := p.Roots().Resolve(string(home))
	if perm.Within(dir, resolved) || perm.Within(dir, string(home)) || perm.Within(resolved, dir) {
		return event.Fail(event.CodeConfig, "confined commands could write in %s, which overlaps crucible's own home %s; "+
			"work in another folder, or move CRUCIBLE_HOME", dir, home)
	}
	for _, name := range []string{"config.json", "projects"} { // either may be a link into a folder of dotfiles
		if target, _ := p.Roots().Resolve(home.Path(name)); perm.Within(dir, target) {
			return event.Fail(event.CodeConfig, "confined commands could write %s, to which %s leads; "+
				"work in another folder, or set CRUCIBLE_HOME", target, home.Path(name))
		}
	}
	return nil
}
