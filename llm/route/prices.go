package route

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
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
func (r *Router) Known(id string) (m Info) {
	r.locked(func() { m = r.info(id) })
	return m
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
	const otherKinds = "embed bge- minilm rerank whisper tts- -tts dall-e moderation"
	return !m.Unfit && !m.Retired && !m.Wildcard && !slices.ContainsFunc(strings.Fields(otherKinds), isNamed)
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

const (
	maxProbed    = 40 // models in a round
	probeWorkers = 4
	probeTimeout = 30 * time.Second // for one model
	roundTimeout = 2 * time.Minute
)

// Probe measures anew the models for which the catalogue gives no price, those that have
// waited longest first. It reports through Notice.
func (r *Router) Probe(ctx context.Context) error {
	if _, err := r.Models(ctx); err != nil {
		return err
	}
	probed := r.round(ctx, func() []Info {
		models := slices.DeleteFunc(r.catalogue(), func(m Info) bool { return !m.Usable() || m.Source == "catalogue" || m.Source == "config" })
		slices.SortStableFunc(models, func(a, b Info) int { return r.cache.Probes[a.ID].At.Compare(r.cache.Probes[b.ID].At) })
		return models
	})
	if !probed && ctx.Err() == nil {
		r.options.Notice("there is nothing to probe: the catalogue prices every chat model")
	}
	return ctx.Err()
}

// unprobed returns the models that AUTO should probe. A price of zero is the proxy's own
// answer, which a probe is unlikely to better, so it is tried only if there is nothing else.
func (r *Router) unprobed() []Info {
	lastResort := len(r.candidates()) == 0
	return slices.DeleteFunc(r.catalogue(), func(m Info) bool {
		_, probed := r.cache.Probes[m.ID]
		return !m.Usable() || probed || m.Price != nil || m.zero && !lastResort
	})
}

// round probes the models that choose returns, and reports whether there were any. Rounds
// take turns, and choose runs under r.mu when this one's turn has come.
func (r *Router) round(ctx context.Context, choose func() []Info) bool {
	select {
	case r.probing <- struct{}{}:
		defer func() { <-r.probing }()
	case <-ctx.Done():
		return false
	}
	unlock := r.lock()
	models := choose()
	unlock()
	if len(models) == 0 || ctx.Err() != nil {
		return false
	}
	n := min(len(models), maxProbed)
	models, rest := models[:n], models[n:]
	r.options.Notice(fmt.Sprintf("probing the price of %d model(s), with two short calls to each", n))

	limited, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	var spent float64
	var outage error
	var workers sync.WaitGroup
	priced, outcomes, slots := 0, map[string]probe{}, make(chan struct{}, probeWorkers)
	for _, m := range models {
		slots <- struct{}{}
		workers.Go(func() {
			price, cost, err := r.measure(limited, m.ID)
			<-slots
			defer r.lock()()
			if spent, outage = spent+cost, cmp.Or(outage, err); err == nil {
				outcomes[m.ID] = probe{time.Now().UTC(), price}
			}
			if price != nil {
				priced++
			}
		})
	}
	workers.Wait()
	failed := n - len(outcomes)
	if ctx.Err() == nil {
		r.locked(func() { r.probeErr, r.probeEnd = outage, time.Now() })
	}
	if ctx.Err() == nil && failed < n { // or else AUTO would pay for another round at every start
		for _, m := range rest {
			outcomes[m.ID] = probe{}
		}
	}
	r.updateCache(outcomes)

	report := fmt.Sprintf("the probe priced %d of %d model(s) and cost $%.6f", priced, n, spent)
	if outage != nil && ctx.Err() == nil {
		report += fmt.Sprintf("; %d did not answer and will be tried again (%v)", failed, outage)
	}
	r.options.Notice(report)
	if len(rest) > 0 {
		r.options.Notice(fmt.Sprintf("not probed, as a round covers %d models (/precos sondar goes on): %s", maxProbed, names(rest)))
	}
	return true
}

func names(models []Info) string {
	const most = 100
	var ids []string
	for _, m := range models[:min(len(models), most)] {
		ids = append(ids, m.ID)
	}
	if len(models) > most {
		ids = append(ids, fmt.Sprintf("and %d more", len(models)-most))
	}
	return strings.Join(ids, ", ")
}

// measure probes one model. A refusal is no outage: it means that the model has no price to give.
func (r *Router) measure(ctx context.Context, id string) (price *llm.Price, spent float64, outage error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	// The long prompt stays below the size at which providers start to cache.
	prompts := [2]string{"Count to five.", strings.Repeat("This sentence only takes up room. ", 30) + "Reply with OK."}
	var samples [2]llm.Sample
	for i, prompt := range prompts {
		sample, err := r.client.Sample(ctx, id, prompt)
		if e, ok := errors.AsType[*llm.Error](err); err != nil && (!ok || e.Temporary || e.Kind != llm.Provider || e.Status == 0) {
			outage = err
		}
		if samples[i], spent = sample, spent+sample.Usage.Cost; err != nil || sample.Usage.Cost == 0 {
			return nil, spent, outage
		}
	}
	return solve(samples[0], samples[1]), spent, nil
}

// solve finds the two prices that explain both samples, or nil if they cannot be trusted to.
func solve(first, second llm.Sample) *llm.Price {
	a, b := first.Usage, second.Usage
	determinant := float64(a.Input)*float64(b.Output) - float64(b.Input)*float64(a.Output)
	if first.Deployment != second.Deployment || determinant == 0 || a.CacheRead+a.CacheWrite+b.CacheRead+b.CacheWrite > 0 {
		return nil
	}
	tidy := func(price float64) float64 { return math.Round(price*1e15)/1e15 + 0 } // drops the error of arithmetic, and a zero's sign
	input := tidy((a.Cost*float64(b.Output) - b.Cost*float64(a.Output)) / determinant)
	output := tidy((b.Cost*float64(a.Input) - a.Cost*float64(b.Input)) / determinant)
	if price := (llm.Price{Input: input, Output: output, CacheRead: input, CacheWrite: input}); price.Plausible() {
		return &price
	}
	return nil
}
