package agent

import (
	"cmp"
	"context"
	"time"

	"crucible/agent/update"
	"crucible/llm"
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
}

// Status never waits.
func (a *Agent) Status() Status {
	status := Status{Project: a.project.Root, Auto: a.isAuto(), Tasks: a.tasks.Running()}
	a.mu.Lock()
	status.SessionID, status.Turns, status.Next = a.session.ID, a.session.Turns(), a.next
	status.Plan, status.ApproveAll = a.grants.plan, a.grants.approveAll
	status.Used, _ = a.history.used(a.fixedSize)
	if status.Model = a.model; !status.Auto {
		status.Model = a.config.Model
	}
	a.mu.Unlock()
	total := a.ledger.total(a.Router())
	status.Usage, status.Cost, status.Priced = total.Usage, total.USD, total.Priced
	status.Window, status.Streaming = a.window(status.Model), int(a.ledger.streaming.Load())/charsPerToken
	return status
}

// ContextUse breaks the window down, in tokens. All but Measured and Window are estimates.
type ContextUse struct{ System, History, Tools, Skills, Measured, Window int }

// Context says what the next request would hold.
func (a *Agent) Context() ContextUse {
	w := a.mainWorker(nil, false)
	skills := 0
	if w.offers("load_skill") {
		skills = len(a.brief().skillList)
	}
	_, measured := w.history.used(w.fixed)
	return ContextUse{
		System: (len(w.system) - skills) / charsPerToken, Skills: skills / charsPerToken,
		Tools: (w.fixed - len(w.system)) / charsPerToken, History: size(w.history.all()...) / charsPerToken,
		Measured: measured, Window: a.Status().Window,
	}
}

// NewerVersion returns the latest release if it is newer than this one, and "" on any failure.
func (a *Agent) NewerVersion(ctx context.Context) string {
	url := cmp.Or(a.settings().UpdateURL, a.options.UpdateURL)
	if off := a.getenv("CRUCIBLE_NO_UPDATE_CHECK"); url == "" || off != "" && off != "0" {
		return ""
	}
	return update.Check(ctx, url, a.options.Version, a.home.UpdateCache(), time.Now())
}
