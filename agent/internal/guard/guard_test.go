package guard

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"crucible/agent/internal/call"
	"crucible/agent/internal/event"
	"crucible/agent/internal/hooks"
	"crucible/agent/internal/search"
	"crucible/perm"
)

func isEffect(entry string) bool { return strings.HasPrefix(entry, "effect") }

// Each step of the journal fails in turn. No effect may follow, and the turn must stop.
func TestNothingRunsAfterAFailedRecord(t *testing.T) {
	const later = "effect: hook PostToolUse"
	for _, c := range []struct {
		call call.Call
		want []string
	}{
		{using(call.Read, "f"), []string{"verdict", later, "outcome"}},
		{using(call.Write, "f"), []string{"verdict", "snapshot", "sync", "effect: commit", "written", later, "written", "outcome"}},
		{using(call.Edit, "f"), []string{"verdict", "snapshot", "sync", "effect: commit", "written", later, "written", "outcome"}},
		{using(call.Append, "f"), []string{"verdict", "snapshot", "sync", "effect: commit", "written", later, "written", "outcome"}},
		{using(call.Bash, "make"), []string{"verdict", "checkpoint", "sync", "effect: hook pre-bash", "effect: run make", later, "outcome"}},
		{using(call.Task, "t1"), []string{"verdict", "checkpoint", "sync", "effect: await", later, "outcome"}},
		{using(call.Spawn, ""), []string{"verdict", "sync", "effect: spawn", later, "outcome"}},
		{using(call.Fetch, "http://h.test:1/?to=https://h.test:2/"), []string{
			"verdict", "sync", "effect: get http://h.test:1", "verdict", "outcome", "sync", "effect: get https://h.test:2", later, "outcome",
		}},
	} {
		for failAt := range len(c.want) + 1 {
			if failAt > 0 && isEffect(c.want[failAt-1]) {
				continue
			}
			s := newStage(t)
			s.put("f", "old")
			s.addHooks(hooks.PreBash, hooks.PostToolUse)
			s.failAt = failAt
			outcome, log := s.do(c.call), s.logged()
			if failAt == 0 {
				if !slices.Equal(log, c.want) || outcome.Stop != nil || outcome.Failed {
					t.Errorf("without a failure: %q, %+v; want %q", log, outcome, c.want)
				}
				continue
			}
			step := c.want[failAt-1]
			if slices.ContainsFunc(log[failAt:], isEffect) {
				t.Errorf("something ran after step %d, %s, failed: %q", failAt, step, log)
			}
			if !slices.Contains(log, "effect: commit") {
				s.holds("f", "old")
			}
			if event.Code(outcome.Stop) != event.CodeStorage {
				t.Errorf("%q: step %d, %s, failed, and the outcome is %+v", c.want, failAt, step, outcome)
			}
		}
	}
}

func TestNoPostWriteHookRunsAfterAFailedRecord(t *testing.T) {
	for failAt, want := range map[int]bool{0: true, 5: false} { // the fifth step is "written"
		s := newStage(t)
		s.addHooks(hooks.PostWrite)
		s.failAt = failAt
		s.do(using(call.Write, "f"))
		if log := s.logged(); slices.Contains(log, "effect: hook "+hooks.PostWrite) != want {
			t.Errorf("failing step %d: %q", failAt, log)
		}
	}
}

// methodsOf tries each method of a grant, and reports whether the grant refused it.
var methodsOf = map[string]func(context.Context, call.Grant) (refused bool){
	"Stat": func(_ context.Context, g call.Grant) bool { _, err := g.Stat(); return err == errNotGranted },
	"Open": func(_ context.Context, g call.Grant) bool { _, err := g.Open(); return err == errNotGranted },
	"List": func(_ context.Context, g call.Grant) bool { _, _, err := g.List(); return err == errNotGranted },
	"Walk": func(ctx context.Context, g call.Grant) bool {
		found := false
		g.Walk(ctx, search.Glob{}, func(search.Source) { found = true })
		return !found
	},
	"Start": func(ctx context.Context, g call.Grant) bool {
		_, err := g.Start(ctx, call.Wait{})
		return err == errNotGranted
	},
	"Await": func(ctx context.Context, g call.Grant) bool {
		_, err := g.Await(ctx, call.Wait{})
		return err == errNotGranted
	},
	"Get":  func(ctx context.Context, g call.Grant) bool { _, err := g.Get(ctx); return err == errNotGranted },
	"Text": func(ctx context.Context, g call.Grant) bool { _, err := g.Text(ctx); return err == errNotGranted },
}

