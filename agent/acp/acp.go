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
	"sync"
	"time"

	"crucible/agent"
	"crucible/mcp/jsonrpc"
)

// The protocol's own error codes.
const (
	authRequired = -32000
	notFound     = -32002
)

// hangUpGrace is how long the answers to cancelled turns may take once the editor has hung up.
const hangUpGrace = 2 * time.Second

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
	MCPServers              []editorServer
	Prompt                  []block
}

// A responder answers one request, with the error unless that is nil.
type responder func(result any, err error)

func (s *server) handle(m jsonrpc.Message) {
	var p params
	wrong, badParams := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(m.Params, &p))
	session := s.sessions[p.SessionID]
	respond := func(result any, err error) { s.reply(m, result, err) }
	method, known := map[string]struct {
		inSession bool
		run       func()
	}{
		"initialize":                {false, func() { respond(s.initialize(p)) }},
		"authenticate":              {false, func() { respond(nil, invalid("crucible has no authentication method: %s", loginAdvice)) }},
		"session/list":              {false, func() { respond(listSessions(p)) }},
		"session/new":               {false, func() { s.openSession("", p, respond) }},
		"session/load":              {false, func() { s.openSession(p.SessionID, p, respond) }},
		"session/close":             {true, func() { s.closeSession(session, respond) }},
		"session/prompt":            {true, func() { session.prompt(p, respond) }},
		"session/set_mode":          {true, func() { respond(nil, session.setMode(p.ModeID)) }},
		"session/set_config_option": {true, func() { respond(session.setOption(p)) }},
	}[m.Method]
	switch {
	case !m.IsRequest():
		if session != nil && m.Method == "session/cancel" {
			session.cancel()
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
