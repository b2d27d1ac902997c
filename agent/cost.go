package agent

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"crucible/llm"
	"crucible/llm/route"
)

// catalogueWait is the longest that anything optional waits for the catalogue.
const catalogueWait = 800 * time.Millisecond

// A ModelCost is what one model has used since the session was opened.
type ModelCost struct {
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
	ModelCost
	unpriced []llm.Usage
}

func (l *ledger) add(model string, usage llm.Usage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.accounts, func(a *account) bool { return a.Model == model })
	if i < 0 {
		i, l.accounts = len(l.accounts), append(l.accounts, &account{ModelCost: ModelCost{Model: model}})
	}
	l.accounts[i].Usage = l.accounts[i].Usage.Plus(usage)
	l.accounts[i].unpriced = append(l.accounts[i].unpriced, usage)
}

func (l *ledger) costs(prices *route.Router) []ModelCost {
	l.mu.Lock()
	defer l.mu.Unlock()
	var costs []ModelCost
	for _, a := range l.accounts {
		for len(a.unpriced) > 0 {
			usd, known := prices.Cost(a.Model, a.unpriced[0])
			if !known {
				break
			}
			a.USD, a.unpriced = a.USD+usd, a.unpriced[1:]
		}
		a.Priced = len(a.unpriced) == 0
		costs = append(costs, a.ModelCost)
	}
	return costs
}

func (l *ledger) total(prices *route.Router) ModelCost {
	costs := l.costs(prices)
	total := ModelCost{Priced: len(costs) > 0}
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

func (l *ledger) reset(prices *route.Router) {
	spent := l.spentInAll(prices)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.accounts, l.earlier = nil, spent
}

// Costs lists the tokens and the cost of each model used, sub-agents and compaction included.
func (a *Agent) Costs() []ModelCost { return a.ledger.costs(a.Router()) }

// AwaitCatalogue gives prices and windows that are still on their way under a second to arrive.
func (a *Agent) AwaitCatalogue(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, catalogueWait)
	defer cancel()
	a.Router().Wait(ctx)
}

// RecentTokens sums what all sessions used in the last five hours.
func (a *Agent) RecentTokens() int { return a.home.RecentTokens(time.Now()) }
