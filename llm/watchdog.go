package llm

import (
	"context"
	"io"
	"sync"
	"time"
)

// The longest silences, unless Config.IdleTimeout is set.
const (
	firstTokenWait = 10 * time.Minute // a model may think in silence
	nextTokenWait  = 5 * time.Minute
	listWait       = 2 * time.Minute
	stallWait      = 20 * time.Minute // with only keep-alives

	stallFactor = 10 // stallWait, in idle timeouts
)

// A watchdog cancels an exchange in which the endpoint falls silent, from connecting to the last byte.
// It counts ticks and not the clock, so the time that the process spends suspended is not the endpoint's.
type watchdog struct {
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu                           sync.Mutex
	limit, nextLimit, stallLimit time.Duration
	silent, stalled              time.Duration
	paused                       bool
}

// watch allows a silence of first until the model has produced something.
func (c *Client) watch(ctx context.Context, first time.Duration) *watchdog {
	w := &watchdog{limit: first, nextLimit: nextTokenWait, stallLimit: stallWait}
	if idle := min(c.config.IdleTimeout, 365*24*time.Hour); idle > 0 {
		w.limit, w.nextLimit, w.stallLimit = idle, idle, stallFactor*idle
	}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	period := min(max(w.limit/10, time.Millisecond), time.Second)
	go func() {
		ticker := time.NewTicker(period)
		defer ticker.Stop()
		for {
			select {
			case <-w.ctx.Done():
				return
			case <-ticker.C:
			}
			if sent, limit := w.tick(period); sent != "" {
				w.cancel(c.fail(Idle, "%s sent %s for %g s: if the model is only slow, raise idleTimeoutSec", c.where(), sent, limit.Seconds()))
			}
		}
	}()
	return w
}

// tick returns the limit that has been passed, if any, and what the endpoint sent meanwhile.
func (w *watchdog) tick(period time.Duration) (sent string, limit time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.paused {
		return "", 0
	}
	if w.silent += period; w.silent > w.limit {
		return "nothing", w.limit
	}
	if w.stalled += period; w.stalled > w.stallLimit {
		return "only keep-alives", w.stallLimit
	}
	return "", 0
}

// progress records that the model produced something.
func (w *watchdog) progress() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stalled, w.limit = 0, w.nextLimit
}

func (w *watchdog) pause(paused bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.silent, w.paused = 0, paused
}

// explain returns the reason for the cancellation if there was one, and otherwise err.
func (w *watchdog) explain(err error) error {
	if err == nil || w.ctx.Err() == nil {
		return err
	}
	if w.timedOut() {
		return context.Cause(w.ctx)
	}
	return w.ctx.Err()
}

func (w *watchdog) timedOut() bool {
	_, ours := context.Cause(w.ctx).(*Error)
	return ours
}

func (w *watchdog) stop() { w.cancel(nil) }

// A watchedReader gives each read of a body the whole limit.
type watchedReader struct {
	body io.Reader
	dog  *watchdog
}

func (r watchedReader) Read(p []byte) (int, error) {
	r.dog.pause(false)
	defer r.dog.pause(true) // the time that the caller takes is not the endpoint's
	return r.body.Read(p)
}

// finish reads the end of body, so that its connection can be used again. It waits only a
// moment for a server that holds the stream open, and leaves the rest to the background.
func (w *watchdog) finish(body io.ReadCloser) {
	deadline := time.AfterFunc(time.Second, w.stop)
	done := make(chan struct{})
	go func() {
		defer close(done)
		io.CopyN(io.Discard, body, 64<<10)
		body.Close()
		deadline.Stop()
		w.stop()
	}()
	select {
	case <-done:
	case <-time.After(2 * time.Millisecond):
	}
}