func TestAGrantServesOneOperationUntilItsCallEnds(t *testing.T) {
	for op, granted := range map[call.Op]string{
		call.Read: "Stat Open List Walk", call.Write: "", call.Edit: "", call.Append: "",
		call.Bash: "Start", call.Task: "Await", call.Fetch: "Get", call.Skill: "Text", call.Spawn: "Text",
	} {
		for name, try := range methodsOf {
			s := newStage(t)
			s.put("f", "old")
			c := using(op, "f")
			var kept call.Grant
			c.Run = func(ctx context.Context, grant call.Grant) (call.Result, error) {
				if try(ctx, grant) == strings.Contains(granted, name) {
					t.Errorf("operation %d, %s: the methods that it grants are %q", op, name, granted)
				}
				if op != call.Read && !try(ctx, grant) {
					t.Errorf("operation %d: %s worked twice", op, name)
				}
				return call.Result{}, nil
			}
			s.do(c)
			c.Run = func(_ context.Context, grant call.Grant) (call.Result, error) {
				kept = grant
				return call.Result{}, nil
			}
			if s.do(c); !try(t.Context(), kept) {
				t.Errorf("operation %d: %s worked after the call", op, name)
			}
		}
	}
}

func TestWhatAWalkYieldsExpiresAndHidesDeniedFiles(t *testing.T) {
	s := newStage(t)
	s.put("open", "text")
	s.put("private/key", "text")
	s.addRules(&s.gate.Deny, "read(private/**)")
	var found []search.Source
	var file search.File
	c := using(call.Read, ".")
	c.Run = func(ctx context.Context, grant call.Grant) (_ call.Result, err error) {
		if skipped := grant.Walk(ctx, search.Glob{}, func(f search.Source) { found = append(found, f) }); skipped.Hidden != 1 {
			t.Errorf("%+v", skipped)
		}
		file, err = found[0].Open()
		return call.Result{}, err
	}
	if outcome := s.do(c); outcome.Failed || len(found) != 1 || found[0].Path != "open" {
		t.Fatalf("found %v: %s", found, outcome.Text)
	}
	defer file.Close()
	_, readErr := file.ReadAt(make([]byte, 1), 0)
	if _, err := found[0].Open(); err != errNotGranted || readErr != errNotGranted {
		t.Errorf("after the call, opening gives %v and reading %v", err, readErr)
	}
}

func TestAChildCanOnlyDoLess(t *testing.T) {
	s := newStage(t)
	s.caller.Front.Ask = func(context.Context, event.Question) event.Answer { return event.Once }
	parent := s.caller
	for _, c := range []struct {
		caller     Caller
		op         call.Op
		approveAll bool
	}{
		{parent.Child("1", true).Child("2", false), call.Bash, true},
		{parent.Child("1", false), call.Spawn, true},
		{parent.Child("1", false), call.Bash, false},
	} {
		s.caller, s.gate.ApproveAll = c.caller, c.approveAll
		if outcome := s.do(using(c.op, "make")); outcome.Refusal == "" || slices.ContainsFunc(s.logged(), isEffect) {
			t.Errorf("operation %d: %+v", c.op, outcome)
		}
	}
}

