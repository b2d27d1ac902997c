package route

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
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
// and somebody put it on the list. The name counts too, since an endpoint that hides prices hides the
// kind of model as well.
func (m Info) Usable() bool {
	isNamed := func(kind string) bool { return strings.Contains(strings.ToLower(m.ID), kind) }
	return !m.Unfit && !m.Retired && !m.Wildcard && !slices.ContainsFunc(strings.Fields("embed rerank whisper tts- -tts dall-e moderation"), isNamed)
}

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

// A cache is one endpoint's entry in the price cache. The Router replaces it and never changes it.
type cache struct {
	Catalogue map[string]llm.Model  `json:"catalogue"` // the last answer of /model/info
	Probes    map[string]probe      `json:"probes"`
	Learned   map[string]llm.Traits `json:"learned,omitempty"` // from the models' replies
}

// A probe with no time is that of a model for which a round had no room.
type probe struct {
	At    time.Time  `json:"at,omitzero"`
	Price *llm.Price `json:"price,omitempty"`
}

// parseCache leaves out whatever is damaged, so that it is found anew.
func parseCache(data []byte) cache {
	var c cache
	if json.Unmarshal(data, &c) != nil || c.Catalogue == nil || c.Probes == nil {
		return cache{Catalogue: map[string]llm.Model{}, Probes: map[string]probe{}}
	}
	bad := func(p *llm.Price) bool { return p != nil && !p.Plausible() }
	maps.DeleteFunc(c.Catalogue, func(id string, m llm.Model) bool {
		return id == "" || m.ID != id || m.Window < 0 || m.MaxOutput < 0 || bad(m.Price) || bad(m.LongPrice)
	})
	maps.DeleteFunc(c.Probes, func(id string, p probe) bool { return id == "" || bad(p.Price) })
	return c
}

func (r *Router) readCache() {
	loaded := parseCache(r.options.LoadCache())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cache = loaded
}

// updateCache takes in the catalogue that has arrived and the outcomes of a round, if any, and
// saves the result if it is news. Probes that another process has saved meanwhile are kept.
func (r *Router) updateCache(outcomes map[string]probe) {
	r.saving.Lock()
	defer r.saving.Unlock()
	before := r.options.LoadCache()
	next := parseCache(before)

	unlock := r.lock()
	for _, probes := range []map[string]probe{r.cache.Probes, outcomes} {
		for id, p := range probes {
			if !next.Probes[id].At.After(p.At) {
				next.Probes[id] = p
			}
		}
	}
	if len(r.described) > 0 {
		next.Catalogue = r.described
	} else if len(r.listed) > 0 {
		maps.DeleteFunc(next.Catalogue, func(id string, _ llm.Model) bool { return r.listed[id].ID == "" })
		for id, m := range r.listed {
			if m.Price != nil {
				next.Catalogue[id] = m
			}
		}
	}
	if next.Learned == nil {
		next.Learned = map[string]llm.Traits{}
	}
	maps.Copy(next.Learned, r.learned)
	maps.DeleteFunc(next.Learned, func(_ string, traits llm.Traits) bool { return traits == llm.Traits{} })
	r.cache = next
	unlock()

	if r.closed || r.options.SaveLittle && len(outcomes) == 0 || before == nil && len(next.Catalogue)+len(next.Probes)+len(next.Learned) == 0 {
		return
	}
	if after, _ := json.Marshal(next); !bytes.Equal(before, after) {
		if err := r.options.SaveCache(after); err != nil && !r.options.SaveLittle {
			r.warnOnce("the price cache was not saved: " + err.Error())
		}
	}
}

// Learn saves what a reply has shown about a model, if that is news, so that the next run starts from it.
func (r *Router) Learn(id string, traits llm.Traits) {
	r.mu.Lock()
	news := traits != r.cache.Learned[id]
	r.learned[id] = traits
	r.mu.Unlock()
	if news {
		r.updateCache(nil)
	}
}

// Close waits for a save that is under way, and lets no other begin: an exit in the middle of
// one would leave its temporary file behind.
func (r *Router) Close() {
	r.saving.Lock()
	defer r.saving.Unlock()
	r.closed = true
}
