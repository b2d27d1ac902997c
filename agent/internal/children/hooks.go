package children

import (
	"slices"

	"crucible/agent/internal/hooks"
	"crucible/agent/internal/policy"
	"crucible/agent/proc"
	"crucible/store"
)

// AddHooks puts the user's hooks in force, and those of each trusted file, unless a policy turns hooks off.
func (c *Children) AddHooks(to *hooks.Hooks) {
	own, trusted := c.config.Get().Hooks, c.policy.Trusted()
	hasHooks := func(file store.SettingsFile) bool { return len(file.Hooks) > 0 }
	if c.config.Options.Inspect || len(own) == 0 && !slices.ContainsFunc(trusted, hasHooks) || !c.policy.Permits("hooks") {
		return
	}
	to.Add(own, policy.FromUser, func() proc.Shell { return proc.Shell{Dir: c.config.Project.Root} })
	for _, file := range trusted {
		to.Add(file.Hooks, policy.FromProject, func() proc.Shell {
			shell := c.Shell()
			shell.Dir = file.Folder.Root
			return shell
		})
	}
}
