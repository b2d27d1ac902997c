package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"

	"crucible/perm"
	"crucible/store"
)

// Trusted returns the project's settings if their grants hold, and empty ones if not.
func (p *Policy) Trusted() store.Settings {
	if !p.trusted.Load() {
		return store.Settings{}
	}
	return p.project
}

// Untrusted returns the project's grants, laid out for reading, while they await trust.
func (p *Policy) Untrusted() string {
	var text bytes.Buffer
	if !p.trusted.Load() {
		json.Indent(&text, bytes.TrimSpace([]byte(p.project.Grants())), "", "  ")
	}
	return text.String()
}

// Trust agrees to the grants that Untrusted showed, not to what the file may say by now.
// They hold for this run even if the trust cannot be saved.
func (p *Policy) Trust() error {
	p.applyProjectGrants()
	return p.config.Project.Trust(p.project)
}

func (p *Policy) applyProjectGrants() {
	p.trusted.Store(true)
	p.addRules(FromProject, p.project.Allow, nil)
	for _, dir := range p.project.AdditionalDirectories {
		// Skip links: git pull can retarget one after it was trusted.
		if p.Roots().LinksOut(dir) {
			p.out.Noticef("%s: skipped the additional directory %s: a link leads out of the project; name the folder itself", perm.SettingsFile, dir)
		} else if err := p.checkAndOpen(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			p.out.Noticef("%s: skipped an additional directory: %v", perm.SettingsFile, err)
		}
	}
}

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
	gate := p.Gate()
	if err := p.CheckWritable(resolved); err != nil && (gate.Ceiling.Sandbox == "workspace" || gate.Mode == perm.Work) {
		return err
	}
	p.open(resolved)
	p.save(resolved, true, func(s *store.Settings) { s.AdditionalDirectories = appendNew(s.AdditionalDirectories, resolved) })
	return nil
}

func (p *Policy) open(resolved string) {
	p.locked(func() { p.gate.Roots.Added = appendNew(p.gate.Roots.Added, resolved) })
}
