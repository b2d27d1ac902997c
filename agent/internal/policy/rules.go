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
func (p *Policy) addRules(source string, allow, deny []string) error {
	for i, text := range slices.Concat(deny, allow) {
		isDeny := i < len(deny)
		switch rule, err := perm.ParseRule(text); {
		case err == nil:
			p.enforce(Rule{rule, isDeny, source})
		case isDeny:
			return err
		default:
			p.out.Noticef("skipped an allow rule (%s): %v", source, err)
		}
	}
	return nil
}

func (p *Policy) enforce(rule Rule) { p.locked(func() { p.rules = append(p.rules, rule) }) }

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
	name, source := rule.String(), FromSession
	if p.save(name, !deny, func(s *store.Settings) {
		if deny {
			s.Deny = appendNew(s.Deny, name)
		} else {
			s.Allow = appendNew(s.Allow, name)
		}
	}) {
		source = FromProject
	}
	if !slices.ContainsFunc(p.Rules(), func(r Rule) bool { return r.String() == name && r.Deny == deny && r.Source == source }) {
		p.enforce(Rule{rule, deny, source})
	}
	return nil
}

// RemoveRule takes a rule of the project or the session out of force, and out of the settings.
func (p *Policy) RemoveRule(text string) error {
	found := false
	matches := func(other string) bool { return canonical(other) == canonical(text) }
	if !p.config.Options.Inspect {
		settings, _, err := p.config.Project.LoadSettings()
		if found = slices.ContainsFunc(append(settings.Allow, settings.Deny...), matches); found {
			_, err = p.changeSettings(func(s *store.Settings) {
				s.Allow, s.Deny = slices.DeleteFunc(s.Allow, matches), slices.DeleteFunc(s.Deny, matches)
			})
		}
		if err != nil {
			return err
		}
	}
	isMeant := func(rule Rule) bool {
		return matches(rule.String()) && (rule.Source == FromProject || rule.Source == FromSession)
	}
	if !found && !slices.ContainsFunc(p.Rules(), isMeant) {
		return fmt.Errorf("the project has no rule %s; those of a flag or of config.json are changed there", text)
	}
	p.locked(func() { p.rules = slices.DeleteFunc(p.rules, isMeant) })
	return nil
}

func (p *Policy) changeSettings(change func(*store.Settings)) (trusted bool, err error) {
	p.Own(func() { trusted, err = p.config.Project.ChangeSettings(change) })
	return trusted, err
}

func canonical(text string) string {
	if rule, err := perm.ParseRule(text); err == nil {
		return rule.String()
	}
	return text
}

// save changes the project's settings. It reports whether the change will hold at the next start,
// and tells the user if not.
func (p *Policy) save(what string, needsTrust bool, change func(*store.Settings)) bool {
	trusted, err := false, errors.New("--inspect writes nothing into the project")
	if !p.config.Options.Inspect {
		trusted, err = p.changeSettings(change)
	}
	if err == nil && needsTrust && !trusted {
		err = fmt.Errorf("%s has other grants that you have not trusted (see crucible trust)", perm.SettingsFile)
	}
	if err != nil {
		p.out.Noticef("%s holds for this session only: %v", what, err)
	}
	return err == nil
}
