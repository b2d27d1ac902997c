package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"crucible/llm"
	"crucible/llm/route"
)

// minOutput is the cap that a call gets even when the window looks full.
const minOutput = 256

// isAuto also takes "crucible:auto", which is what the npm package calls it.
func (a *Agent) isAuto() bool {
	return strings.EqualFold(strings.TrimPrefix(a.settings().Model, "crucible:"), autoModel)
}

// chooseModel sets the worker's model, and returns AUTO's announcement if it was AUTO's choice.
func (w *worker) chooseModel(ctx context.Context, prompt string) (announcement string, err error) {
	w.model = w.settings().Model
	if w.isAuto() {
		tier := route.Classify(prompt, w.gate().Ceiling.Plan)
		used, _ := w.history.used(w.fixed)
		if w.model, err = w.Router().Pick(ctx, tier, used); err == nil {
			announcement = fmt.Sprintf("AUTO: %s → %s", tier, w.model)
		} else if ctx.Err() == nil {
			w.model = defaultModel
			w.noticef("AUTO is not available, so %s is used: %v", w.model, err)
		}
	}
	return announcement, cmp.Or(Stopped(ctx), w.checkPriced(ctx, w.model))
}

// checkPriced refuses a model whose cost --max-cost could not follow.
func (a *Agent) checkPriced(ctx context.Context, model string) error {
	if a.options.MaxCost == 0 {
		return nil
	}
	if a.Router().Wait(ctx); a.Router().Priced(model) || ctx.Err() != nil {
		return Stopped(ctx)
	}
	// Models asks again after an outage. A wrong key or address is the cause to report, not the price.
	_, err := a.Router().Models(ctx)
	if a.Router().Priced(model) || ctx.Err() != nil {
		return Stopped(ctx)
	}
	if remote, ok := errors.AsType[*llm.Error](err); ok && (remote.Kind != llm.Provider || remote.Temporary || remote.Status == 0) {
		return err
	}
	return fail(CodeUsage, "--max-cost needs a price above zero, and the endpoint gives none for %s; choose another model, or bound the run with --max-turns and --timeout", model)
}

// window is lowered to what an overflow error has stated, as a catalogue can be wrong.
func (a *Agent) window(model string) int {
	window := cmp.Or(a.settings().ContextWindow, a.Router().Known(model).Window, defaultWindow)
	if stated, ok := a.statedWindows.Load(model); ok {
		return min(window, stated.(int))
	}
	return window
}

// chat is the one place that calls a model: it keeps to the budget and the output cap, and counts
// the cost. used is the prompt's size in tokens, and live says that the prompt is the history.
func (w *worker) chat(ctx context.Context, used int, live bool, request llm.Request) (llm.Reply, error) {
	if err := cmp.Or(Stopped(ctx), w.checkBudget()); err != nil {
		return llm.Reply{}, err
	}
	endpoint, limit := w.connection(), w.settings().MaxOutputTokens
	info := endpoint.router.Known(request.Model)
	request.Provider = info.Provider
	request.MaxTokens = min(limit, cmp.Or(info.MaxOutput, limit), max(w.window(request.Model)-used, minOutput))
	request.OnNotice = w.notice
	streamed := 0
	request.OnOutput = func(bytes int) {
		streamed += bytes
		w.ledger.streaming.Add(int64(bytes))
	}
	reply, err := endpoint.client.Chat(ctx, request)
	w.ledger.streaming.Add(-int64(streamed))

	usage := reply.Usage
	if usage == (llm.Usage{}) && streamed > 0 && w.options.MaxCost > 0 {
		usage = llm.Usage{Input: used, Output: streamed / charsPerToken} // no call may be free of the budget
	}
	w.spend(request.Model, reply.Wasted, false)
	w.spend(request.Model, usage, live && w.isMain())
	if err == nil {
		return reply, nil
	}
	if remote, ok := errors.AsType[*llm.Error](err); ok && remote.Kind != llm.Overflow {
		endpoint.router.Failed(request.Model)
	} else if ok && remote.Window*charsPerToken > 2*w.fixed {
		w.statedWindows.Store(request.Model, remote.Window)
	}
	return reply, cmp.Or(Stopped(ctx), err)
}

func (w *worker) spend(model string, usage llm.Usage, main bool) {
	if usage == (llm.Usage{}) {
		return
	}
	w.ledger.add(model, usage)
	if w.session.Saved() {
		w.home.AddTokens(time.Now(), usage.Input+usage.Output) // only the footer depends on it
	}
	w.stored(w.session.AddUsage(model, usage, main))
}

func (w *worker) checkBudget() error {
	limit := w.options.MaxCost
	if limit == 0 {
		return nil
	}
	if spent := w.ledger.spentInAll(w.Router()); spent >= limit {
		err := fail(CodeBudget, "the run has cost $%.4f, which reaches --max-cost %g; raise it and use --continue to go on", spent, limit)
		w.turn.stop(err)
		return err
	}
	return nil
}
