package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"crucible/agent/internal/event"
	"crucible/perm"
	"crucible/store"
)

// Rules lists the rules in force.
func (p *Policy) Rules() (rules []Rule) {
	p.locked(func() { rules = slices.Clone(p.rules) })
	return rules
}

// addRules skips a malformed allow rule, and fails on a malformed deny rule.
func (p *Policy) addRules(source, parent string, allow, deny []string) error {
	for i, text := range slices.Concat(deny, allow) {
		isDeny := i < len(deny)
		switch rule, err := perm.ParseRule(text); {
		case err == nil:
			p.add(source, parent, isDeny, rule)
		case isDeny:
			return err
		default:
			p.out.Noticef("skipped an allow rule (%s): %v", source, err)
		}
	}
	return nil
}

// add puts rules in force. If they are from a parent folder, their paths start there.
func (p *Policy) add(source, parent string, deny bool, rules ...perm.Rule) {
	for _, rule := range rules {
		p.locked(func() { p.rules = append(p.rules, Rule{rule.From(parent, deny), deny, source}) })
	}
}

// Remember puts in force, and saves, what the user's answer to a question means for later calls.
func (p *Policy) Remember(answer event.Answer, choices perm.Choices) {
	var rules []string
	var err error
	switch answer {
	case event.Always:
		rules = choices.Always
		if choices.Dir != "" {
			err = p.openAndSave(choices.Dir)
		}
	case event.AlwaysBase:
		rules = choices.Base
	case event.Never:
		rules = choices.Never
	case event.Everything:
		p.SetApproveAll(true)
	case event.LookMode:
		err = cmp.Or(p.SetMode(perm.Look), p.config.Home.SaveConfig(store.Setting{Key: "permissionMode", Value: perm.Look}))
	}
	for _, rule := range rules {
		err = cmp.Or(err, p.AddRule(rule, answer == event.Never))
	}
	if err != nil {
		p.out.Noticef("the answer could not be saved: %v", err)
	}
}

// AddRule puts a rule in force, and saves it in the project's settings.
func (p *Policy) AddRule(text string, deny bool) error {
	rule, err := perm.ParseRule(text)
	if err != nil {
		return err
	}
	list := func(s *store.Settings) *[]string { return &s.Allow }
	if deny {
		list = func(s *store.Settings) *[]string { return &s.Deny }
	}
	source := p.save(rule.String(), list, !deny)
	isSame := func(r Rule) bool { return r.String() == rule.String() && r.Deny == deny && r.Source == source }
	p.locked(func() { p.rules = append(slices.DeleteFunc(p.rules, isSame), Rule{rule, deny, source}) })
	return nil
}

// RemoveRule takes a rule of the project or the session out of force, and out of the settings.
func (p *Policy) RemoveRule(text string) (err error) {
	meant, malformed := perm.ParseRule(text)
	matches := func(other string) bool {
		rule, _ := perm.ParseRule(other)
		return other == text || malformed == nil && rule.String() == meant.String()
	}
	isMeant := func(r Rule) bool { return matches(r.String()) && (r.Source == FromProject || r.Source == FromSession) }
	var settings store.Settings
	if !p.config.Options.Inspect {
		settings, _, err = p.config.Project.LoadSettings()
	}
	remove := func(s *store.Settings) {
		s.Allow, s.Deny = slices.DeleteFunc(s.Allow, matches), slices.DeleteFunc(s.Deny, matches)
	}
	if slices.ContainsFunc(append(settings.Allow, settings.Deny...), matches) {
		p.Own(func() { _, err = p.config.Project.ChangeSettings(remove) })
	} else if err == nil && !slices.ContainsFunc(p.Rules(), isMeant) {
		err = fmt.Errorf("the project has no rule %s; those of a flag or of another file are changed there", text)
	}
	if err == nil {
		p.locked(func() { p.rules = slices.DeleteFunc(p.rules, isMeant) })
	}
	return err
}

// save adds an item to a list of the project's settings. It returns FromProject if the item will hold
// at the next start. If not, it tells the user and returns FromSession.
func (p *Policy) save(item string, list func(*store.Settings) *[]string, needsTrust bool) (source string) {
	trusted, err := false, errors.New("--inspect writes nothing into the project")
	add := func(s *store.Settings) { *list(s) = appendNew(*list(s), item) }
	if !p.config.Options.Inspect {
		p.Own(func() { trusted, err = p.config.Project.ChangeSettings(add) })
	}
	if err == nil && needsTrust && !trusted {
		err = fmt.Errorf("%s has other grants that you have not trusted (see crucible trust)", perm.SettingsFile)
	}
	if err != nil {
		p.out.Noticef("%s holds for this session only: %v", item, err)
		return FromSession
	}
	return FromProject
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
	p.save(resolved, func(s *store.Settings) *[]string { return &s.AdditionalDirectories }, true)
	return nil
}

func (p *Policy) open(resolved string) {
	p.locked(func() { p.gate.Roots.Added = appendNew(p.gate.Roots.Added, resolved) })
}
