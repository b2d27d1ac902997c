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

// lastWords is how long the answers to cancelled turns may take once the editor has hung up.
const lastWords = 2 * time.Second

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
	defer time.AfterFunc(lastWords, func() { stop(nil) }).Stop()
	for _, session := range s.sessions {
		s.closing.Go(session.close)
	}
	s.closing.Wait()
	return err
}

func (s *server) receive(in io.Reader) error {
	type line struct {
		data []byte
		err  error
	}
	lines := make(chan line)
	go func() { // a read cannot be interrupted, so it is kept out of the loop
		for reader := jsonrpc.NewReader(in); ; {
			data, err := reader.Next()
			select {
			case lines <- line{data, err}:
			case <-s.life.Done():
				return
			}
		}
	}()
	for {
		var next line
		select {
		case next = <-lines:
		case <-s.life.Done():
			return context.Cause(s.life)
		}
		switch m, malformed := jsonrpc.Parse(next.data); {
		case next.err == io.EOF:
			return nil
		case errors.Is(next.err, jsonrpc.ErrTooLarge):
			s.reply(m, nil, jsonrpc.Errorf(jsonrpc.InvalidRequest, "%v", next.err))
		case next.err != nil:
			return fmt.Errorf("cannot read from the editor: %w", next.err)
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

// A method answers its request through respond, perhaps later, or else returns an error.
type method func(p params, respond responder) error

type responder func(result any, err error)

func (s *server) handle(m jsonrpc.Message) {
	var p params
	wrong, badParams := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(m.Params, &p))
	if !m.IsRequest() {
		if session := s.sessions[p.SessionID]; session != nil && m.Method == "session/cancel" {
			session.cancel()
		}
		return
	}
	var err error
	switch run := s.method(m.Method); {
	case run == nil:
		err = jsonrpc.Errorf(jsonrpc.MethodNotFound, "there is no method %q", m.Method)
	case badParams:
		err = invalid("%s: %s cannot be of type %s", m.Method, cmp.Or(wrong.Field, "params"), wrong.Value)
	case !s.initialized && m.Method != "initialize":
		err = jsonrpc.Errorf(jsonrpc.InvalidRequest, "initialize must come first")
	default:
		err = run(p, func(result any, err error) { s.reply(m, result, err) })
	}
	if err != nil {
		s.reply(m, nil, err)
	}
}

func (s *server) method(name string) method {
	switch name {
	case "initialize":
		return s.initialize
	case "authenticate":
		return func(params, responder) error {
			return invalid("crucible has no authentication method: %s", loginAdvice)
		}
	case "session/new":
		return s.newSession
	case "session/load":
		return s.loadSession
	case "session/list":
		return s.listSessions
	case "session/close":
		return s.inSession(s.closeSession)
	case "session/prompt":
		return s.inSession((*session).prompt)
	case "session/set_mode":
		return s.inSession((*session).setMode)
	case "session/set_config_option":
		return s.inSession((*session).setOption)
	}
	return nil
}

func (s *server) inSession(run func(*session, params, responder) error) method {
	return func(p params, respond responder) error {
		if p.SessionID == "" {
			return invalid(`"sessionId" is required`)
		}
		session := s.sessions[p.SessionID]
		if session == nil {
			return jsonrpc.Errorf(notFound, "the session %q is not open", p.SessionID)
		}
		return run(session, p, respond)
	}
}

func (s *server) initialize(p params, respond responder) error {
	if p.ProtocolVersion == nil {
		return invalid(`"protocolVersion" is required`)
	}
	s.initialized = true
	const greeting = `{
		"protocolVersion": 1,
		"agentInfo": {"name": "crucible", "title": "Crucible", "version": %q},
		"authMethods": [],
		"agentCapabilities": {
			"loadSession": true,
			"promptCapabilities": {"embeddedContext": true},
			"mcpCapabilities": {"http": true, "sse": true},
			"sessionCapabilities": {"list": {}, "close": {}}
		}
	}`
	respond(json.RawMessage(fmt.Sprintf(greeting, s.options.Version)), nil)
	return nil
}

// reply ignores a failed write, which has already ended s.life.
func (s *server) reply(request jsonrpc.Message, result any, err error) {
	if _, ready := errors.AsType[*jsonrpc.Error](err); err != nil && !ready {
		err = fromAgent(err)
	}
	s.conn.Reply(s.life, request, result, err)
}

// fromAgent passes on the errorCode that a headless run would report.
func fromAgent(err error) *jsonrpc.Error {
	failure := jsonrpc.Errorf(jsonrpc.InternalError, "%v", err)
	failure.Data = fmt.Appendf(nil, `{"errorCode":%q}`, agent.Code(err))
	switch agent.Code(err) {
	case agent.CodeAuth:
		failure.Code = authRequired
	case agent.CodeUnknownSession:
		failure.Code = notFound
	}
	return failure
}

func invalid(format string, args ...any) error {
	return jsonrpc.Errorf(jsonrpc.InvalidParams, format, args...)
}
