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
	return c.changeSkills(func(p skill.Places) (string, error) {
		return p.Install(ctx, c.arg(0), skill.InstallOptions{Path: c.path, Force: c.force})
	})
}

func (c call) updateSkill(ctx context.Context) error {
	return c.changeSkills(func(p skill.Places) (string, error) { return p.Update(ctx, c.arg(0)) })
}

func (c call) removeSkill(context.Context) error {
	return c.changeSkills(func(p skill.Places) (string, error) { return p.Remove(c.arg(0)) })
}

func (c call) changeSkills(change func(skill.Places) (report string, err error)) error {
	if c.Inspect {
		return usage("--inspect runs and writes nothing, so it cannot %s a skill", c.words[1])
	}
	places := c.agent.Places()
	if c.project {
		places.Home = ""
	} else if places.Home == "" {
		return usage("there is no home for your own skills: set CRUCIBLE_HOME, or pass --project")
	}
	report, err := change(places)
	say(report)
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
