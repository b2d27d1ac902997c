package route

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"crucible/llm"
)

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

// A measurement is the outcome of probing one model.
type measurement struct {
	price  *llm.Price
	spent  float64
	outage error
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

	var spent float64
	var outage error
	priced, outcomes := 0, map[string]probe{}
	for i, result := range r.measureAll(ctx, models) {
		spent, outage = spent+result.spent, cmp.Or(outage, result.outage)
		if result.outage == nil {
			outcomes[models[i].ID] = probe{time.Now().UTC(), result.price}
		}
		if result.price != nil {
			priced++
		}
	}
	failed := n - len(outcomes)
	if ctx.Err() == nil {
		unlock = r.lock()
		r.probeErr, r.probeEnd = outage, time.Now()
		unlock()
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

func (r *Router) measureAll(ctx context.Context, models []Info) []measurement {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	results := make([]measurement, len(models))
	slots := make(chan struct{}, probeWorkers)
	var workers sync.WaitGroup
	for i, m := range models {
		slots <- struct{}{}
		workers.Go(func() {
			results[i] = r.measure(ctx, m.ID)
			<-slots
		})
	}
	workers.Wait()
	return results
}

func (r *Router) measure(ctx context.Context, id string) (m measurement) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	// The long prompt stays below the size at which providers start to cache.
	prompts := [2]string{"Count to five.", strings.Repeat("This sentence only takes up room. ", 30) + "Reply with OK."}
	var samples [2]llm.Sample
	for i, prompt := range prompts {
		sample, err := r.client.Sample(ctx, id, prompt)
		if e, ok := errors.AsType[*llm.Error](err); err != nil && (!ok || e.Temporary || e.Kind != llm.Provider || e.Status == 0) {
			m.outage = err
		}
		if samples[i], m.spent = sample, m.spent+sample.Usage.Cost; err != nil || sample.Usage.Cost == 0 {
			return m
		}
	}
	m.price = solve(samples[0], samples[1])
	return m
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
