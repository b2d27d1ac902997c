// Package route knows what an endpoint's models cost, and picks one by price for AUTO.
//
// What is known about a model comes from the endpoint's catalogue, then from a cache,
// and last from a probe: two short calls whose cost the endpoint states. A probe spends
// money, so it is announced and its outcome is cached.
package route

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"crucible/llm"
)

const (
	catalogueTimeout = 20 * time.Second
	patience         = 2 * time.Second  // with the catalogue, when AUTO can work without it
	outagePause      = 30 * time.Second // before asking again, unbidden, for what an outage withheld
	smallCache       = 32 << 10         // bytes that are read in about a millisecond
)

// Options configure a Router. The functions are required.
type Options struct {
	Overrides map[string]string // model ids by tier name or its English alias
	Window    int               // assumed for a model that reports none; by default 128,000
	Notice    func(string)      // may be called on any goroutine

	LoadCache  func() []byte // this endpoint's entry, a JSON value
	SaveCache  func([]byte) error
	CacheSize  int64 // the bytes that LoadCache has to read
	SaveLittle bool  // save only after a probe, which cost money, and let that fail in silence
}

// A Router is safe for concurrent use.
type Router struct {
	client    *llm.Client
	options   Options
	loadCache func()
	probing   chan struct{} // holds a token during a round
	warned    sync.Map

	saving sync.Mutex
	closed bool

	mu                sync.Mutex
	listed, described map[string]llm.Model // from /v1/models and /model/info
	cache             cache
	fetched           chan struct{} // closed when the latest fetch has ended
	fetchErr          error         // why it brought no models
	incomplete        bool          // the latest fetch missed something that another may bring
	patienceEnd       time.Time     // counted from the start of the first fetch
	fetchEnd          time.Time     // zero during a fetch
	probeErr          error         // the outage that the latest round met
	probeEnd          time.Time
	failing, suspect  map[string]bool // failed in this turn, and in the one before
}

// Info is what is known about a model. Price is nil if it is unknown.
type Info struct {
	llm.Model
	Source string // of Price: "catalogue", "cache" or "probe"
}

// New returns a Router. It does no I/O.
func New(client *llm.Client, options Options) *Router {
	options.Window = cmp.Or(options.Window, 128_000)
	r := &Router{client: client, options: options, probing: make(chan struct{}, 1), failing: map[string]bool{}}
	r.loadCache = sync.OnceFunc(r.readCache)
	return r
}

// lock takes r.mu, with the cache loaded, and returns the function that releases it.
func (r *Router) lock() (unlock func()) {
	r.loadCache()
	r.mu.Lock()
	return r.mu.Unlock
}

func (r *Router) warnOnce(text string) {
	if _, done := r.warned.LoadOrStore(text, true); !done {
		r.options.Notice(text)
	}
}

// Start fetches the catalogue in the background: once, unless that fails. It reads a small
// cache at once, so that even the first request keeps to its model's limits. A large one is
// left until the catalogue has come, or until somebody waits for it.
func (r *Router) Start(ctx context.Context) {
	if r.options.CacheSize <= smallCache {
		r.loadCache()
	}
	r.fetch(ctx, outagePause)
}

// Wait is Start, and then blocks until the fetch has ended or ctx has.
func (r *Router) Wait(ctx context.Context) { r.await(ctx, outagePause) }

func (r *Router) await(ctx context.Context, pause time.Duration) {
	done := r.fetch(ctx, pause)
	r.loadCache()
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// fetch starts the first fetch, or another if the last one fell short more than pause ago.
func (r *Router) fetch(ctx context.Context, pause time.Duration) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.fetched != nil && (!r.incomplete || time.Since(r.fetchEnd) < pause) {
		return r.fetched
	}
	done := make(chan struct{})
	r.fetched, r.fetchErr, r.incomplete, r.fetchEnd = done, nil, false, time.Time{}
	r.patienceEnd = cmp.Or(r.patienceEnd, time.Now().Add(patience))
	go func() {
		defer close(done)
		// The catalogue serves every later turn, so a cancel of this one does not stop it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), catalogueTimeout)
		defer cancel()
		r.download(ctx)
	}()
	return done
}

func (r *Router) download(ctx context.Context) {
	// Each list counts from the moment it arrives, as the other may hang.
	get := func(list func(context.Context) ([]llm.Model, error), into *map[string]llm.Model) error {
		models, err := list(ctx)
		if err == nil {
			index := byID(models)
			r.mu.Lock()
			defer r.mu.Unlock()
			*into = index
		}
		return err
	}
	var info sync.WaitGroup
	var infoErr error
	info.Go(func() { infoErr = get(r.client.ModelInfo, &r.described) }) // most servers and many keys refuse it
	err := get(r.client.Models, &r.listed)
	info.Wait()
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("the endpoint did not send its list of models in time")
	}
	r.updateCache(nil)

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.fetchEnd = time.Now(); len(r.listed)+len(r.described) == 0 {
		r.fetchErr = cmp.Or(err, errors.New("the endpoint lists no models"))
	}
	outage, _ := errors.AsType[*llm.Error](infoErr)
	r.incomplete = r.fetchErr != nil || outage != nil && outage.Temporary
}

func byID(models []llm.Model) map[string]llm.Model {
	index := make(map[string]llm.Model, len(models))
	for _, m := range models {
		index[m.ID] = m
	}
	return index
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
	if !described {
		m = r.cache.Catalogue[id]
	}
	m.ID, m.Window, m.MaxOutput = id, cmp.Or(listed.Window, m.Window), cmp.Or(listed.MaxOutput, m.MaxOutput)
	switch {
	case probed != nil && !(described && isPriced(m.Price)):
		m.Price, m.LongPrice = probed, nil
		return Info{m, "probe"}
	case m.Price == nil:
		return Info{Model: m}
	case described:
		return Info{m, "catalogue"}
	}
	return Info{m, "cache"}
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
