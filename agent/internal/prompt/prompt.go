// Package prompt builds the model's instructions: the system message, the note that goes with each
// turn, and the prompts that stand behind /NAME and plan mode.
//
// It reads instruction files, skills, workflows and the plan without a call, so it leaves out every
// file that a call could not read unasked, by its own name or by where its links lead. It keeps no
// state: a Briefing is read once for a session, and never changes.
package prompt

import (
	"crucible/agent/internal/config"
	"crucible/agent/internal/event"
	"crucible/agent/internal/policy"
	"crucible/agent/skill"
	"crucible/perm"
	"crucible/store"
)

// Prompts is safe for concurrent use.
type Prompts struct {
	Config *config.Config
	Policy *policy.Policy
	Out    *event.Sink
}

// A Reader is the model that a text is for.
type Reader struct {
	Gate        perm.Gate // under its own ceiling
	Subagent    bool
	CanAsk      bool // somebody answers the gate's questions
	LoadsSkills bool
	Git         store.GitState // as its turn began
}

// hider returns the test for a file that must not be loaded. --inspect keeps calls inside the
// project, but does not hide the user's own files.
func (p *Prompts) hider() func(path string) bool {
	gate := p.Policy.Gate()
	gate.Ceiling.Inspect = false
	return gate.Hider()
}

// Places returns where skills and workflows are looked for. Under --inspect the project is not among them.
func (p *Prompts) Places() skill.Places {
	places := skill.Places{Home: string(p.Config.Home), Project: p.Config.Project.Root}
	if p.Config.Options.Inspect {
		places.Project = ""
	}
	return places.Hiding(p.hider())
}
