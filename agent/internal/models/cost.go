package models

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"crucible/agent/internal/event"
	"crucible/llm"
	"crucible/llm/route"
	"crucible/store"
)

// A Cost is what one model has used.
type Cost struct {
	Model  string
	Usage  llm.Usage
	USD    float64
	Priced bool // USD covers all of Usage
}

// A ledger adds up the model calls. Each is priced by itself, as a long prompt may cost more a
// token, and only when asked, as the prices may arrive after it.
type ledger struct {
	session  *store.Session // whose file has the earlier runs too; may be nil
	mu       sync.Mutex
	accounts []*account
}

type account struct {
	Cost
	unpriced []llm.Usage
}

func (l *ledger) add(model string, usage llm.Usage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.accounts, func(a *account) bool { return a.Model == model })
	if i < 0 {
		i, l.accounts = len(l.accounts), append(l.accounts, &account{Cost: Cost{Model: model}})
	}
	l.accounts[i].Usage = l.accounts[i].Usage.Plus(usage)
	l.accounts[i].unpriced = append(l.accounts[i].unpriced, usage)
}

// costs returns the cost of each model, and their total.
func (l *ledger) costs(prices *route.Router) (costs []Cost, total Cost) {
	l.mu.Lock()
	defer l.mu.Unlock()
	total.Priced = len(l.accounts) > 0
	for _, a := range l.accounts {
		for a.Priced = true; a.Priced && len(a.unpriced) > 0; {
			var usd float64
			if usd, a.Priced = prices.Cost(a.Model, a.unpriced[0]); a.Priced {
				a.USD, a.unpriced = a.USD+usd, a.unpriced[1:]
			}
		}
		costs = append(costs, a.Cost)
		total.Usage, total.USD, total.Priced = total.Usage.Plus(a.Usage), total.USD+a.USD, total.Priced && a.Priced
	}
	return costs, total
}

// Costs lists the tokens and the cost of each model in the whole session, with its earlier runs,
// sub-agents and compactions.
func (m *Models) Costs() []Cost {
	whole, opened := new(ledger), m.ledger.Load()
	if opened.session == nil || opened.session.EachUsage(whole.add) != nil || whole.accounts == nil {
		whole = opened
	}
	costs, _ := whole.costs(m.Router())
	return costs
}

// Total is what has been used since the session was opened.
func (m *Models) Total() Cost {
	_, total := m.ledger.Load().costs(m.Router())
	return total
}

// Streaming estimates the tokens of the replies now arriving, which are not yet in Total.
func (m *Models) Streaming() int { return int(m.streaming.Load()) / CharsPerToken }

// Opened starts the ledger of a session that has just been opened. That does not renew the budget.
func (m *Models) Opened(session *store.Session) { m.ledger.Store(&ledger{session: session}) }

func (c *Caller) spend(model string, usage llm.Usage, main bool) {
	if usage == (llm.Usage{}) {
		return
	}
	c.Models.ledger.Load().add(model, usage)
	c.Models.wholeRun.add(model, usage)
	if c.Session.Saved() {
		c.Models.config.Home.AddTokens(time.Now(), usage.Input+usage.Output) // only the footer depends on it
	}
	if err := c.Session.AddUsage(model, usage, main); err != nil {
		c.Stop(event.StorageError(err))
	}
}

func (c *Caller) checkBudget() (err error) {
	_, spent := c.Models.wholeRun.costs(c.Models.Router())
	if limit := c.Models.config.Options.MaxCost; limit > 0 && spent.USD >= limit {
		err = event.Fail(event.CodeBudget,
			"the run has cost $%.4f, which reaches --max-cost %g; raise it and use --continue to go on", spent.USD, limit)
		c.Stop(err)
	}
	return err
}

// checkPriced refuses a model whose cost --max-cost could not follow.
func (m *Models) checkPriced(ctx context.Context, model string) error {
	if m.config.Options.MaxCost == 0 || m.Router().Priced(model) {
		return nil
	}
	_, err := m.Router().Models(ctx)
	if m.Router().Priced(model) || ctx.Err() != nil {
		return event.Stopped(ctx)
	}
	if remote, ok := errors.AsType[*llm.Error](err); ok && (remote.Kind != llm.Provider || remote.Temporary || remote.Status == 0) {
		return err // a wrong key or address is the cause to report, not the price
	}
	return event.Fail(event.CodeUsage, "--max-cost needs a price above zero, and the endpoint gives none for %s; "+
		`set "prices" in config.json, choose another model, or bound the run with --max-turns and --timeout`, model)
}
