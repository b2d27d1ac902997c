package guard

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"crucible/agent/internal/call"
	"crucible/agent/internal/children"
	"crucible/agent/internal/event"
	"crucible/agent/internal/hooks"
	"crucible/agent/proc"
	"crucible/mcp"
	"crucible/perm"
	"crucible/store"
)

var errInjected = errors.New("injected failure")

// A stage is a guard over a real folder. It plays the policy, the children and the journal itself,
// and logs each record and each effect in order.
type stage struct {
	*testing.T
	dir    string
	gate   perm.Gate
	guard  *Guard
	caller Caller

	mu       sync.Mutex
	log      []string
	verdicts []store.Decision
	failAt   int // the place in the log of the journal step that fails, from 1
}

func newStage(t *testing.T) *stage {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	s := &stage{T: t, dir: dir, gate: perm.Gate{Roots: perm.Roots{Project: dir}, ApproveAll: true}}
	unmasked := func(text string) string { return text }
	out := event.NewSink(nil, unmasked)
	s.guard = &Guard{
		Policy: s, Children: s, Hooks: hooks.New(t.Context(), out), Out: out, Mask: unmasked,
		Transport: func() http.RoundTripper { return s },
	}
	s.caller = Caller{Journal: s, Spawn: func(context.Context, []call.Subtask) call.Result {
		s.note("effect: spawn")
		return call.Result{}
	}}
	return s
}

func (s *stage) note(entry string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.log = append(s.log, entry); len(s.log) == s.failAt {
		return errInjected
	}
	return nil
}

func (s *stage) logged() []string {
	s.guard.Hooks.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.log)
}

func (s *stage) Gate() perm.Gate                     { return s.gate }
func (s *stage) Hider() func(string) bool            { return s.gate.Hider() }
func (s *stage) Remember(event.Answer, perm.Choices) {}
func (s *stage) Servers() *mcp.Hub                   { return nil }

func (s *stage) Run(_ context.Context, command children.Command, _ call.Wait) (call.Report, error) {
	s.note("effect: run " + command.Script)
	return call.Report{Script: command.Script, OK: true}, nil
}

func (s *stage) Await(context.Context, string, call.Wait) (call.Report, error) {
	s.note("effect: await")
	return call.Report{OK: true}, nil
}

func (s *stage) Own(change func()) {
	s.note("effect: commit")
	change()
}

// RoundTrip answers with a redirect if the URL's query names one. It opens no connection.
func (s *stage) RoundTrip(r *http.Request) (*http.Response, error) {
	s.note("effect: get " + r.URL.Scheme + "://" + r.URL.Host)
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody, Request: r}
	if to := r.URL.Query().Get("to"); to != "" {
		response.StatusCode = http.StatusFound
		response.Header.Set("Location", to)
	}
	return response, nil
}

func (s *stage) AddVerdict(_ string, decision store.Decision) error {
	s.verdicts = append(s.verdicts, decision)
	return s.note("verdict")
}

func (s *stage) AddOutcome(string, string, bool) error  { return s.note("outcome") }
func (s *stage) Sync() error                            { return s.note("sync") }
func (s *stage) BeforeWrite(string, string, bool) error { return s.note("snapshot") }
func (s *stage) Written(string) error                   { return s.note("written") }
func (s *stage) Pause() func()                          { return func() {} }

func (s *stage) BeforeCommand(context.Context) (func(), error) {
	return func() {}, s.note("checkpoint")
}

// addHooks gives each event a hook that is logged when it starts.
func (s *stage) addHooks(events ...string) {
	for _, name := range events {
		s.guard.Hooks.Add(map[string][]store.Hook{name: {{Command: ":"}}}, "user", func() proc.Shell {
			s.note("effect: hook " + name)
			return proc.Shell{Dir: s.dir}
		})
	}
}

func (s *stage) addRules(list *[]perm.Rule, texts ...string) {
	for _, text := range texts {
		rule, err := perm.ParseRule(text)
		s.must(err)
		*list = append(*list, rule)
	}
}

func (s *stage) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *stage) put(name, content string) {
	s.must(os.MkdirAll(filepath.Dir(filepath.Join(s.dir, name)), 0o755))
	s.must(os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o644))
}

func (s *stage) holds(name, want string) {
	s.Helper()
	if got, _ := os.ReadFile(filepath.Join(s.dir, name)); string(got) != want {
		s.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func (s *stage) do(c call.Call) Outcome {
	action, err := s.guard.Resolve(c)
	s.must(err)
	return s.guard.Do(s.Context(), s.caller, event.Event{Tool: c.Tool}, action)
}

// using returns a call that uses its grant in the one way that its operation allows.
func using(op call.Op, target string) call.Call {
	c := call.Call{Tool: "tool", Op: op, Target: target}
	c.Compose = func(_ context.Context, old call.Content) (string, error) {
		if op == call.Edit {
			return old.Text + "+", nil
		}
		return "new", nil
	}
	c.Run = func(ctx context.Context, grant call.Grant) (result call.Result, err error) {
		switch op {
		case call.Bash:
			_, err = grant.Start(ctx, call.Wait{})
		case call.Task:
			_, err = grant.Await(ctx, call.Wait{})
		case call.Fetch:
			_, err = grant.Get(ctx)
		case call.Spawn:
			_, err = grant.Text(ctx)
		}
		return result, err
	}
	return c
}
