package proc

import (
	"bytes"
	"context"
	"io"
	"os"
	"regexp"
	"slices"
	"time"
)

// waitStep is the unit in which Wait counts time.
const waitStep = 250 * time.Millisecond

// Wait returns when the script or ctx has ended, when limit has passed, or when the output that
// Output has not yet returned matches until, which may be nil. It reports whether there was a
// match. Time that crucible spends suspended does not count, since the script may have ended
// meanwhile, or be held up by its full pipe.
func (p *Process) Wait(ctx context.Context, limit time.Duration, until *regexp.Regexp) (matched bool) {
	w := &watcher{pattern: until, found: make(chan struct{})}
	if until != nil {
		defer p.watch(w)()
	}
	for limit > 0 {
		step, began := min(limit, waitStep), time.Now()
		select {
		case <-w.found:
			return true
		case <-p.done:
			return w.matched()
		case <-ctx.Done():
			return false
		case <-time.After(step):
		}
		if limit -= step; time.Since(began) > step+2*waitStep {
			limit = max(limit, time.Second)
		}
	}
	return w.matched()
}

// watch gives w the unread output, and then all that follows until stop is called.
func (p *Process) watch(w *watcher) (stop func()) {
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
	p.watchers = append(p.watchers, w)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.watchers = slices.DeleteFunc(p.watchers, func(other *watcher) bool { return other == w })
	}
}

// A watcher looks for a pattern in each line of a stream, the unfinished last one included.
type watcher struct {
	pattern *regexp.Regexp
	line    []byte
	found   chan struct{}
}

func (w *watcher) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		if w.matched() {
			break
		}
		piece, ended := bytes.CutSuffix(piece, []byte("\n"))
		w.line = append(w.line, piece...)
		if w.pattern.MatchString(plain(string(w.line))) {
			close(w.found)
		}
		if w.line = keepEnd(w.line, nil, recentSize); ended {
			w.line = w.line[:0]
		}
	}
	return len(data), nil
}

func (w *watcher) matched() bool {
	select {
	case <-w.found:
		return true
	default:
		return false
	}
}
