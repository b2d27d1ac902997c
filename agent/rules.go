package agent

import (
	"errors"
	"fmt"
	"slices"

	"crucible/perm"
	"crucible/store"
)

// Rules lists the rules in force.
func (a *Agent) Rules() []Rule {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.grants.rules)
}

// AddRule puts a rule in force, and saves it in the project's settings.
func (a *Agent) AddRule(text string, deny bool) error {
	rule, err := perm.ParseRule(text)
	if err != nil {
		return err
	}
	source := fromSession
	if a.save(rule.String(), !deny, func(s *store.Settings) {
		if deny {
			s.Deny = withNew(s.Deny, rule.String())
		} else {
			s.Allow = withNew(s.Allow, rule.String())
		}
	}) {
		source = fromProject
	}
	if !slices.ContainsFunc(a.Rules(), func(r Rule) bool { return r.String() == rule.String() && r.Deny == deny && r.Source == source }) {
		a.enforce(Rule{rule, deny, source})
	}
	return nil
}

// RemoveRule takes a rule of the project or the session out of force, and out of the settings.
func (a *Agent) RemoveRule(text string) error {
	name, found := canonical(text), false
	if !a.options.Inspect {
		matches := func(saved string) bool { return canonical(saved) == name }
		settings, _, err := a.project.LoadSettings()
		if found = slices.ContainsFunc(append(settings.Allow, settings.Deny...), matches); found {
			_, err = a.project.ChangeSettings(func(s *store.Settings) {
				s.Allow, s.Deny = slices.DeleteFunc(s.Allow, matches), slices.DeleteFunc(s.Deny, matches)
			})
		}
		if err != nil {
			return err
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	count := len(a.grants.rules)
	a.grants.rules = slices.DeleteFunc(a.grants.rules, func(rule Rule) bool {
		return rule.String() == name && (rule.Source == fromProject || rule.Source == fromSession)
	})
	if !found && len(a.grants.rules) == count {
		return fmt.Errorf("the project has no rule %s; those of a flag or of config.json are changed there", text)
	}
	return nil
}

func canonical(text string) string {
	if rule, err := perm.ParseRule(text); err == nil {
		return rule.String()
	}
	return text
}

// AddDir lets the model write in a folder, and saves that in the project's settings.
func (a *Agent) AddDir(dir string) (string, error) {
	if a.options.Inspect || a.settings().Sandbox == "read-only" {
		return "", errors.New("no folder can be opened for writing under --inspect or a read-only sandbox")
	}
	resolved, err := a.Roots().CheckAdd(dir)
	if err != nil {
		return "", err
	}
	return resolved, a.keepDir(resolved)
}

// keepDir adds and saves a folder that has been checked. It need not exist yet.
func (a *Agent) keepDir(resolved string) error {
	if err := a.checkWritable(resolved); err != nil {
		return err
	}
	a.addResolved(resolved)
	a.save(resolved, true, func(s *store.Settings) { s.AdditionalDirectories = withNew(s.AdditionalDirectories, resolved) })
	return nil
}

// save changes the project's settings. It reports whether the change will hold at the next start,
// and tells the user if not.
func (a *Agent) save(what string, needsTrust bool, change func(*store.Settings)) bool {
	trusted, err := false, errors.New("--inspect writes nothing into the project")
	if !a.options.Inspect {
		trusted, err = a.project.ChangeSettings(change)
	}
	if err == nil && needsTrust && !trusted {
		err = fmt.Errorf("%s has other grants that you have not trusted (see crucible trust)", perm.SettingsFile)
	}
	if err != nil {
		a.noticef("%s holds for this session only: %v", what, err)
	}
	return err == nil
}
