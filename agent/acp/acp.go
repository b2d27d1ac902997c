// Package acp is the front end for editors: version 1 of the Agent Client Protocol, on a pair of
// pipes.
//
// Each session is an Agent of its own, in the folder that the editor names. Messages are handled
// one at a time in the order they came, and only turns and closings run beside that loop. So a cancel
// always finds the prompt that was sent before it, and the table of sessions needs no lock.
package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"crucible/agent"
	"crucible/mcp"
	"crucible/mcp/jsonrpc"
	"crucible/store"
)

const (
	authRequired = -32000 // this error code and the next are the protocol's own
	notFound     = -32002

	hangUpGrace = 2 * time.Second // for the answers to cancelled turns, once the editor has hung up
	loginAdvice = "run crucible in a terminal to log in, or set CRUCIBLE_BASE_URL and CRUCIBLE_API_KEY"
	listPage    = 100
)

type server struct {
	life        context.Context // ends on a signal, or when the editor can no longer be written to
	options     agent.Options
	conn        jsonrpc.Conn
	initialized bool
	sessions    map[string]*session
	closing     sync.WaitGroup
}

// Serve talks to an editor until in ends, which is no error, or ctx does. Nothing but the protocol
// is written to out.
func Serve(ctx context.Context, options agent.Options, in io.Reader, out io.Writer) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	options.Labels, options.KeepEmpty = true, true
	s := &server{life: ctx, options: options, sessions: map[string]*session{}}
	writer := jsonrpc.NewWriter(out)
	s.conn.Handle = s.handle
	s.conn.Send = func(call context.Context, m jsonrpc.Message) error {
		err := writer.Send(call, m)
		if err != nil && call.Err() == nil {
			stop(fmt.Errorf("cannot write to the editor: %w", err))
		}
		return err
	}
	err := s.receive(in)
	defer time.AfterFunc(hangUpGrace, func() { stop(nil) }).Stop()
	for _, session := range s.sessions {
		s.closing.Go(session.close)
	}
	s.closing.Wait()
	return err
}

func (s *server) receive(in io.Reader) error {
	// A read of in cannot be interrupted, but one of a pipe can.
	pipe, end := io.Pipe()
	context.AfterFunc(s.life, func() { end.Close() })
	go func() {
		_, err := io.Copy(end, in)
		end.CloseWithError(err)
	}()
	for lines := jsonrpc.NewReader(pipe); ; {
		line, err := lines.Next()
		switch m, malformed := jsonrpc.Parse(line); {
		case s.life.Err() != nil, err == io.EOF:
			return context.Cause(s.life)
		case err == jsonrpc.ErrTooLarge:
			s.reply(m, nil, jsonrpc.Errorf(jsonrpc.InvalidRequest, "%v", err))
		case err != nil:
			return fmt.Errorf("cannot read from the editor: %w", err)
		case malformed != nil:
			s.reply(m, nil, malformed)
		default:
			s.conn.Receive(m)
		}
	}
}

// params holds the parameters of every method. Each reads those that it has.
type params struct {
	ProtocolVersion         *int
	SessionID, Cwd, Cursor  string
	ModeID, ConfigID, Value string
	Prompt                  []block
	MCPServers              []struct {
		Type, Name, Command, URL string
		Args                     []string
		Env, Headers             pairs
	}
}

// A responder answers one request, with the error unless that is nil.
type responder func(result any, err error)

func (s *server) handle(m jsonrpc.Message) {
	var p params
	wrong, badParams := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(m.Params, &p))
	session := s.sessions[p.SessionID]
	respond := func(result any, err error) { s.reply(m, result, err) }
	opened := func(state *sessionState, err error) {
		if respond(state, err); err == nil {
			go s.sessions[state.SessionID].announceCommands()
		}
	}
	method, known := map[string]struct {
		inSession bool
		run       func()
	}{
		"initialize":                {false, func() { respond(s.initialize(p)) }},
		"authenticate":              {false, func() { respond(nil, invalid("crucible has no authentication method: %s", loginAdvice)) }},
		"session/list":              {false, func() { respond(listSessions(p)) }},
		"session/new":               {false, func() { opened(s.open("", p)) }},
		"session/load":              {false, func() { opened(s.open(p.SessionID, p)) }},
		"session/close":             {true, func() { s.closeSession(session, respond) }},
		"session/prompt":            {true, func() { session.prompt(p, respond) }},
		"session/set_mode":          {true, func() { respond(nil, session.setMode(p.ModeID)) }},
		"session/set_config_option": {true, func() { respond(session.setOption(p)) }},
	}[m.Method]
	switch {
	case !m.IsRequest():
		if session != nil && m.Method == "session/cancel" {
			session.cancelTurns()
			session.turns, session.cancelTurns = context.WithCancel(session.life)
		}
	case !known:
		respond(nil, jsonrpc.Errorf(jsonrpc.MethodNotFound, "there is no method %q", m.Method))
	case badParams:
		respond(nil, invalid("%s: %s cannot be of type %s", m.Method, cmp.Or(wrong.Field, "params"), wrong.Value))
	case !s.initialized && m.Method != "initialize":
		respond(nil, jsonrpc.Errorf(jsonrpc.InvalidRequest, "initialize must come first"))
	case p.SessionID == "" && (method.inSession || m.Method == "session/load"):
		respond(nil, invalid(`"sessionId" is required`))
	case session == nil && method.inSession:
		respond(nil, jsonrpc.Errorf(notFound, "the session %q is not open", p.SessionID))
	default:
		method.run()
	}
}

