package llm

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	maxRetries   = 3
	maxWait      = time.Minute // that a failing server may ask for
	maxDoublings = 5           // of the wait for a busy one
)

// A retrier counts the retries of one model call. A busy server gets as many as fit in patience.
type retrier struct {
	patience      time.Duration
	failed, waits int
	giveUp        time.Time // on a busy server
}

// backOff announces a retry and waits for its time, or returns the reason for giving up.
func (x *exchange) backOff(ctx context.Context, e *Error, r *retrier) error {
	if !e.Temporary || r == nil {
		return e
	}
	plan := r.afterFailure
	if e.busy && r.patience > 0 {
		plan = r.whileBusy
	}
	wait, words, retry := plan(e, x.client.backoff)
	if !retry {
		e.text += "; " + words
		return e
	}
	x.notice(e.text + "; " + words)
	return sleep(ctx, wait)
}

func (r *retrier) afterFailure(e *Error, first time.Duration) (wait time.Duration, words string, retry bool) {
	if r.failed++; r.failed > maxRetries {
		return 0, fmt.Sprintf("gave up after %d retries: try again later", maxRetries), false
	}
	if e.wait > maxWait {
		return 0, fmt.Sprintf("it asks for a wait of %.0f s: try again then, or with another model", e.wait.Seconds()), false
	}
	if wait = e.wait; !e.waitSaid {
		wait = withJitter(first << (r.failed - 1))
	}
	return wait, fmt.Sprintf("retry %d of %d in %.1f s", r.failed, maxRetries, wait.Seconds()), true
}

func (r *retrier) whileBusy(e *Error, first time.Duration) (wait time.Duration, words string, retry bool) {
	left := r.patience
	if r.waits++; r.waits == 1 {
		r.giveUp = time.Now().Add(left)
	} else if left = time.Until(r.giveUp); left <= 0 {
		return 0, fmt.Sprintf("gave up after %g s: try again later, or raise retrySec", r.patience.Seconds()), false
	}
	if e.wait > left {
		return 0, fmt.Sprintf("it asks for a wait of %.0f s: try again then, or raise retrySec", e.wait.Seconds()), false
	}
	wait = first << min(r.waits-1, maxDoublings)
	if e.waitSaid && r.waits <= maxRetries {
		wait = e.wait
	} else if e.waitSaid { // the server's short waits have not helped
		wait = max(e.wait, first<<min(r.waits-1-maxRetries, maxDoublings))
	}
	wait = min(withJitter(wait), left)
	return wait, fmt.Sprintf("retry %d in %.1f s, and for up to %.0f s more", r.waits, wait.Seconds(), left.Seconds()), true
}

// withJitter keeps runs that failed together from returning together.
func withJitter(wait time.Duration) time.Duration { return wait + rand.N(min(wait/4, 4*time.Second)+1) }
