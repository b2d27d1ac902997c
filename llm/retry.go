package llm

import (
	"cmp"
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
	tries, longest, advice := &r.failed, maxWait, "or with another model"
	patient := e.busy && r.patience > 0
	if patient {
		r.giveUp = cmp.Or(r.giveUp, time.Now().Add(r.patience))
		tries, longest, advice = &r.waits, time.Until(r.giveUp), "or raise retrySec"
	}
	*tries++
	if longest <= 0 || r.failed > maxRetries {
		e.text += fmt.Sprintf("; gave up after %d retries: try again later, %s", *tries-1, advice)
		return e
	}
	if e.wait > longest {
		e.text += fmt.Sprintf("; it asks for a wait of %.0f s: try again then, %s", e.wait.Seconds(), advice)
		return e
	}
	wait, doublings := e.wait, *tries-1
	if e.waitSaid { // it is believed, until its short waits have not helped
		doublings -= maxRetries
	}
	if doublings >= 0 {
		wait = max(wait, x.client.backoff<<min(doublings, maxDoublings))
	}
	wait = min(wait+rand.N(min(wait/4, 4*time.Second)+1), longest) // runs that failed together should not return together
	if patient {
		x.notice(fmt.Sprintf("%s; retry %d in %.1f s, and for up to %.0f s more", e.text, *tries, wait.Seconds(), longest.Seconds()))
	} else {
		x.notice(fmt.Sprintf("%s; retry %d of %d in %.1f s", e.text, *tries, maxRetries, wait.Seconds()))
	}
	return sleep(ctx, wait)
}
