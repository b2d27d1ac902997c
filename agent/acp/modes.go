package acp

import "slices"

// The modes have the names that --permission-mode takes. Editors know them either as modes or as a
// configuration option, so both are offered and kept in step.
const (
	askMode  = "settings"
	planMode = "plan"
	allMode  = "allow-all"

	modeOption = "mode"
)

func (s *session) modes() modeState {
	current := askMode
	if status := s.agent.Status(); status.Plan {
		current = planMode
	} else if status.ApproveAll {
		current = allMode
	}
	return modeState{current, []choice{
		{ID: askMode, Name: "Ask", Description: "Asks before anything that no rule allows"},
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

func (s *session) switchMode(id string) error {
	if !slices.Contains([]string{askMode, planMode, allMode}, id) {
		return invalid("there is no mode %q; the modes are %s, %s and %s", id, askMode, planMode, allMode)
	}
	// A turn may be running, so approve-all is never on beside a mode that was not chosen with it.
	s.agent.SetApproveAll(false)
	s.agent.SetPlan(id == planMode)
	s.agent.SetApproveAll(id == allMode)
	s.send(update{Kind: "current_mode_update", Mode: id})
	s.send(update{Kind: "config_option_update", Options: s.configOptions()})
	return nil
}

func (s *session) setMode(p params, respond responder) error {
	if err := s.switchMode(p.ModeID); err != nil {
		return err
	}
	respond(nil, nil)
	return nil
}

func (s *session) setOption(p params, respond responder) error {
	if p.ConfigID != modeOption {
		return invalid("there is no option %q", p.ConfigID)
	}
	if err := s.switchMode(p.Value); err != nil {
		return err
	}
	respond(sessionState{Options: s.configOptions()}, nil)
	return nil
}
