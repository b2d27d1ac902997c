package agent

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"crucible/agent/update"
	"crucible/llm"
	"crucible/mcp"
	"crucible/perm"
	"crucible/store"
)

// A Status is the agent at a glance.
type Status struct {
	SessionID, Project string
	Model              string // a real id; empty before AUTO's first choice
	Auto               bool
	Plan, ApproveAll   bool
	Turns              int
	Next               string // the next action that the model last named
	Used, Window       int    // tokens of context
	Usage              llm.Usage
	Streaming          int // estimated tokens of the replies now arriving, not yet in Usage
	Cost               float64
	Priced             bool
	Tasks              []string // running in the background, as "t1: make"
	Mode               perm.Mode
	Waiting            time.Time // since when the model has been silent; zero if no request waits for its first token
}

// Status never waits.
func (a *Agent) Status() Status {
	session, gate, model, total := a.sessions.Current(), a.Gate(), a.models.Current(), a.models.Total()
	return Status{
		SessionID: session.ID, Project: a.config.Project.Root, Turns: session.Turns(), Next: session.Next(),
		Model: model, Auto: a.models.IsAuto(), Used: a.loop.Used(), Window: a.models.Window(model),
		Plan: gate.Ceiling.Plan, ApproveAll: gate.ApproveAll, Mode: gate.Mode, Tasks: a.children.Tasks.Running(),
		Usage: total.Usage, Streaming: a.models.Streaming(), Cost: total.USD, Priced: total.Priced, Waiting: a.models.Waiting(),
	}
}

// A Setting is a line of Settings.
type Setting struct{ Name, Value string }

// Settings lists what is in force. The key is not shown.
func (a *Agent) Settings() []Setting {
	config, key, idle := a.config.Get(), "none", "not set"
	if config.IdleTimeoutSet {
		idle = fmt.Sprint(config.IdleTimeoutSec)
	}
	if config.APIKey != "" {
		key = "set"
	}
	return []Setting{
		{"file", a.config.Home.ConfigPath()},
		{"baseUrl", a.BaseURL()},
		{"apiKey", key},
		{"model", config.Model},
		{"maxSteps", strconv.Itoa(config.MaxSteps)},
		{"maxOutputTokens", strconv.Itoa(config.MaxOutputTokens)},
		{"idleTimeoutSec", idle},
		{"retrySec", fmt.Sprint(config.RetrySec)},
		{"api", cmp.Or(config.API, "auto")},
		{"effort", cmp.Or(config.Effort, "not set")},
		{"contextWindow", strconv.Itoa(a.Status().Window)},
		{"sandbox", config.Sandbox},
		{"autoApprove", strconv.FormatBool(config.AutoApprove)},
	}
}

// Config returns the settings in force, with the key left out.
func (a *Agent) Config() store.Config {
	config := a.config.Get()
	config.APIKey = ""
	return config
}

// Mask hides every API key in text.
func (a *Agent) Mask(text string) string { return a.config.Mask(text) }

// Hooks lists the hooks in force.
func (a *Agent) Hooks() []HookInfo { return a.hooks.List() }

// MCP describes each server.
func (a *Agent) MCP() []mcp.Status {
	if hub := a.children.Servers(); hub != nil {
		return hub.Status()
	}
	return nil
}

// NewerVersion returns the latest release if it is newer than this one, and "" on any failure.
func (a *Agent) NewerVersion(ctx context.Context) string {
	url := cmp.Or(a.config.Get().UpdateURL, a.config.Options.UpdateURL)
	if off := a.config.Getenv("CRUCIBLE_NO_UPDATE_CHECK"); url == "" || off != "" && off != "0" {
		return ""
	}
	return update.CheckWith(ctx, a.models.Transport(), url, a.config.Options.Version, a.config.Home.UpdateCache(), time.Now())
}
