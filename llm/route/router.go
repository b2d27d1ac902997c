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
			r.hasWildcards = r.hasWildcards || into == &r.described && slices.ContainsFunc(models, func(m llm.Model) bool { return m.Wildcard })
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
