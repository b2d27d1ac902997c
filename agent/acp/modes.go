package acp

import (
	"cmp"
	"slices"

	"crucible/perm"
)

// The modes have the names that --permission-mode takes. Editors know them either as modes or as a
// configuration option, so both are offered and kept in step.
const (
	askMode  = "settings"
	planMode = "plan"
	allMode  = "allow-all"

	modeOption = "mode"
)

func (s *session) modes() modeState {
	status := s.agent.Status()
	current := cmp.Or(string(status.Mode), askMode)
	if status.Plan {
		current = planMode
	} else if status.ApproveAll {
		current = allMode
	}
	return modeState{current, []choice{
		{ID: askMode, Name: "Ask", Description: "Asks before anything that no rule allows"},
		{ID: string(perm.Look), Name: "Look", Description: "Runs commands unasked, but they can change nothing"},
		{ID: string(perm.Work), Name: "Work", Description: "Edits and runs commands unasked, confined to the project"},
		{ID: planMode, Name: "Plan", Description: "Reads and plans; writes only the plan file"},
		{ID: allMode, Name: "Approve all", Description: "Does not ask; deny rules still hold"},
	}}
}

func (s *session) configOptions() []configOption {
	modes := s.modes()
	for i, mode := range modes.Available {
		modes.Available[i] = choice{Value: mode.ID, Name: mode.Name, Description: mode.Description}
	}
	return []configOption{{ID: modeOption, Name: "Mode", Category: "mode", Type: "select", Current: modes.Current, Options: modes.Available}}
}

func (s *session) setMode(id string) error {
	if !slices.ContainsFunc(s.modes().Available, func(mode choice) bool { return mode.ID == id }) {
		return invalid("there is no mode %q; the modes are settings, look, work, plan and allow-all", id)
	}
	confinement := perm.Mode(id)
	if confinement != perm.Look && confinement != perm.Work {
		confinement = ""
	}
	if err := s.agent.SetMode(confinement); err != nil {
		return invalid("%v", err)
	}
	// A turn may be running, so approve-all is never on beside a mode that was not chosen with it.
	s.agent.SetApproveAll(false)
	s.agent.SetPlan(id == planMode)
	s.agent.SetApproveAll(id == allMode)
	s.send(update{Kind: "current_mode_update", Mode: id})
	s.send(update{Kind: "config_option_update", Options: s.configOptions()})
	return nil
}

func (s *session) setOption(p params) (sessionState, error) {
	if p.ConfigID != modeOption {
		return sessionState{}, invalid("there is no option %q", p.ConfigID)
	}
	err := s.setMode(p.Value)
	return sessionState{Options: s.configOptions()}, err
}
