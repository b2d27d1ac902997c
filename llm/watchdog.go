package llm

import (
	"context"
	"io"
	"time"
)

// stallFactor bounds, in idle timeouts, a stream that carries only keep-alives.
const stallFactor = 10

// A watchdog cancels an exchange in which the endpoint falls silent, from connecting to the last byte.
type watchdog struct {
	ctx            context.Context
	cancel         context.CancelCauseFunc
	limit          time.Duration
	silence, stall *time.Timer
}

func (c *Client) watch(ctx context.Context) *watchdog {
	w := &watchdog{limit: min(c.config.IdleTimeout, 365*24*time.Hour)}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	bark := func(what string, limit time.Duration) *time.Timer {
		return time.AfterFunc(limit, func() {
			w.cancel(c.fail(Idle, "%s sent %s for %g s: if the model is only slow, raise idleTimeoutSec", c.where(), what, limit.Seconds()))
		})
	}
	w.silence, w.stall = bark("nothing", w.limit), bark("only keep-alives", stallFactor*w.limit)
	return w
}

// progress records that the model produced something.
func (w *watchdog) progress() { w.stall.Reset(stallFactor * w.limit) }

// explain returns the reason for the cancellation if there was one, and otherwise err.
func (w *watchdog) explain(err error) error {
	if err == nil || w.ctx.Err() == nil {
		return err
	}
	if w.barked() {
		return context.Cause(w.ctx)
	}
	return w.ctx.Err()
}

func (w *watchdog) barked() bool {
	_, ours := context.Cause(w.ctx).(*Error)
	return ours
}

func (w *watchdog) stop() {
	w.silence.Stop()
	w.stall.Stop()
	w.cancel(nil)
}

// A watchedReader gives each read of a body the whole idle timeout.
type watchedReader struct {
	body io.Reader
	dog  *watchdog
}

func (r watchedReader) Read(p []byte) (int, error) {
	r.dog.silence.Reset(r.dog.limit)
	defer r.dog.silence.Stop() // the time that the caller takes is not the endpoint's
	return r.body.Read(p)
}

// finish reads the end of body, so that its connection can be used again. It waits only a
// moment for a server that holds the stream open, and leaves the rest to the background.
func (w *watchdog) finish(body io.ReadCloser) {
	w.silence.Reset(time.Second)
	done := make(chan struct{})
	go func() {
		defer close(done)
		io.CopyN(io.Discard, body, 64<<10)
		body.Close()
		w.stop()
	}()
	select {
	case <-done:
	case <-time.After(2 * time.Millisecond):
	}
}
