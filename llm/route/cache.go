package route

import (
	"bytes"
	"encoding/json"
	"maps"
	"time"

	"crucible/llm"
)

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
