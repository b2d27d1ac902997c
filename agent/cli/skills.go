package cli

import (
	"context"
	"fmt"
	"os"
	"text/tabwriter"

	"crucible/agent/headless"
	"crucible/agent/skill"
	"crucible/agent/term"
)

func (c call) installSkill(ctx context.Context) error {
	if c.Inspect {
		return usage("--inspect runs and writes nothing, so it cannot install a skill")
	}
	return report(c.agent.Places().Install(ctx, c.arg(0), skill.InstallOptions{Path: c.path, Project: c.project, Force: c.force}))
}

func (c call) updateSkill(ctx context.Context) error {
	if c.Inspect {
		return usage("--inspect runs and writes nothing, so it cannot update a skill")
	}
	return report(c.agent.Places().Update(ctx, c.arg(0)))
}

func (c call) removeSkill(context.Context) error {
	if c.Inspect {
		return usage("--inspect runs and writes nothing, so it cannot remove a skill")
	}
	return report(c.agent.Places().Remove(c.arg(0), c.project))
}

func report(text string, err error) error {
	say(text)
	return err
}

func (c call) listSkills(context.Context) error {
	skills, skipped := c.agent.Places().Skills()
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, s := range skills {
		fmt.Fprintf(table, "%s\t%s\t%s\n", term.Visible(s.Name), s.Scope, term.Visible(s.Description))
	}
	if len(skills) == 0 {
		skipped = append(skipped, "there are no skills; add one with crucible skill install SOURCE")
	}
	defer notices(skipped)
	return table.Flush()
}

func notices(lines []string) {
	for _, line := range lines {
		headless.Notice(line)
	}
}
