package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"crucible/agent/internal/config"
	"crucible/agent/internal/event"
	"crucible/llm"
	"crucible/llm/route"
	"crucible/store"
)

// minOutput is the cap that a call gets even when the window looks full.
const minOutput = 256

// A Caller calls models for one agent during one turn.
type Caller struct {
	Models  *Models
	Session *store.Session // takes the usage of each call
	Main    bool           // it is not a sub-agent
	Fixed   int            // characters of its system message and its tools
	Stop    func(error)    // ends the whole turn

	Model string // set by Choose
}

// Window returns the window of the caller's model, in tokens.
func (c *Caller) Window() int { return c.Models.Window(c.Model) }

// Choose sets the model for a prompt, and returns AUTO's announcement if it was AUTO's choice.
// used is the size of the conversation in tokens.
func (c *Caller) Choose(ctx context.Context, prompt string, planning bool, used int) (announcement string, err error) {
	m := c.Models
	c.Model = m.config.Get().Model
	if m.IsAuto() {
		tier := route.Classify(prompt, planning)
		if c.Model, err = m.Router().Pick(ctx, tier, used); err == nil {
			announcement = fmt.Sprintf("AUTO: %s → %s", tier, c.Model)
		} else if ctx.Err() == nil {
			c.Model = config.DefaultModel
			m.out.Noticef("AUTO is not available, so %s is used: %v", c.Model, err)
		}
	}
	return announcement, cmp.Or(event.Stopped(ctx), m.checkPriced(ctx, c.Model))
}

// ForSummary returns the model that summarises so many tokens: under AUTO a cheap one.
func (c *Caller) ForSummary(ctx context.Context, tokens int) string {
	if m := c.Models; m.IsAuto() {
		if cheap, err := m.Router().Pick(ctx, route.Fast, tokens); err == nil && m.checkPriced(ctx, cheap) == nil {
			return cheap
		}
	}
	return c.Model
}

// checkPriced refuses a model whose cost --max-cost could not follow.
func (m *Models) checkPriced(ctx context.Context, model string) error {
	if m.config.Options.MaxCost == 0 {
		return nil
	}
	router := m.Router()
	if router.Wait(ctx); router.Priced(model) || ctx.Err() != nil {
		return event.Stopped(ctx)
	}
	// Models asks again after an outage. A wrong key or address is the cause to report, not the price.
	_, err := router.Models(ctx)
	if router.Priced(model) || ctx.Err() != nil {
		return event.Stopped(ctx)
	}
	if remote, ok := errors.AsType[*llm.Error](err); ok && (remote.Kind != llm.Provider || remote.Temporary || remote.Status == 0) {
		return err
	}
	return event.Fail(event.CodeUsage, "--max-cost needs a price above zero, and the endpoint gives none for %s; choose another model, or bound the run with --max-turns and --timeout", model)
}

// Chat is the one place that calls a model: it keeps to the budget and the output cap, and counts
// the cost. used is the prompt's size in tokens, and isHistory says that the prompt is the conversation.
func (c *Caller) Chat(ctx context.Context, used int, isHistory bool, request llm.Request) (llm.Reply, error) {
	if err := cmp.Or(event.Stopped(ctx), c.checkBudget()); err != nil {
		return llm.Reply{}, err
	}
	m := c.Models
	client, router := m.connection()
	info, limit := router.Known(request.Model), m.config.Get().MaxOutputTokens
	request.Provider = info.Provider
	request.MaxTokens = min(limit, cmp.Or(info.MaxOutput, limit), max(m.Window(request.Model)-used, minOutput))
	request.OnNotice = m.out.Notice
	streamed := 0
	request.OnOutput = func(bytes int) {
		streamed += bytes
		m.ledger.streaming.Add(int64(bytes))
	}
	reply, err := client.Chat(ctx, request)
	m.ledger.streaming.Add(-int64(streamed))

	usage := reply.Usage
	if usage == (llm.Usage{}) && streamed > 0 && m.config.Options.MaxCost > 0 {
		usage = llm.Usage{Input: used, Output: streamed / CharsPerToken} // no call may be free of the budget
	}
	c.spend(request.Model, reply.Wasted, false)
	c.spend(request.Model, usage, isHistory && c.Main)
	if err == nil {
		return reply, nil
	}
	if remote, ok := errors.AsType[*llm.Error](err); ok && remote.Kind != llm.Overflow {
		router.Failed(request.Model)
	} else if ok && remote.Window*CharsPerToken > 2*c.Fixed {
		m.lowerWindow(request.Model, remote.Window)
	}
	return reply, cmp.Or(event.Stopped(ctx), err)
}

func (c *Caller) spend(model string, usage llm.Usage, main bool) {
	if usage == (llm.Usage{}) {
		return
	}
	c.Models.ledger.add(model, usage)
	if c.Session.Saved() {
		c.Models.config.Home.AddTokens(time.Now(), usage.Input+usage.Output) // only the footer depends on it
	}
	if err := c.Session.AddUsage(model, usage, main); err != nil {
		c.Stop(event.StorageError(err))
	}
}

func (c *Caller) checkBudget() error {
	limit := c.Models.config.Options.MaxCost
	if limit == 0 {
		return nil
	}
	if spent := c.Models.ledger.spentInAll(c.Models.Router()); spent >= limit {
		err := event.Fail(event.CodeBudget, "the run has cost $%.4f, which reaches --max-cost %g; raise it and use --continue to go on", spent, limit)
		c.Stop(err)
		return err
	}
	return nil
}
