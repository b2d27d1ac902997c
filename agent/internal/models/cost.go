package models

import (
	"slices"
	"sync"
	"sync/atomic"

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

func (l *ledger) costs(prices *route.Router) []Cost {
	l.mu.Lock()
	defer l.mu.Unlock()
	var costs []Cost
	for _, a := range l.accounts {
		for len(a.unpriced) > 0 {
			usd, known := prices.Cost(a.Model, a.unpriced[0])
			if !known {
				break
			}
			a.USD, a.unpriced = a.USD+usd, a.unpriced[1:]
		}
		a.Priced = len(a.unpriced) == 0
		costs = append(costs, a.Cost)
	}
	return costs
}

func (l *ledger) total(prices *route.Router) Cost {
	costs := l.costs(prices)
	total := Cost{Priced: len(costs) > 0}
	for _, cost := range costs {
		total.Usage, total.USD, total.Priced = total.Usage.Plus(cost.Usage), total.USD+cost.USD, total.Priced && cost.Priced
	}
	return total
}

// spentInAll is what --max-cost bounds: clearing the conversation does not renew the budget.
func (l *ledger) spentInAll(prices *route.Router) float64 {
	now := l.total(prices).USD
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.earlier + now
}

// Costs lists the tokens and the cost of each model in the whole session, with its earlier runs,
// sub-agents and compactions.
func (m *Models) Costs() []Cost {
	var stored ledger
	if session := m.session.Load(); session != nil && session.EachUsage(stored.add) == nil && stored.accounts != nil {
		return stored.costs(m.Router())
	}
	return m.ledger.costs(m.Router())
}

// Total is what has been used since the session was opened.
func (m *Models) Total() Cost { return m.ledger.total(m.Router()) }

// Streaming estimates the tokens of the replies now arriving, which are not yet in Total.
func (m *Models) Streaming() int { return int(m.ledger.streaming.Load()) / CharsPerToken }

// Opened starts the ledger of a session that has just been opened.
func (m *Models) Opened(session *store.Session) {
	spent := m.ledger.spentInAll(m.Router())
	m.ledger.mu.Lock()
	defer m.ledger.mu.Unlock()
	m.ledger.accounts, m.ledger.earlier = nil, spent
	m.session.Store(session)
}
