// Package route knows what an endpoint's models cost, and picks one by price for AUTO.
//
// What is known about a model comes from the endpoint's catalogue, then from a cache,
// and last from a probe: two short calls whose cost the endpoint states. A probe spends
// money, so it is announced and its outcome is cached.
package route

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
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
	headroom         = 8000             // tokens that a model's window must have beyond the history
	smallCache       = 32 << 10         // bytes that are read in about a millisecond
)

// Options configure a Router. The functions are required.
type Options struct {
	Overrides map[string]string    // model ids by tier name or its English alias
	Prices    map[string]llm.Price // the user's, for models to which the endpoint gives none
	Window    int                  // assumed for a model that reports none; by default 128,000
	Notice    func(string)         // may be called on any goroutine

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
	listed, described map[string]llm.Model  // from /v1/models and /model/info
	hasWildcards      bool                  // described holds what a wildcard route stands for
	learned           map[string]llm.Traits // by this process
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

// New returns a Router. It does no I/O.
func New(client *llm.Client, options Options) *Router {
	options.Window = cmp.Or(options.Window, 128_000)
	r := &Router{client: client, options: options, probing: make(chan struct{}, 1), failing: map[string]bool{}, learned: map[string]llm.Traits{}}
	r.loadCache = sync.OnceFunc(func() {
		loaded := parseCache(options.LoadCache())
		r.locked(func() { r.cache = loaded })
	})
	return r
}

// locked runs change under r.mu, without waiting for the cache.
func (r *Router) locked(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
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
	// The catalogue serves every later turn, so a cancel of this one does not stop it.
	go r.download(context.WithoutCancel(ctx), done)
	return done
}

func (r *Router) download(ctx context.Context, done chan struct{}) {
	defer close(done)
	ctx, cancel := context.WithTimeout(ctx, catalogueTimeout)
	defer cancel()
	// Each list counts from the moment it arrives, as the other may hang.
	infoErr := make(chan error)
	go func() {
		models, err := r.client.ModelInfo(ctx) // most servers and many keys refuse it
		if index, wild := byID(models), slices.ContainsFunc(models, func(m llm.Model) bool { return m.Wildcard }); err == nil {
			r.locked(func() { r.described, r.hasWildcards = index, r.hasWildcards || wild })
		}
		infoErr <- err
	}()
	models, err := r.client.Models(ctx)
	if index := byID(models); err == nil {
		r.locked(func() { r.listed = index })
	} else if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("the endpoint did not send its list of models in time")
	}
	outage, _ := errors.AsType[*llm.Error](<-infoErr)
	r.updateCache(nil)

	defer r.lock()()
	if r.fetchEnd = time.Now(); len(r.listed)+len(r.described) == 0 {
		r.fetchErr = cmp.Or(err, errors.New("the endpoint lists no models"))
	}
	r.incomplete = r.fetchErr != nil || outage != nil && outage.Temporary
}

func byID(models []llm.Model) map[string]llm.Model {
	index := make(map[string]llm.Model, len(models))
	for _, m := range models {
		index[m.ID] = m
	}
	return index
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
	c := cache{Learned: map[string]llm.Traits{}}
	if json.Unmarshal(data, &c) != nil || c.Catalogue == nil || c.Probes == nil || c.Learned == nil {
		return cache{map[string]llm.Model{}, map[string]probe{}, map[string]llm.Traits{}}
	}
	bad := func(p *llm.Price) bool { return p != nil && !p.Plausible() }
	maps.DeleteFunc(c.Catalogue, func(id string, m llm.Model) bool {
		return id == "" || m.ID != id || m.Window < 0 || m.MaxOutput < 0 || bad(m.Price) || bad(m.LongPrice)
	})
	maps.DeleteFunc(c.Probes, func(id string, p probe) bool { return id == "" || bad(p.Price) })
	return c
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
	var news bool
	r.locked(func() { news, r.learned[id] = traits != r.cache.Learned[id], traits })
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
