package route

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"crucible/llm"
)

// Info is what is known about a model. Price is nil if it is unknown.
type Info struct {
	llm.Model
	Source string // of Price: "catalogue", "config", "cache" or "probe"

	zero bool // the catalogue gave a price of zero, which is how LiteLLM says that it has none
}

// Known returns what is known so far. It waits neither for the endpoint nor for the cache.
func (r *Router) Known(id string) Info {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.info(id)
}

func (r *Router) info(id string) Info {
	listed, probed := r.listed[id], r.cache.Probes[id].Price
	m, described := r.described[id]
	if !described && listed.Price != nil {
		m, described = listed, true
	} else if !described {
		m = r.cache.Catalogue[id]
	}
	m.ID, m.Window, m.MaxOutput = id, cmp.Or(listed.Window, m.Window), cmp.Or(listed.MaxOutput, m.MaxOutput)
	m.Retired, m.Unfit = m.Retired || listed.Retired, m.Unfit || listed.Unfit
	if !described { // LiteLLM lists, and does not describe, the bare names behind a wildcard
		m.Wildcard = m.Wildcard || listed.Wildcard || r.hasWildcards
	}
	learned := r.cache.Learned[id]
	m.Traits.Responses, m.Traits.Claude = m.Traits.Responses || learned.Responses, learned.Claude
	m.Traits.NestedEffort = m.Traits.NestedEffort || listed.Traits.NestedEffort
	own, configured := r.options.Prices[id]
	stated := isPriced(m.Price) || m.Free
	switch {
	case stated && described:
		return Info{Model: m, Source: "catalogue"}
	case configured:
		m.Price, m.LongPrice = &own, nil
		return Info{Model: m, Source: "config"}
	case probed != nil:
		m.Price, m.LongPrice = probed, nil
		return Info{Model: m, Source: "probe"}
	case stated:
		return Info{Model: m, Source: "cache"}
	}
	zero := m.Price != nil
	m.Price = nil
	return Info{Model: m, zero: zero}
}

// catalogue returns the models that the key can use, by id. During an outage the cache stands in.
func (r *Router) catalogue() []Info {
	ids := slices.Collect(maps.Keys(r.listed))
	if len(ids) == 0 {
		ids = slices.Collect(maps.Keys(r.described))
	}
	if len(ids) == 0 {
		ids = slices.AppendSeq(slices.Collect(maps.Keys(r.cache.Catalogue)), maps.Keys(r.cache.Probes))
	}
	slices.Sort(ids)
	all := make([]Info, 0, len(ids))
	for _, id := range slices.Compact(ids) {
		all = append(all, r.info(id))
	}
	return all
}

// Models waits for the catalogue, asking again if it failed before, and returns it sorted by id.
func (r *Router) Models(ctx context.Context) ([]Info, error) {
	if r.await(ctx, 0); ctx.Err() != nil {
		return nil, ctx.Err()
	}
	defer r.lock()()
	if r.fetchErr != nil {
		return nil, r.fetchErr
	}
	return r.catalogue(), nil
}

// Usable reports whether the model may be chosen for the user: it is not known to be unfit or retired,
// and somebody put it on the list.
func (m Info) Usable() bool { return mayChat(m) && !m.Retired && !m.Wildcard }

// Prices returns the models known so far, sorted by id, and the time of the last probe, if any.
func (r *Router) Prices() (models []Info, probed time.Time) {
	defer r.lock()()
	for _, p := range r.cache.Probes {
		if p.At.After(probed) {
			probed = p.At
		}
	}
	return r.catalogue(), probed
}

// Priced reports whether the model's price is known and above zero.
func (r *Router) Priced(id string) bool { return isPriced(r.Known(id).Price) }

func isPriced(p *llm.Price) bool { return p != nil && p.Input+p.Output > 0 }

// Cost returns the cost in USD of one call: the endpoint's own figure if it gave one, and
// otherwise the tokens at the model's prices. Do not pass the sum of several calls, since
// some models charge more for a long prompt.
func (r *Router) Cost(id string, u llm.Usage) (usd float64, known bool) {
	if u.Cost > 0 {
		return u.Cost, true
	}
	m := r.Known(id)
	p := m.Price
	if p == nil {
		return 0, false
	}
	if m.LongPrice != nil && u.Input > m.LongAbove {
		p = m.LongPrice
	}
	fresh := max(0, u.Input-u.CacheRead-u.CacheWrite)
	return float64(fresh)*p.Input + float64(u.CacheRead)*p.CacheRead + float64(u.CacheWrite)*p.CacheWrite + float64(u.Output)*p.Output, true
}
