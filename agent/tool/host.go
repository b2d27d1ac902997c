package tool

import (
	"context"
	"encoding/json"
	"net/http"

	"crucible/agent/internal/children"
	"crucible/agent/internal/event"
	"crucible/agent/internal/guard"
	"crucible/agent/internal/hooks"
	"crucible/agent/internal/tools"
	"crucible/mcp"
	"crucible/perm"
	"crucible/store"
)

// A host is the guard's policy and children, made from what the calling program has supplied.
type host struct {
	*children.Commands
	files     Files
	hub       *mcp.Hub
	transport http.RoundTripper
	userAgent string
	caller    guard.Caller
}

// Gate allows everything: without a home there is no built-in deny either.
func (h host) Gate() perm.Gate {
	roots := h.files.Roots
	return perm.Gate{ApproveAll: true, Roots: perm.Roots{Project: roots.Project, UserHome: roots.UserHome, Added: roots.Added}}
}

func (h host) Hider() func(string) bool {
	return func(path string) bool { return h.files.Hides != nil && h.files.Hides(path) }
}

func (host) Remember(event.Answer, perm.Choices) {}
func (h host) Servers() *mcp.Hub                 { return h.hub }
func (host) Own(change func())                   { change() }

// noJournal records nothing.
type noJournal struct{ *store.Session }

func (noJournal) BeforeWrite(string, string, bool) error        { return nil }
func (noJournal) BeforeCommand(context.Context) (func(), error) { return nil, nil }
func (noJournal) Pause() func()                                 { return func() {} }

func (h host) adapt(inner ...tools.Tool) (adapted []Tool) {
	g := &guard.Guard{
		Policy: h, Children: h, Hooks: new(hooks.Hooks), Out: new(event.Sink), Mask: func(text string) string { return text },
		Transport: func() http.RoundTripper { return h.transport }, UserAgent: h.userAgent,
		Keep: h.files.Keep, NoIgnore: h.files.NoIgnore,
	}
	h.caller.Journal = noJournal{store.Unsaved()}
	for _, t := range inner {
		adapted = append(adapted, Tool{
			Name: t.Name, Description: t.Description, Schema: t.Schema, Kind: guard.KindOf(t.Op), ReadOnly: t.ReadOnly,
			Prepare: func(args json.RawMessage) (Action, error) { return prepare(g, h.caller, t, args) },
		})
	}
	return adapted
}

func prepare(g *guard.Guard, caller guard.Caller, t tools.Tool, args json.RawMessage) (Action, error) {
	decoded, err := t.Decode(args)
	if err != nil {
		return Action{}, err
	}
	resolved, err := g.Resolve(decoded)
	action := Action{Request: resolved.Request(), Run: func(ctx context.Context) (Result, error) {
		if err := ctx.Err(); err != nil {
			return Result{}, err
		}
		outcome := g.Do(ctx, caller, event.Event{Tool: t.Name}, resolved)
		if outcome.Err != nil {
			return Result{}, outcome.Err
		}
		return Result{outcome.Text, outcome.Failed, outcome.Partial}, nil
	}}
	if decoded.Compose != nil {
		action.Preview = func() (Change, error) {
			change, err := g.Preview(context.Background(), resolved)
			if err != nil {
				return Change{}, err
			}
			return *change, nil
		}
	}
	return action, err
}