func (s *server) initialize(p params) (json.RawMessage, error) {
	if p.ProtocolVersion == nil {
		return nil, invalid(`"protocolVersion" is required`)
	}
	s.initialized = true
	return fmt.Appendf(nil, `{
		"protocolVersion": 1,
		"agentInfo": {"name": "crucible", "title": "Crucible", "version": %q},
		"authMethods": [],
		"agentCapabilities": {
			"loadSession": true,
			"promptCapabilities": {"embeddedContext": true, "image": true},
			"mcpCapabilities": {"http": true, "sse": true},
			"sessionCapabilities": {"list": {}, "close": {}}
		}
	}`, s.options.Version), nil
}

// reply ignores a failed write, which has already ended s.life. An error from the agent goes with
// the errorCode that a headless run would report.
func (s *server) reply(request jsonrpc.Message, result any, err error) {
	if _, ready := errors.AsType[*jsonrpc.Error](err); err != nil && !ready {
		codes := map[string]int{agent.CodeAuth: authRequired, agent.CodeUnknownSession: notFound}
		failure := jsonrpc.Errorf(cmp.Or(codes[agent.Code(err)], jsonrpc.InternalError), "%v", err)
		failure.Data = fmt.Appendf(nil, `{"errorCode":%q}`, agent.Code(err))
		err = failure
	}
	s.conn.Reply(s.life, request, result, err)
}

func invalid(format string, args ...any) error {
	return jsonrpc.Errorf(jsonrpc.InvalidParams, format, args...)
}

type pairs []struct{ Name, Value string }

func (list pairs) byName() map[string]string {
	values := map[string]string{}
	for _, pair := range list {
		values[pair.Name] = pair.Value
	}
	return values
}

// closeSession may wait long for a hook, which must not hold up the other sessions.
func (s *server) closeSession(session *session, respond responder) {
	delete(s.sessions, session.id)
	s.closing.Go(func() {
		session.close()
		respond(nil, nil)
	})
}

// open makes an agent on a new session, or on the stored session id, which it replays.
func (s *server) open(id string, p params) (_ *sessionState, err error) {
	if id != "" && s.options.NoSession {
		return nil, jsonrpc.Errorf(notFound, "no session can be loaded under --no-session")
	}
	dir, _ := filepath.EvalSymlinks(p.Cwd) // if that fails, so does Stat
	if info, err := os.Stat(dir); err != nil || !info.IsDir() || !filepath.IsAbs(p.Cwd) {
		return nil, invalid(`"cwd" must be an absolute path to a folder, and %q is not`, p.Cwd)
	}
	if open := s.sessions[id]; open != nil && open.agent.Status().Project == dir {
		delete(s.sessions, id)
		open.close() // it holds the session's lock, and the editor's servers may have changed
	}
	options := s.options
	options.Dir, options.Servers = dir, map[string]mcp.Server{}
	for _, e := range p.MCPServers {
		options.Servers[e.Name] = mcp.Server{Type: e.Type, Command: e.Command, Args: e.Args, Env: e.Env.byName(), URL: e.URL, Headers: e.Headers.byName()}
	}
	session := &session{server: s, lastTurn: new(sync.WaitGroup)}
	if session.agent, err = agent.New(options, agent.Front{Show: session.show, Ask: session.ask}); err != nil {
		return nil, err
	}
	if session.agent.NeedsLogin() {
		err = jsonrpc.Errorf(authRequired, "crucible has no endpoint yet: %s", loginAdvice)
	} else if err = session.agent.Start(id); err == nil {
		if session.id = session.agent.Status().SessionID; id != "" {
			err = session.replay()
		}
	}
	if err != nil {
		session.agent.Close()
		return nil, err
	}
	// Trust is not asked for here: an editor may be set to approve every question unseen.
	for _, grants := range session.agent.AwaitingTrust() {
		session.notice(fmt.Sprintf("the grants in %s are not trusted and are ignored; run `crucible trust` in %s, then open the session again", grants.File, dir))
	}
	session.life, session.end = context.WithCancel(s.life)
	session.turns, session.cancelTurns = context.WithCancel(session.life)
	s.sessions[session.id] = session
	return new(session.state()), nil
}

// listSessions lists the sessions of one folder or of all, the latest first. A cursor is a count.
func listSessions(p params) (any, error) {
	skip, err := strconv.ParseUint(cmp.Or(p.Cursor, "0"), 10, 24)
	if err != nil {
		return nil, invalid("%q is not a cursor from session/list", p.Cursor)
	}
	var projects []store.Project
	if home := store.FindHome(); p.Cwd == "" {
		projects = home.Projects()
	} else if !filepath.IsAbs(p.Cwd) {
		return nil, invalid(`"cwd" must be an absolute path`)
	} else if root, err := filepath.EvalSymlinks(p.Cwd); err == nil {
		projects = append(projects, home.Project(root))
	}
	end := int(skip) + listPage
	all := []sessionInfo{}
	for _, project := range projects {
		sessions, err := project.Sessions(end + 1)
		if err != nil {
			return nil, err
		}
		for _, info := range sessions {
			all = append(all, sessionInfo{info.ID, cmp.Or(p.Cwd, project.Root), store.Abridge(info.Prompt, 100), info.Updated.UTC()})
		}
	}
	slices.SortStableFunc(all, func(a, b sessionInfo) int { return b.Updated.Compare(a.Updated) })
	next := ""
	if len(all) > end {
		all, next = all[:end], strconv.Itoa(end)
	}
	return struct {
		Sessions []sessionInfo `json:"sessions"`
		Next     string        `json:"nextCursor,omitempty"`
	}{all[min(int(skip), len(all)):], next}, nil
}
