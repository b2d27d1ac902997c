// Package headless runs turns for a script. It never asks, and its stdout carries only the final
// answer or the JSON events; everything else goes to stderr.
package headless

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"crucible/agent"
	"crucible/mcp"
	"crucible/store"
)

// A Job is one run. Its prompts are turns of one session, and the first to fail ends it.
type Job struct {
	// Prompts is called once the agent has loaded its configuration.
	Prompts  func(*agent.Agent) ([]agent.Prompt, error)
	Session  string // to resume
	Continue bool
	JSON     bool
	Strict   bool   // whatever leaves the work incomplete fails the run
	Check    string // a command that must succeed once the model has finished
}

// Run carries out a job and reports its end, good or bad. It returns whether it succeeded.
func Run(ctx context.Context, options agent.Options, job Job) bool {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	out := &printer{json: job.JSON, closed: func() { stop(errors.New("stdout was closed")) }}
	go whenReaderLeaves(os.Stdout, out.closed)

	a, err := agent.New(options, agent.Front{Show: out.show})
	if err != nil {
		return out.finish(result{}, err)
	}
	defer context.AfterFunc(ctx, a.Abort)()
	defer a.Close()
	out.agent = a
	prompts, err := start(a, job)
	if err != nil {
		return out.finish(result{}, err)
	}
	stopProgress := make(chan struct{})
	go out.reportProgress(stopProgress)
	summary, err := runTurns(ctx, a, prompts, job)
	stopProgress <- struct{}{} // so that none comes after the result

	if job.JSON { // costUsd is to come from today's prices, not the cache's
		a.AwaitCatalogue(ctx)
	}
	return out.finish(summary, err)
}

// Fail reports a run that could not start.
func Fail(err error, json bool) {
	(&printer{json: json, closed: func() {}}).finish(result{}, err)
}

func start(a *agent.Agent, job Job) ([]agent.Prompt, error) {
	prompts, err := job.Prompts(a)
	if err = cmp.Or(err, a.RequireLogin()); err != nil {
		return nil, err
	}
	WarnOfUntrusted(a)
	if job.Continue {
		if job.Session, err = a.Latest(); err != nil {
			return nil, err
		} else if job.Session == "" {
			Notice("there is no earlier session in this folder, so a new one starts")
		}
	}
	return prompts, a.Start(job.Session)
}

// UntrustedNotice says why a project's grants do nothing.
const UntrustedNotice = "the grants in .crucible/settings.json are not trusted, and are ignored; review them with `crucible trust`"

// WarnOfUntrusted gives that notice for each file whose grants await trust.
func WarnOfUntrusted(a *agent.Agent) {
	for _, grants := range a.AwaitingTrust() {
		Notice(strings.Replace(UntrustedNotice, ".crucible/settings.json", grants.File, 1))
	}
}

func runTurns(ctx context.Context, a *agent.Agent, prompts []agent.Prompt, job Job) (summary result, err error) {
	checked := len(prompts) - 1 // the last step that may write, since only that could mend a failure
	for i, prompt := range prompts {
		if !prompt.ReadOnly {
			checked = i
		}
	}
	for i, prompt := range prompts {
		if len(prompts) > 1 {
			Notice(fmt.Sprintf("step %d of %d", i+1, len(prompts)))
		}
		if i == checked {
			prompt.Check = job.Check
		}
		outcome, err := runTurn(ctx, a, prompt, job.Strict)
		summary.Turns, summary.Text, summary.StopReason = i+1, outcome.Text, outcome.StopReason
		summary.Denied = append(summary.Denied, outcome.Denied...)
		if err != nil && i > 0 {
			Notice("a workflow always starts at its first step, with --continue too; to go on from here, use --continue with -p")
		}
		switch {
		case err != nil && len(prompts) > 1:
			return summary, fmt.Errorf("step %d of %d: %w", i+1, len(prompts), err)
		case err != nil:
			return summary, err
		case i+1 < len(prompts):
			Notice(outcome.Text)
		}
	}
	return summary, nil
}

func runTurn(ctx context.Context, a *agent.Agent, prompt agent.Prompt, strict bool) (agent.Outcome, error) {
	if text, ok, err := a.Expand(ctx, prompt.Text); err != nil {
		return agent.Outcome{}, cmp.Or(agent.Stopped(ctx), error(&agent.Error{Code: agent.CodeUsage, Err: err}))
	} else if ok {
		prompt.Text = text
	} else if word, ok := commandWord(prompt.Text); ok && strict {
		return agent.Outcome{}, incomplete(word + " is no skill here; see crucible skill list")
	} else if ok {
		Notice(word + " is no skill here, so it goes to the model as text; the REPL's commands need a terminal")
	}
	outcome, err := a.Turn(ctx, prompt)
	if err == nil {
		err = judge(outcome, a.MCP(), strict)
	}
	return outcome, err
}

// judge tells of a turn that fell short. If strict, that is an error.
func judge(outcome agent.Outcome, servers []mcp.Status, strict bool) error {
	shortfall := outcome.Flaw
	switch outcome.StopReason {
	case agent.MaxSteps:
		shortfall = "the turn ran out of steps, or went round in circles (see --max-turns)"
	case agent.MaxTokens:
		shortfall = "the answer was cut at the output limit (see maxOutputTokens)"
	}
	missing := slices.IndexFunc(servers, func(s mcp.Status) bool { return s.State == mcp.Failed || s.State == mcp.Starting })
	switch {
	case shortfall != "" && strict:
		return incomplete(shortfall)
	case shortfall != "":
		Notice(shortfall)
	case strict && len(outcome.Denied) > 0:
		return incomplete(fmt.Sprintf("%d call(s) were refused", len(outcome.Denied)))
	case strict && missing >= 0:
		return incomplete(fmt.Sprintf("the MCP server %q did not start", servers[missing].Name))
	}
	return nil
}

func incomplete(why string) error {
	return &agent.Error{Code: agent.CodeIncomplete, Err: errors.New("incomplete: " + why)}
}

// commandWord returns a prompt's first word if that looks like a command, and not like a file.
func commandWord(prompt string) (word string, ok bool) {
	word, _ = agent.CutWord(prompt)
	if !agent.LooksLikeCommand(word) || strings.Contains(word, ".") {
		return "", false
	}
	_, notPath := os.Lstat(word)
	return store.Abridge(word, 60), notPath != nil
}
