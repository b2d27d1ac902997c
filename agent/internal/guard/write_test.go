package guard

import (
	"context"
	"os"
	"strings"
	"sync"
	"testing"

	"crucible/agent/internal/call"
	"crucible/agent/internal/event"
)

// The file changes while the first question is open. The user approves that one, and no other.
func TestOnlyTheApprovedChangeIsWritten(t *testing.T) {
	for _, c := range []struct {
		op            call.Op
		before, while string // "" stands for no file
		questions     int
		want          string
	}{
		{call.Write, "", "theirs", 2, "theirs"},
		{call.Write, "old", "odd", 2, "odd"},
		{call.Write, "old", "", 2, ""},
		{call.Write, "old", "old", 1, "new"},
		{call.Edit, "old", "theirs", 2, "theirs"},
		{call.Append, "", "theirs", 2, "theirs"},
		{call.Append, "log", "log, grown ", 1, "log, grown new"},
	} {
		s := newStage(t)
		set := func(content string) {
			if os.Remove(s.dir + "/f"); content != "" {
				s.put("f", content)
			}
		}
		set(c.before)
		var questions []event.Question
		s.gate.ApproveAll = false
		s.caller.Front.Ask = func(_ context.Context, q event.Question) event.Answer {
			if questions = append(questions, q); len(questions) > 1 {
				return event.Refuse
			}
			set(c.while)
			return event.Once
		}
		s.do(using(c.op, "f"))
		s.holds("f", c.want)
		last := questions[len(questions)-1]
		if len(questions) != c.questions || c.op != call.Append && last.Change.Old != c.while {
			t.Errorf("%+v: %d questions, the last about %+v", c, len(questions), last.Change)
		}
	}
}

func TestAnAnswerThatAllowsMoreStillApprovesOnlyWhatWasShown(t *testing.T) {
	s := newStage(t)
	s.put("f", "old")
	s.gate.ApproveAll = false
	s.failAt = 20 // ends a guard that would try again for ever
	var shown []string
	s.caller.Front.Ask = func(_ context.Context, q event.Question) event.Answer {
		shown = append(shown, q.Change.New)
		s.put("f", "theirs")
		s.gate.ApproveAll = true
		return event.Everything
	}
	s.do(using(call.Edit, "f"))
	s.holds("f", "theirs+")
	if got := strings.Join(shown, " "); got != "old+ theirs+" {
		t.Errorf("the questions showed %q", got)
	}
}

func TestACancelDoesNotWaitForASlowPreview(t *testing.T) {
	s := newStage(t)
	s.gate.ApproveAll = false
	s.caller.Front.Ask = func(context.Context, event.Question) event.Answer { return event.Once }
	ctx, cancel := context.WithCancel(t.Context())
	c := using(call.Edit, "f")
	c.Compose = func(context.Context, call.Content) (string, error) {
		cancel()
		<-t.Context().Done() // it ignores the cancel, and outlasts the test
		return "", nil
	}
	action, _ := s.guard.Resolve(c)
	if outcome := s.guard.Do(ctx, s.caller, event.Event{}, action); outcome.Ran || !strings.Contains(outcome.Text, "interrupted") {
		t.Errorf("%+v", outcome)
	}
}

// The guards share nothing but the file, as separate runs do.
func TestRacingEditsAllLand(t *testing.T) {
	first := newStage(t)
	first.put("f", "")
	var group sync.WaitGroup
	for range 16 {
		s := newStage(t)
		group.Go(func() {
			if outcome := s.do(using(call.Edit, first.dir+"/f")); outcome.Failed {
				t.Error(outcome.Text)
			}
		})
	}
	group.Wait()
	first.holds("f", strings.Repeat("+", 16))
}

// A link may also appear between the look at a file and its commit.
func TestCommitFollowsNoLink(t *testing.T) {
	for swapped, to := range map[string]string{"src": "hooks", "src/a": "../hooks/a"} {
		s := newStage(t)
		s.put("src/a", "judged")
		s.put("hooks/a", "other")
		info, _ := os.Stat(s.dir + "/src/a")
		s.must(os.Rename(s.dir+"/"+swapped, s.dir+"/moved"))
		s.must(os.Symlink(to, s.dir+"/"+swapped))
		for _, info := range []os.FileInfo{info, nil} {
			if commit(&draft{old: call.Content{Path: s.dir + "/src/a"}, info: info, text: "new"}) == nil {
				t.Errorf("commit followed %s", swapped)
			}
		}
		s.holds("hooks/a", "other")
	}
}
