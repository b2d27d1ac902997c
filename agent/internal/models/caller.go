package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"crucible/agent/internal/config"
	"crucible/agent/internal/event"
	"crucible/llm"
	"crucible/llm/route"
	"crucible/store"
)

const (
	minOutput = 256 // the cap that a call gets even when the window looks full
	maxListed = 40  // the models that an error names
)

// ErrNoModel says that the user must choose a model, as the endpoint refuses the default one.
var ErrNoModel = errors.New("no model is chosen")

// A Caller calls models for one agent during one turn.
type Caller struct {
	Models  *Models
	Session *store.Session // takes the usage of each call
	Main    bool           // it is not a sub-agent
	Fixed   int            // characters of its system message and its tools
	Stop    func(error)    // ends the whole turn

	Model     string // set by Choose
	byDefault bool   // nobody chose Model
}

// Choose sets the model for a prompt, and returns AUTO's announcement if it was AUTO's choice.
// used is the size of the conversation in tokens.
func (c *Caller) Choose(ctx context.Context, prompt string, planning bool, used int) (announcement string, err error) {
	m := c.Models
	m.mu.Lock()
	c.Model, c.byDefault = m.standIn, m.noModel || m.IsAuto()
	m.mu.Unlock()
	if !c.byDefault {
		c.Model = m.Current()
	} else if m.IsAuto() {
		tier := route.Classify(prompt, planning)
		if picked, err := m.Router().Pick(ctx, tier, used); err == nil {
			c.Model, c.byDefault, announcement = picked, false, fmt.Sprintf("AUTO: %s → %s", tier, picked)
		} else if ctx.Err() == nil {
			m.out.Noticef("AUTO is not available, so %s is used: %v", c.Model, err)
		}
	}
	if err = c.FallBack(ctx, cmp.Or(event.Stopped(ctx), m.checkPriced(ctx, c.Model))); err == nil && c.Main {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.latest = c.Model
	}
	return announcement, err
}

