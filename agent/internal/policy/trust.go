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
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.trusted {
		return store.Settings{}
	}
	return p.project
}

// Untrusted returns the project's grants, laid out for reading, while they await trust.
func (p *Policy) Untrusted() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var text bytes.Buffer
	if !p.trusted {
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
	p.mu.Lock()
	p.trusted = true
	p.mu.Unlock()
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
