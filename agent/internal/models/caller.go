package models

import (
	"cmp"
	"context"
	"errors"
	"time"

	"crucible/agent/internal/event"
	"crucible/llm"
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

	Model     string // set by Choose
	byDefault bool   // nobody chose Model
}

// Window returns the window of the caller's model, in tokens.
func (c *Caller) Window() int { return c.Models.Window(c.Model) }

// Local returns what a local server says about the caller's model. It asks if that is not yet known.
func (c *Caller) Local(ctx context.Context) llm.Local {
	client, _ := c.Models.connection()
	if local := client.KnownLocal(c.Model); local.Server != "" {
		return local
	}
	defer c.startWaiting()() // for the model to be loaded
	return c.Models.askLocal(ctx, c.Model)
}

func (m *Models) askLocal(ctx context.Context, model string) llm.Local {
	client, router := m.connection()
	if router.Known(model).Provider != "" { // LiteLLM has described it
		return llm.Local{}
	}
	return client.Local(ctx, model)
}

// startWaiting starts the clock that Waiting reads, and returns the function that stops it.
func (c *Caller) startWaiting() (stop func()) {
	if !c.Main {
		return func() {}
	}
	c.Models.waiting.Store(new(time.Now()))
	return func() { c.Models.waiting.Store(nil) }
}

// Chat is the one place that calls a model: it keeps to the budget and the output cap, and counts
// the cost. used is the prompt's size in tokens, and isHistory says that the prompt is the conversation.
func (c *Caller) Chat(ctx context.Context, used int, isHistory bool, request llm.Request) (llm.Reply, error) {
	if err := cmp.Or(event.Stopped(ctx), c.checkBudget()); err != nil {
		return llm.Reply{}, err
	}
	m := c.Models
	client, router := m.connection()
	if m.Effort() != "" && router.Known(request.Model).Source == "" {
		m.AwaitCatalogue(ctx) // it shows in which form the endpoint takes an effort
	}
	info, limit := router.Known(request.Model), m.config.Get().MaxOutputTokens
	request.Provider, request.Traits, request.Local = info.Provider, info.Traits, client.KnownLocal(request.Model)
	request.Effort, request.CacheKey = m.Effort(), c.Session.ID
	request.MaxTokens = min(limit, cmp.Or(info.MaxOutput, limit), max(m.Window(request.Model)-used, minOutput))
	request.OnNotice = m.out.Notice
	streamed, stopWaiting := 0, c.startWaiting()
	request.OnOutput = func(bytes int) {
		stopWaiting()
		streamed += bytes
		m.ledger.streaming.Add(int64(bytes))
	}
	reply, err := client.Chat(ctx, request)
	stopWaiting()
	m.ledger.streaming.Add(-int64(streamed))
	if err == nil {
		router.Learn(request.Model, reply.Learned)
		err = c.checkPrompt(ctx, request, &reply)
	}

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
	} else if ok {
		c.lowerWindow(request.Model, remote.Window)
	}
	return reply, cmp.Or(event.Stopped(ctx), err)
}

// checkPrompt fails if the server cut the prompt. The reply is then no answer to it, and is dropped.
func (c *Caller) checkPrompt(ctx context.Context, request llm.Request, reply *llm.Reply) error {
	if request.Local.Server == "" || request.Local.Cuts() { // the request itself may have loaded the model
		request.Local = c.Models.askLocal(ctx, request.Model)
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