// FallBack meets the endpoint's refusal of the default model, by moving to its only chat model. It
// then returns nil. It never chooses among several, and returns any other failure as it is.
func (c *Caller) FallBack(ctx context.Context, failure error) error {
	remote, _ := errors.AsType[*llm.Error](failure)
	refused, unpriced := remote != nil && remote.NoModel, failure != nil && event.Code(failure) == event.CodeUsage
	if !refused && !unpriced || !c.byDefault || c.Model != config.DefaultModel {
		return failure
	}
	m := c.Models
	all, _ := m.Router().Models(ctx)
	var ids []string
	for _, model := range all {
		if model.Usable() && model.ID != c.Model {
			ids = append(ids, model.ID)
		} else if model.Usable() && unpriced { // it is there, so that is not why --max-cost finds no price
			return failure
		}
	}
	if len(ids) == 0 {
		return cmp.Or(event.Stopped(ctx), fmt.Errorf("no model is chosen, so the default, %s, was tried: %w", c.Model, failure))
	} else if len(ids) > 1 {
		return event.Fail(event.CodeProvider, "%w, and the endpoint does not serve the default, %s: "+
			"choose one from `crucible models` with --model or /model. It has %d chat models: %s",
			ErrNoModel, c.Model, len(ids), strings.Join(ids[:min(len(ids), maxListed)], ", "))
	}
	m.out.Noticef("the endpoint does not serve the default model %s, so its only chat model is used: %s", c.Model, ids[0])
	m.mu.Lock()
	c.Model, m.standIn, m.latest = ids[0], ids[0], ids[0]
	m.mu.Unlock()
	return m.checkPriced(ctx, c.Model)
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

// Window returns the window of the caller's model, in tokens.
func (c *Caller) Window() int { return c.Models.Window(c.Model) }

// Local returns what a local server says about the caller's model. It asks if that is not yet known.
func (c *Caller) Local(ctx context.Context) llm.Local {
	client := c.Models.client.Load()
	if local := client.KnownLocal(c.Model); local.Server != "" || c.Models.Router().Known(c.Model).Provider != "" { // or LiteLLM has described it
		return local
	}
	c.setWaiting(new(time.Now())) // for the model to be loaded
	defer c.setWaiting(nil)
	return client.Local(ctx, c.Model)
}

// setWaiting starts the clock that Waiting reads, or stops it with nil.
func (c *Caller) setWaiting(since *time.Time) {
	if c.Main {
		c.Models.waiting.Store(since)
	}
}

// Chat is the one place that calls a model: it keeps to the budget and the output cap, and counts
// the cost. used is the prompt's size in tokens, and isHistory says that the prompt is the conversation.
func (c *Caller) Chat(ctx context.Context, used int, isHistory bool, request llm.Request) (llm.Reply, error) {
	if err := cmp.Or(event.Stopped(ctx), c.checkBudget()); err != nil {
		return llm.Reply{}, err
	}
	m, settings, model := c.Models, c.Models.config.Get(), request.Model
	client, router := m.client.Load(), m.Router()
	if settings.Effort != "" && router.Known(model).Source == "" {
		m.AwaitCatalogue(ctx) // it shows in which form the endpoint takes an effort
	}
	info, limit, streamed := router.Known(model), settings.MaxOutputTokens, 0
	request.Provider, request.Traits, request.Local = info.Provider, info.Traits, client.KnownLocal(model)
	request.Effort, request.CacheKey, request.OnNotice = settings.Effort, c.Session.ID, m.out.Notice
	request.MaxTokens = min(limit, cmp.Or(info.MaxOutput, limit), max(m.Window(model)-used, minOutput))
	request.OnOutput = func(bytes int) {
		c.setWaiting(nil)
		streamed += bytes
		m.streaming.Add(int64(bytes))
	}
	c.setWaiting(new(time.Now()))
	reply, err := client.Chat(ctx, request)
	c.setWaiting(nil)
	m.streaming.Add(-int64(streamed))
	if remote, ok := errors.AsType[*llm.Error](err); ok && remote.Kind == llm.Overflow {
		c.lowerWindow(model, remote.Window)
	} else if ok {
		router.Failed(model)
	} else if err == nil {
		router.Learn(model, reply.Learned)
		err = c.checkPrompt(ctx, request, &reply)
	}

	usage := reply.Usage
	if usage == (llm.Usage{}) && streamed > 0 && m.config.Options.MaxCost > 0 {
		usage = llm.Usage{Input: used, Output: streamed / CharsPerToken} // no call may be free of the budget
	}
	c.spend(model, reply.Wasted, false)
	c.spend(model, usage, isHistory && c.Main)
	if err != nil {
		err = cmp.Or(event.Stopped(ctx), err)
	}
	return reply, err
}

// checkPrompt fails if the server cut the prompt. The reply is then no answer to it, and is dropped.
func (c *Caller) checkPrompt(ctx context.Context, request llm.Request, reply *llm.Reply) error {
	if request.Local.Cuts() || request.Local.Server == "" && request.Provider == "" {
		request.Local = c.Models.client.Load().Local(ctx, request.Model) // the request itself may have loaded the model
	}
	cut := request.CheckPrompt(*reply)
	if cut == nil {
		return nil
	}
	c.lowerWindow(request.Model, cmp.Or(cut.Window, reply.Usage.Input))
	// The prompt filled the window, so the next turn must begin with a compaction.
	reply.Message, reply.Usage.Input = llm.Message{}, max(reply.Usage.Input, cut.Window)
	return event.Fail(event.CodeContext, "%v", cut)
}

// lowerWindow takes a window that the endpoint has stated, unless nothing could be done in it.
func (c *Caller) lowerWindow(model string, tokens int) {
	if tokens*CharsPerToken > c.Fixed*3/2 {
		c.Models.mu.Lock()
		defer c.Models.mu.Unlock()
		c.Models.statedWindows[model] = tokens
	}
}
