package llm

import (
	"context"
	"io"
	"sync/atomic"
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

	bytes, outputs atomic.Bool // one has come since the last tick
	paused         atomic.Bool
}

// watch allows a silence of limit until the model has produced something.
func (c *Client) watch(ctx context.Context, limit time.Duration) *watchdog {
	nextLimit, stallLimit := nextTokenWait, stallWait
	if idle := min(c.config.IdleTimeout, 365*24*time.Hour); idle > 0 {
		limit, nextLimit, stallLimit = idle, idle, stallFactor*idle
	}
	w := &watchdog{}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	go func() {
		const advice = "if the model is only slow, raise idleTimeoutSec"
		period := min(max(limit/10, time.Millisecond), time.Second)
		for silent, stalled := period, period; sleep(w.ctx, period) == nil; silent, stalled = silent+period, stalled+period {
			if w.bytes.Swap(false) || w.paused.Load() {
				silent = 0
			}
			if w.outputs.Swap(false) {
				stalled, limit = 0, nextLimit
			}
			if silent >= limit {
				w.cancel(c.fail(Idle, "%s sent nothing for %g s: %s", c.where(), limit.Seconds(), advice))
			} else if stalled >= stallLimit {
				w.cancel(c.fail(Idle, "%s sent only keep-alives for %g s: %s", c.where(), stallLimit.Seconds(), advice))
			}
		}
	}()
	return w
}

func sleep(ctx context.Context, wait time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(wait):
	}
	return ctx.Err()
}

// progress records that the model produced something.
func (w *watchdog) progress() { w.outputs.Store(true) }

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
	r.dog.bytes.Store(true)
	r.dog.paused.Store(false)
	defer r.dog.paused.Store(true) // the time that the caller takes is not the endpoint's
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
