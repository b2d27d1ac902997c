package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"crucible/agent"
	"crucible/agent/acp"
	"crucible/agent/headless"
	"crucible/agent/internal/text"
	"crucible/agent/skill"
	"crucible/agent/term"
	"crucible/perm"
)

// A call is a subcommand's arguments, and an agent that has loaded its configuration.
type call struct {
	*commandLine
	agent *agent.Agent
	args  []string
}

func (l *commandLine) runSubcommand(ctx context.Context) error {
	subs := named(l.words)
	sub, name := subs[0], strings.Fields(subs[0].name)
	n := len(l.words) - len(name)
	switch fits := n >= sub.min && n <= sub.max && slices.Equal(l.words[:len(name)], name); {
	case fits && sub.name == "agent stdio":
		return acp.Serve(ctx, l.Options, os.Stdin, os.Stdout)
	case fits && sub.name == "workflow run":
		l.workflow = l.words[2]
		return l.runHeadless(ctx)
	case !fits || sub.run == nil:
		var forms []string
		for _, sub := range subs {
			forms = append(forms, sub.form(text.Language{}))
		}
		return usage("cannot make sense of %q; usage: %s", strings.Join(l.words, " "), strings.Join(forms, " | "))
	case sub.name == "audit": // the run in question may have broken the project's settings
		l.Inspect = true
	}
	a, err := agent.New(l.Options, agent.Front{Show: func(e agent.Event) { headless.Notice(e.Text) }})
	if err != nil {
		return err
	}
	return sub.run(call{l, a, l.words[len(name):]}, ctx)
}

func (c call) arg(i int) string {
	if i < len(c.args) {
		return c.args[i]
	}
	return ""
}

// say prints text that may come from a file, a model or a server.
func say(text string) {
	for line := range strings.Lines(text) {
		fmt.Println(term.Visible(strings.TrimSuffix(line, "\n")))
	}
}

func (c call) models(ctx context.Context) error {
	if err := c.agent.RequireLogin(); err != nil {
		return err
	}
	ids, err := c.agent.Models(ctx)
	if err != nil {
		return err
	}
	if c.json {
		return json.NewEncoder(os.Stdout).Encode(ids)
	}
	say(strings.Join(ids, "\n"))
	return nil
}

func (c call) trust(ctx context.Context) error {
	if c.Inspect {
		return usage("--inspect reads no settings from the project, so it cannot show or trust them")
	}
	waiting := c.agent.AwaitingTrust()
	if len(waiting) == 0 {
		say("Nothing in " + perm.SettingsFile + " awaits trust.")
		return nil
	}
	for _, grants := range waiting {
		say(grants.File + " grants this:\n" + grants.Text)
	}
	if !c.yes && !confirm(ctx, "Trust it?") {
		return errors.New("not trusted; these grants stay ignored. Where nobody can answer, use --yes")
	}
	if err := c.agent.Trust(); err != nil {
		return err
	}
	say("Trusted, until the grants change.")
	return nil
}

// confirm asks on stdout, and takes anything but a yes on stdin for a no.
func confirm(ctx context.Context, question string) bool {
	fmt.Print(term.Clean(question), " [y/N] ")
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadSlice('\n')
		typed <- strings.ToLower(strings.TrimSpace(string(line)))
	}()
	select {
	case answer := <-typed:
		return slices.Contains([]string{"y", "yes", "sim"}, answer)
	case <-ctx.Done():
		return false
	}
}

// sessionID returns the session that was named, or else the latest.
func (c call) sessionID() (string, error) {
	if id := cmp.Or(c.arg(0), c.session); id != "" {
		return id, nil
	}
	id, err := c.agent.Latest()
	if id == "" && err == nil {
		err = &agent.Error{Code: agent.CodeUnknownSession, Err: errors.New("there is no session in this folder yet; --cwd names another")}
	}
	return id, err
}

func (c call) rewind(ctx context.Context) error {
	id, err := c.sessionID()
	if err != nil {
		return err
	}
	options := agent.RewindOptions{Turn: c.turn, Files: c.only != "conversation", Conversation: c.only != "files", Force: c.force}
	report, err := c.agent.RewindSession(id, options)
	if changed, ok := errors.AsType[*agent.ChangedError](err); ok {
		question := "Someone else has since changed " + strings.Join(changed.Paths, ", ") + ". Rewind all the same?"
		if options.Force = isTerminal(os.Stdin) && isTerminal(os.Stdout) && confirm(ctx, question); !options.Force {
			return fmt.Errorf("%w. Use --force to restore them all the same, or --only conversation", err)
		}
		report, err = c.agent.RewindSession(id, options)
	}
	say(report)
	return err
}

// changeSkills is crucible skill install, update and remove.
func (c call) changeSkills(ctx context.Context) (err error) {
	if c.Inspect {
		return usage("--inspect runs and writes nothing, so it cannot %s a skill", c.words[1])
	}
	places, report := c.agent.Places(), ""
	if c.project {
		places.Home = ""
	} else if places.Home == "" {
		return usage("there is no home for your own skills: set CRUCIBLE_HOME, or pass --project")
	}
	switch c.words[1] {
	case "install":
		report, err = places.Install(ctx, c.arg(0), skill.InstallOptions{Path: c.path, Force: c.force})
	case "update":
		report, err = places.Update(ctx, c.arg(0))
	case "remove":
		report, err = places.Remove(c.arg(0))
	}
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

const whereWorkflows = "put NAME.yaml in .crucible/workflows/, or in workflows/ in crucible's home"

func (c call) listWorkflows(context.Context) error {
	names, skipped := c.agent.Places().Workflows()
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, name := range names {
		if workflow, err := c.agent.Places().Workflow(name); err != nil {
			fmt.Fprintf(table, "%s\tbroken\t%s\n", term.Visible(name), term.Visible(err.Error()))
		} else {
			fmt.Fprintf(table, "%s\t%s\t%d step(s)\n", term.Visible(name), workflow.Scope, len(workflow.Steps))
		}
	}
	if len(names) == 0 {
		skipped = append(skipped, "there are no workflows; "+whereWorkflows)
	}
	defer notices(skipped)
	return table.Flush()
}
