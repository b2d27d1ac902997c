package agent

import "crucible/perm"

// Gate returns the gate as it stands. It is a value: a change of rules or mode shows in the next one.
func (a *Agent) Gate() perm.Gate { return a.policy.Gate() }

// Roots returns the project and the added directories.
func (a *Agent) Roots() perm.Roots { return a.policy.Roots() }

// AwaitingTrust returns the grants of each settings file that the user has not trusted.
func (a *Agent) AwaitingTrust() []Grants { return a.policy.Untrusted() }

// Untrusted returns the same, laid out for reading as one text.
func (a *Agent) Untrusted() (text string) {
	for _, grants := range a.AwaitingTrust() {
		text += grants.Text
	}
	return text
}

// Trust agrees to the grants that Untrusted showed. They hold for this run even if that cannot be saved.
func (a *Agent) Trust() error { return a.policy.Trust() }

// SetPlan turns plan mode on or off. The gate follows at once, and the tool list at the next turn.
func (a *Agent) SetPlan(on bool) { a.policy.SetPlan(on) }

// SetApproveAll counts from the next decision.
func (a *Agent) SetApproveAll(on bool) { a.policy.SetApproveAll(on) }

// SetMode chooses look, work or, with "", the default in which commands ask.
func (a *Agent) SetMode(mode perm.Mode) error { return a.policy.SetMode(mode) }

// Rules lists the rules in force.
func (a *Agent) Rules() []Rule { return a.policy.Rules() }

// AddRule puts a rule in force, and saves it in the project's settings.
func (a *Agent) AddRule(text string, deny bool) error { return a.policy.AddRule(text, deny) }

// RemoveRule takes a rule of the project or the session out of force, and out of the settings.
func (a *Agent) RemoveRule(text string) error { return a.policy.RemoveRule(text) }

// AddDir lets the model write in a folder, and saves that in the project's settings.
func (a *Agent) AddDir(dir string) (string, error) { return a.policy.AddDir(dir) }

// AutoApprove reports whether local reads run without a question.
func (a *Agent) AutoApprove() bool { return a.config.Get().AutoApprove }

// SetAutoApprove changes and saves AutoApprove.
func (a *Agent) SetAutoApprove(on bool) error { return a.config.SetAutoApprove(on) }
