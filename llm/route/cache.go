package route

import (
	"bytes"
	"encoding/json"
	"maps"
	"time"

	"crucible/llm"
)

// A cache is one endpoint's entry in the price cache.
type cache struct {
	Models map[string]cacheEntry `json:"models"`
}

// A cacheEntry holds the catalogue's last word on a model, and what a probe made of it.
type cacheEntry struct {
	llm.Model
	Probe *probeOutcome `json:"probe,omitempty"`
}

// A probeOutcome with no time is that of a model for which a round had no room.
type probeOutcome struct {
	At    time.Time  `json:"at,omitzero"`
	Price *llm.Price `json:"price,omitempty"`
}

func (r *Router) readCache() {
	loaded := r.stored()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cache = loaded
}

// stored reads the cache, and leaves out whatever is damaged, so that it is found anew.
func (r *Router) stored() cache {
	var c cache
	if r.options.LoadCache == nil || json.Unmarshal(r.options.LoadCache(), &c) != nil || c.Models == nil {
		return cache{map[string]cacheEntry{}}
	}
	bad := func(p *llm.Price) bool { return p != nil && !p.Plausible() }
	maps.DeleteFunc(c.Models, func(id string, e cacheEntry) bool {
		return id == "" || e.ID != id || e.Window < 0 || e.MaxOutput < 0 || bad(e.Price) || bad(e.LongPrice) || e.Probe != nil && bad(e.Probe.Price)
	})
	return c
}

// cacheCatalogue replaces the cached catalogue with the one that has arrived. Probes stay.
func (r *Router) cacheCatalogue() {
	r.updateCache(func(models map[string]cacheEntry) {
		for id, entry := range models {
			_, listed := r.listed[id]
			if len(r.described) > 0 || len(r.listed) > 0 && !listed {
				entry.Model = llm.Model{ID: id}
			}
			if models[id] = entry; entry.Probe == nil && entry.Model == (llm.Model{ID: id}) {
				delete(models, id)
			}
		}
		for id, m := range r.described {
			models[id] = cacheEntry{m, models[id].Probe}
		}
	})
}

// updateCache applies change under r.mu, and saves the result if it differs. Probes that
// another process has saved meanwhile are kept.
func (r *Router) updateCache(change func(map[string]cacheEntry)) {
	r.saving.Lock()
	defer r.saving.Unlock()
	stored := r.stored()
	unlock := r.lock()
	for id, theirs := range stored.Models {
		if ours := r.cache.Models[id]; theirs.Probe != nil && (ours.Probe == nil || theirs.Probe.At.After(ours.Probe.At)) {
			ours.ID, ours.Probe = id, theirs.Probe
			r.cache.Models[id] = ours
		}
	}
	change(r.cache.Models)
	after, _ := json.Marshal(r.cache)
	unlock()
	if before, _ := json.Marshal(stored); bytes.Equal(before, after) || r.options.SaveCache == nil {
		return
	}
	if err := r.options.SaveCache(after); err != nil {
		r.warnOnce("the price cache was not saved: " + err.Error())
	}
}

func (r *Router) warnOnce(text string) {
	if _, done := r.warned.LoadOrStore(text, true); !done {
		r.notice(text)
	}
}
