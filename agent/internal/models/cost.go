package models

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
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
	streaming atomic.Int64 // bytes of the replies now arriving

	mu       sync.Mutex
	accounts []*account
	earlier  float64 // the cost of the sessions that this process had before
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
		a.unpriced = slices.DeleteFunc(a.unpriced, func(usage llm.Usage) bool {
			usd, known := prices.Cost(a.Model, usage)
			a.USD += usd
			return known
		})
		a.Priced = len(a.unpriced) == 0
		costs = append(costs, a.Cost)
		total.Usage, total.USD, total.Priced = total.Usage.Plus(a.Usage), total.USD+a.USD, total.Priced && a.Priced
	}
	return costs, total
}

// Costs lists the tokens and the cost of each model in the whole session, with its earlier runs,
// sub-agents and compactions.
func (m *Models) Costs() []Cost {
	whole := new(ledger)
	if session := m.session.Load(); session == nil || session.EachUsage(whole.add) != nil || whole.accounts == nil {
		whole = &m.ledger
	}
	costs, _ := whole.costs(m.Router())
	return costs
}

// Total is what has been used since the session was opened.
func (m *Models) Total() Cost {
	_, total := m.ledger.costs(m.Router())
	return total
}

// Streaming estimates the tokens of the replies now arriving, which are not yet in Total.
func (m *Models) Streaming() int { return int(m.ledger.streaming.Load()) / CharsPerToken }

// Opened starts the ledger of a session that has just been opened. That does not renew the budget.
func (m *Models) Opened(session *store.Session) {
	spent := m.Total().USD
	m.ledger.mu.Lock()
	defer m.ledger.mu.Unlock()
	m.ledger.accounts, m.ledger.earlier = nil, m.ledger.earlier+spent
	m.session.Store(session)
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

func (c *Caller) checkBudget() (err error) {
	m, limit := c.Models, c.Models.config.Options.MaxCost
	m.ledger.mu.Lock()
	earlier := m.ledger.earlier
	m.ledger.mu.Unlock()
	if spent := earlier + m.Total().USD; limit > 0 && spent >= limit {
		err = event.Fail(event.CodeBudget,
			"the run has cost $%.4f, which reaches --max-cost %g; raise it and use --continue to go on", spent, limit)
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
