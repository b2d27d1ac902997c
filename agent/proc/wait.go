package proc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"regexp"
	"slices"
	"time"
)

// waitStep is the unit in which Wait counts time.
const waitStep = 250 * time.Millisecond

var errMatched = errors.New("the output has matched")

// Wait returns when the script or ctx has ended, when limit has passed, or when the output that
// Output has not yet returned matches until, which may be nil. It reports whether there was a
// match. Time that crucible spends suspended does not count, since the script may have ended
// meanwhile, or be held up by its full pipe.
func (p *Process) Wait(ctx context.Context, limit time.Duration, until *regexp.Regexp) (matched bool) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	if until != nil {
		p.watch(&watcher{ctx: ctx, pattern: until, found: end})
	}
	for limit > 0 && p.Running() && ctx.Err() == nil {
		step, began := min(limit, waitStep), time.Now()
		select {
		case <-p.done:
		case <-ctx.Done():
		case <-time.After(step):
		}
		if limit -= step; time.Since(began) > step+2*waitStep {
			limit = max(limit, time.Second)
		}
	}
	return context.Cause(ctx) == errMatched
}

// watch gives w the unread output, and then all that follows.
func (p *Process) watch(w *watcher) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if o := p.unread; o.long == nil {
		w.Write(o.short)
	} else {
		if file, err := os.Open(o.file()); err == nil {
			io.Copy(w, io.LimitReader(file, o.spilled))
			file.Close()
		}
		if o.spilled < o.total {
			w.Write(p.recent)
		}
	}
	p.watchers = append(slices.DeleteFunc(p.watchers, func(old *watcher) bool { return old.ctx.Err() != nil }), w)
}

// A watcher looks for a pattern in each line of a stream, the unfinished last one included.
type watcher struct {
	ctx     context.Context // its end ends the watch
	found   context.CancelCauseFunc
	pattern *regexp.Regexp
	line    []byte
}

func (w *watcher) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		if w.ctx.Err() != nil {
			break
		}
		piece, ended := bytes.CutSuffix(piece, []byte("\n"))
		w.line = append(w.line, piece...)
		if w.pattern.MatchString(plain(string(w.line))) {
			w.found(errMatched)
		}
		if w.line = keepEnd(w.line, nil, recentSize); ended {
			w.line = w.line[:0]
		}
	}
	return len(data), nil
}
