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

	"crucible/agent"
	"crucible/agent/acp"
	"crucible/agent/headless"
	toolcall "crucible/agent/internal/call"
	"crucible/agent/internal/tools"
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
	switch {
	case slices.Equal(l.words, []string{"agent", "stdio"}):
		return acp.Serve(ctx, l.Options, os.Stdin, os.Stdout)
	case len(l.words) == 3 && l.words[0] == "workflow" && l.words[1] == "run":
		l.workflow = l.words[2]
		return l.runHeadless(ctx)
	}
	var forms []string
	for _, sub := range []struct {
		name, args string
		min, max   int
		run        func(call, context.Context) error
	}{
		{"models", "[--json]", 0, 0, call.models},
		{"permissions check", "KIND TARGET", 1, 2, call.check},
		{"trust", "[--yes]", 0, 0, call.trust},
		{"audit", "[ID] [--json]", 0, 1, call.audit},
		{"rewind", "[ID] [--turn N] [--only files|conversation] [--force]", 0, 1, call.rewind},
		{"skill install", "SOURCE [--path DIR] [--project] [--force]", 1, 1, call.installSkill},
		{"skill list", "", 0, 0, call.listSkills},
		{"skill update", "[NAME] [--project]", 0, 1, call.updateSkill},
		{"skill remove", "NAME [--project]", 1, 1, call.removeSkill},
		{"workflow list", "", 0, 0, call.listWorkflows},
		{name: "workflow run", args: "NAME"},
		{name: "agent stdio"},
	} {
		name := strings.Fields(sub.name)
		if name[0] == l.words[0] {
			forms = append(forms, strings.TrimSpace("crucible "+sub.name+" "+sub.args))
		}
		n := len(l.words) - len(name)
		if sub.run == nil || n < sub.min || n > sub.max || !slices.Equal(l.words[:len(name)], name) {
			continue
		}
		if sub.name == "audit" { // the run in question may have broken the project's settings
			l.Inspect = true
		}
		a, err := agent.New(l.Options, agent.Front{Show: func(e agent.Event) { headless.Notice(e.Text) }})
		if err != nil {
			return err
		}
		return sub.run(call{l, a, l.words[len(name):]}, ctx)
	}
	if forms == nil {
		return usage("unknown command %q; a prompt goes behind -p, and crucible --help lists the rest", l.words[0])
	}
	return usage("cannot make sense of %q; usage: %s", strings.Join(l.words, " "), strings.Join(forms, " | "))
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

func (c call) check(context.Context) (err error) {
	request := perm.Request{Kind: perm.Kind(strings.ToLower(c.arg(0))), Target: c.arg(1)}
	switch request.Kind {
	case perm.Read, perm.Write:
		request, err = c.agent.Roots().Request(string(request.Kind)+"_file", request.Kind, request.Target)
	case perm.Bash:
		request.Tool = "bash"
	case perm.Fetch:
		if !strings.Contains(request.Target, "://") {
			request.Target = "https://" + request.Target
		}
		arguments, _ := json.Marshal(map[string]string{"url": request.Target})
		var fetch toolcall.Call
		fetch, err = tools.Fetch().Decode(arguments)
		request.Tool, request.Target = fetch.Tool, fetch.Target
	case perm.MCP:
		if !strings.Contains(request.Target, ":") {
			return usage("usage: crucible permissions check mcp SERVER:TOOL")
		}
		if request.Tool = "mcp__" + strings.Replace(request.Target, ":", "__", 1); strings.HasSuffix(request.Target, ":resources") {
			request.Tool, request.ReadOnly = "read_mcp_resource", true
		}
	case perm.Spawn:
		request.Tool = "spawn_subagents"
	default:
		return usage("unknown kind %q; it is bash, read, write, fetch, mcp or spawn", c.arg(0))
	}
	if len(c.args) < 2 && request.Kind != perm.Spawn {
		return usage("usage: crucible permissions check %s TARGET", c.arg(0))
	}
	if c.agent.Untrusted() != "" {
		headless.Notice(headless.UntrustedNotice)
	}
	c.agent.SetApproveAll(c.ApproveAll || c.yolo)
	verdict := c.agent.Gate().Decide(request)
	if err != nil { // a run would not get as far as the gate
		verdict = perm.Verdict{Decision: perm.Deny, Reason: err.Error()}
	}
	fmt.Println(verdict.Decision, "-", term.Visible(verdict.Reason))
	return nil
}

func (c call) trust(ctx context.Context) error {
	if c.Inspect {
		return usage("--inspect reads no settings from the project, so it cannot show or trust them")
	}
	grants := c.agent.Untrusted()
	if grants == "" {
		say("Nothing in " + perm.SettingsFile + " awaits trust.")
		return nil
	}
	say(perm.SettingsFile + " grants this:\n" + grants)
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
		return slices.Contains([]string{"y", "yes", "s", "sim"}, answer)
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