func TestRedirectsAreJudged(t *testing.T) {
	for _, c := range []struct {
		from, to, allow, deny string
		followed              bool
	}{
		{"http://h.test:1", "http://H.test:1/x", "", "", true},
		{"http://h.test:1", "https://h.test:2", "", "", false},
		{"http://h.test:1", "https://h.test:2", "fetch(h.test:2)", "", true},
		{"http://h.test:1", "https://h.test:2", "fetch(*)", "fetch(h.test:2)", false},
		{"http://h.test:1", "https://h.test", "", "", false},
		{"http://h.test:80", "https://h.test", "", "", true},
		{"http://h.test:80", "https://h.test", "", "fetch(h.test:443)", false},
		{"https://h.test:1", "http://h.test:1", "", "", false},
		{"https://h.test:1", "https://h.test:2", "", "", false},
		{"http://h.test:80", "https://www.h.test", "", "", false},
		{"http://h.test:80", "ftp://h.test:80", "fetch(*)", "", false},
	} {
		s := newStage(t)
		_, host, _ := strings.Cut(c.from, "//")
		s.gate.ApproveAll = false
		s.addRules(&s.gate.Allow, strings.Fields("fetch("+host+") "+c.allow)...)
		s.addRules(&s.gate.Deny, strings.Fields(c.deny)...)
		s.do(using(call.Fetch, c.from+"/?to="+c.to))
		gets := slices.DeleteFunc(s.logged(), func(entry string) bool { return !isEffect(entry) })
		if len(gets) == 0 || (len(gets) == 2) != c.followed {
			t.Errorf("%+v: %q", c, gets)
		}
	}
}

func TestAnswers(t *testing.T) {
	for _, c := range []struct {
		replies       []event.Reply
		ran, by, told string
	}{
		{[]event.Reply{{Answer: event.Once}}, "make", "key y", ""},
		{[]event.Reply{{}}, "", "key n", "refused"},
		{[]event.Reply{{Answer: 99}}, "", "key n", "refused"},
		{[]event.Reply{{Answer: event.OnTerminal}}, "", "key n", "refused"}, // no terminal was offered
		{[]event.Reply{{Answer: event.Once, Reason: "stop, wrong"}}, "", "key n", "stop, wrong"},
		{[]event.Reply{{Command: "make all"}, {Answer: event.Once}}, "make all", "key e, key y", "ran in its place:\nmake all"},
		{[]event.Reply{{Answer: event.Once, Command: "rm x"}}, "", "key e, bash(rm:*)", "this version was run:\nrm x\n\npermission denied"},
	} {
		s := newStage(t)
		s.gate.ApproveAll = false
		s.addRules(&s.gate.Deny, "bash(rm:*)")
		replies := c.replies
		s.caller.Front.Decide = func(context.Context, event.Question) (reply event.Reply) {
			reply, replies = replies[0], replies[1:]
			return reply
		}
		outcome := s.do(using(call.Bash, "make"))
		var by []string
		for _, verdict := range s.verdicts {
			by = append(by, verdict.By)
		}
		if outcome.Report.Script != c.ran || strings.Join(by, ", ") != c.by || !strings.Contains(outcome.Text, c.told) {
			t.Errorf("%+v: by %q, %+v", c, by, outcome)
		}
	}
}

func TestAConfinedVerdictStaysConfinedAfterAYes(t *testing.T) {
	s := newStage(t)
	s.gate.ApproveAll, s.gate.Mode, s.gate.CanConfine = false, perm.Look, true
	s.addRules(&s.gate.Deny, "bash(rm:*)")
	s.caller.Front.Ask = func(context.Context, event.Question) event.Answer { return event.Once }
	s.do(using(call.Bash, "$unknown x"))
	if got := s.verdicts[0]; got.By != "key y" || got.Confined != "look" || slices.Contains(s.logged(), "checkpoint") {
		t.Errorf("%+v, %q", got, s.logged())
	}
}

func TestAPanicIsAResult(t *testing.T) {
	s := newStage(t)
	inRun, inCompose := using(call.Read, "f"), using(call.Write, "f")
	inRun.Run = func(context.Context, call.Grant) (call.Result, error) { panic(errors.New("oops")) }
	inCompose.Compose = func(context.Context, call.Content) (string, error) { panic("oops") }
	for _, c := range []call.Call{inRun, inCompose} {
		if outcome := s.do(c); !outcome.Failed || !strings.Contains(outcome.Text, "the tool crashed: oops") {
			t.Errorf("%+v", outcome)
		}
	}
}
