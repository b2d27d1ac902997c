package manual

import (
	"sync/atomic"
	"testing"
)

// A count keeps a test from passing because it found no examples, or skipped them all.
type count struct {
	checked  atomic.Int64
	filtered bool // -run or -skip left some out
}

// wantAtLeast fails the test if fewer than n examples were checked when its subtests have ended.
func wantAtLeast(t *testing.T, n int64) *count {
	c := new(count)
	t.Cleanup(func() {
		t.Logf("checked %d examples", c.checked.Load())
		if c.checked.Load() < n && !c.filtered {
			t.Errorf("want at least %d", n)
		}
	})
	return c
}

// run is t.Run, and notes whether the subtest was left out.
func (c *count) run(t *testing.T, name string, test func(*testing.T)) {
	started := false
	t.Run(name, func(t *testing.T) {
		started = true
		test(t)
	})
	c.filtered = c.filtered || !started
}
