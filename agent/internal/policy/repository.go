package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"crucible/perm"
	"crucible/store"
)

// A settingsFile is as it was read at the start.
type settingsFile struct {
	store.SettingsFile
	source  string // of its rules
	parent  string // its folder, unless that is the project
	trusted atomic.Bool
}

// loadRepository puts the deny rules of the project's folders in force, and the grants that the user has trusted.
func (p *Policy) loadRepository() error {
	for _, dir := range p.config.Foreign {
		p.out.Noticef("no rule, instruction or skill is taken from %s, since that folder belongs to another user or to all", dir)
	}
	files, warnings, err := p.config.Home.LoadSettingsFiles(p.config.Folders)
	p.out.Warn(warnings)
	for _, read := range files {
		file := &settingsFile{SettingsFile: read, source: read.Name}
		if p.files = append(p.files, file); file.Name == perm.SettingsFile {
			file.source = FromProject
		} else if file.Folder.Root != p.config.Project.Root {
			file.parent = file.Folder.Root
		}
		err = errors.Join(err, p.addDenies(file))
		if file.Folder.Trusts(file.Settings) {
			p.applyGrants(file)
		}
	}
	return err
}

func (p *Policy) addDenies(file *settingsFile) error {
	for _, text := range file.ClaudeDeny {
		if rules, err := perm.ParseClaudeDeny(text); err != nil {
			p.out.Noticef("%s: the deny rule %q cannot be translated, and does not hold: %v", file.Name, text, err)
		} else {
			p.add(file.source, file.parent, true, rules...)
		}
	}
	if !strings.HasSuffix(file.Name, perm.SettingsFile) {
		return nil
	}
	lost := p.lostDenies(file.Folder.Root, file.Settings)
	if len(lost) > 0 {
		p.out.Noticef("%s has lost the deny rules %s since a run was killed under work. They still hold; put them back, or delete %s.deny",
			file.Name, strings.Join(lost, ", "), p.cacheOf(file.Folder.Root))
	}
	return p.addRules(file.source, file.parent, nil, append(lost, file.Deny...))
}

// warnOfUnusedDenies is for --inspect. A file that cannot be read may hold deny rules too.
func (p *Policy) warnOfUnusedDenies() {
	folders, _ := p.config.Project.Folders()
	files, _, err := p.config.Home.LoadSettingsFiles(folders)
	if err != nil || slices.ContainsFunc(files, func(f store.SettingsFile) bool { return len(f.Deny)+len(f.ClaudeDeny) > 0 }) {
		p.out.Notice("--inspect loads no settings from this repository, so its deny rules do not hold; give those that you want with --deny")
	}
}

// Files names the settings files that were read.
func (p *Policy) Files() (names []string) {
	for _, file := range p.files {
		if file.Found {
			names = append(names, file.Name)
		}
	}
	return names
}

// Trusted returns the settings files whose grants hold, the nearest first.
func (p *Policy) Trusted() (files []store.SettingsFile) {
	for _, file := range p.files {
		if file.trusted.Load() {
			files = append(files, file.SettingsFile)
		}
	}
	return files
}

// Grants are those of one file, laid out for reading.
type Grants struct{ File, Text string }

// Untrusted returns the grants that await trust.
func (p *Policy) Untrusted() (waiting []Grants) {
	for _, file := range p.files {
		if !file.trusted.Load() {
			var text bytes.Buffer
			json.Indent(&text, bytes.TrimSpace([]byte(file.Grants())), "", "  ")
			waiting = append(waiting, Grants{file.Name, text.String()})
		}
	}
	return waiting
}

// Trust agrees to the grants that Untrusted showed, not to what the files may say by now.
// They hold for this run even if the trust cannot be saved.
func (p *Policy) Trust() (err error) {
	for _, file := range p.files {
		if !file.trusted.Load() {
			p.applyGrants(file)
			err = errors.Join(err, file.Folder.Trust(file.Settings))
		}
	}
	return err
}

func (p *Policy) applyGrants(file *settingsFile) {
	file.trusted.Store(true)
	p.addRules(file.source, file.parent, file.Allow, nil)
	roots := p.Roots()
	roots.Project = file.Folder.Root
	for _, dir := range file.AdditionalDirectories {
		if file.parent != "" && !filepath.IsAbs(dir) && !strings.HasPrefix(dir+"/", "~/") {
			dir = file.parent + "/" + dir
		}
		// Skip links: git pull can retarget one after it was trusted.
		if roots.LinksOut(dir) {
			p.out.Noticef("%s: skipped the additional directory %s: a link leads out of the project; name the folder itself", file.Name, dir)
		} else if err := p.checkAndOpen(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			p.out.Noticef("%s: skipped an additional directory: %v", file.Name, err)
		}
	}
}
