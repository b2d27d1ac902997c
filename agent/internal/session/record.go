package session

import (
	"cmp"
	"crypto/rand"

	"crucible/agent/internal/event"
	"crucible/perm"
	"crucible/store"
)

// RecordRun records what is in force, if that has changed. After a failure, the next turn or verdict tries again.
func (s *Session) RecordRun() error { return s.AddRun(s.owner.policy.Describe(s.owner.baseURL())) }

// AddVerdict records a decision behind the mode and the rules that led to it, and sends it to the
// system log if a policy asks for that.
func (s *Session) AddVerdict(id string, d store.Decision) error {
	if d.Tool == "bash" && d.Verdict == perm.Allow.String() {
		d.Confined = cmp.Or(d.Confined, s.owner.policy.Gate().Ceiling.Sandbox)
	}
	return cmp.Or(s.RecordRun(), s.Session.AddVerdict(id, d), s.owner.policy.Log(s.ID, s.Head(), d))
}

// RunTyped records a command that the user typed, around run. It runs even if that fails, since it may be what makes room.
func (s *Session) RunTyped(script string, run func() error) error {
	id, outcome := rand.Text()[:8], "ok"
	decision := store.Decision{Tool: "!", Kind: string(perm.Bash), Target: s.owner.config.Mask(script), Verdict: perm.Allow.String(), By: "the user"}
	unrecorded := cmp.Or(s.AddVerdict(id, decision), s.Sync())
	err := run()
	if err != nil {
		outcome = "error"
	}
	s.owner.out.Report(event.StorageError(cmp.Or(unrecorded, s.AddOutcome(id, outcome, false))))
	return err
}
