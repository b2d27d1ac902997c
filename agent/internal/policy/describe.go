package policy

import (
	"cmp"
	"encoding/json"
	"os"
	"os/user"

	"crucible/store"
)

// Describe says who runs crucible against an endpoint, and what is in force now.
func (p *Policy) Describe(baseURL string) store.Run {
	gate, settings := p.Gate(), p.config.Get()
	run := store.Run{
		UID: os.Getuid(), Folder: gate.Roots.Project, Added: gate.Roots.Added, Version: p.config.Options.Version,
		Endpoint: endpoint(baseURL), Model: settings.Model, Mode: cmp.Or(string(gate.Mode), "settings"), Inspect: gate.Ceiling.Inspect,
		Sandbox: settings.Sandbox, Offline: gate.Ceiling.Offline, Policy: map[string]json.RawMessage{},
	}
	if account, err := user.Current(); err == nil {
		run.User = account.Username
	}
	run.Host, _ = os.Hostname()
	if gate.Ceiling.Plan {
		run.Mode = "plan"
	} else if gate.ApproveAll {
		run.Mode = "allow-all"
	}
	for _, rule := range gate.Allow {
		run.Allow = append(run.Allow, p.config.Mask(rule.String()))
	}
	for _, rule := range gate.Deny {
		run.Deny = append(run.Deny, p.config.Mask(rule.String()))
	}
	for _, l := range p.limits {
		run.Policy[l.file], _ = json.Marshal(l)
	}
	return run
}
