package guard

import (
	"context"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"crucible/agent/internal/call"
	"crucible/agent/internal/search"
)

// A command in the background can swap a folder for a link between a walk and the read of what it found.
func TestAWalkReadsThroughNoNewLink(t *testing.T) {
	if _, err := unix.Openat2(-1, "", &unix.OpenHow{}); err == unix.ENOSYS || err == unix.EPERM {
		t.Skip("this system has no openat2")
	}
	s := newStage(t)
	s.put("src/key", "plain")
	s.put("private/key", "secret")
	var found search.Source
	c := using(call.Read, "src")
	c.Run = func(ctx context.Context, grant call.Grant) (call.Result, error) {
		grant.Walk(ctx, search.Glob{}, func(source search.Source) { found = source })
		s.must(os.RemoveAll(s.dir + "/src"))
		s.must(os.Symlink("private", s.dir+"/src"))
		_, err := found.Open()
		return call.Result{}, err
	}
	if outcome := s.do(c); found.Path != "src/key" || outcome.Err != unix.ELOOP {
		t.Errorf("found %q, and opening it gave %v", found.Path, outcome.Err)
	}
}
