package acp

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"crucible/agent"
	"crucible/mcp"
	"crucible/mcp/jsonrpc"
	"crucible/store"
)

const (
	loginAdvice = "run crucible in a terminal to log in, or set CRUCIBLE_BASE_URL and CRUCIBLE_API_KEY"
	listPage    = 100
)

// An editorServer is an MCP server that the editor passes.
type editorServer struct {
	Type, Name, Command, URL string
	Args                     []string
	Env, Headers             pairs
}

type pairs []struct{ Name, Value string }

func (list pairs) byName() map[string]string {
	values := map[string]string{}
	for _, pair := range list {
		values[pair.Name] = pair.Value
	}
	return values
}

func (s *server) newSession(p params, respond responder) error {
	session, err := s.open("", p)
	if err != nil {
		return err
	}
	respond(sessionState{session.id, session.modes(), session.configOptions()}, nil)
	go session.announceCommands()
	return nil
}

func (s *server) loadSession(p params, respond responder) error {
	if p.SessionID == "" {
		return invalid(`"sessionId" is required`)
	}
	if s.options.NoSession {
		return jsonrpc.Errorf(notFound, "no session can be loaded under --no-session")
	}
	session, err := s.open(p.SessionID, p)
	if err != nil {
		return err
	}
	if err := session.replay(); err != nil {
		s.drop(session)
		return err
	}
	respond(sessionState{Modes: session.modes(), Options: session.configOptions()}, nil)
	go session.announceCommands()
	return nil
}

// closeSession may wait long for a hook, which must not hold up the other sessions.
func (s *server) closeSession(session *session, _ params, respond responder) error {
	delete(s.sessions, session.id)
	s.closing.Go(func() {
		session.close()
		respond(nil, nil)
	})
	return nil
}

func (s *server) drop(session *session) {
	delete(s.sessions, session.id)
	session.close()
}

// open starts an agent on the stored session id, or on a new one if id is empty.
func (s *server) open(id string, p params) (_ *session, err error) {
	options := s.options
	if options.Dir, err = project(p.Cwd); err != nil {
		return nil, err
	}
	if open := s.sessions[id]; open != nil && open.agent.Status().Project == options.Dir {
		s.drop(open) // it holds the session's lock, and the editor's servers may have changed
	}
	options.Servers = map[string]mcp.Server{}
	for _, e := range p.MCPServers {
		options.Servers[e.Name] = mcp.Server{Type: e.Type, Command: e.Command, Args: e.Args, Env: e.Env.byName(), URL: e.URL, Headers: e.Headers.byName()}
	}
	session := &session{server: s}
	if session.agent, err = agent.New(options, agent.Front{Show: session.show, Ask: session.ask}); err != nil {
		return nil, err
	}
	if session.agent.NeedsLogin() {
		err = jsonrpc.Errorf(authRequired, "crucible has no endpoint yet: %s", loginAdvice)
	} else {
		err = session.agent.Start(id)
	}
	if err != nil {
		session.agent.Close()
		return nil, err
	}
	// Trust is not asked for here: an editor may be set to approve every question unseen.
	if session.agent.Untrusted() != "" {
		session.notice(fmt.Sprintf("the grants in .crucible/settings.json are not trusted and are ignored; run `crucible trust` in %s, then open the session again", options.Dir))
	}
	session.id = session.agent.Status().SessionID
	session.life, session.end = context.WithCancel(s.life)
	session.turns, session.cancelTurns = context.WithCancel(session.life)
	s.sessions[session.id] = session
	return session, nil
}

func project(cwd string) (string, error) {
	if !filepath.IsAbs(cwd) {
		return "", invalid(`"cwd" must be an absolute path`)
	}
	if info, err := os.Stat(cwd); err != nil || !info.IsDir() {
		return "", invalid(`"cwd" is not a folder: %s`, cwd)
	}
	return filepath.EvalSymlinks(cwd)
}

// listSessions lists the sessions of one folder or of all, the latest first. A cursor is a count.
func (s *server) listSessions(p params, respond responder) error {
	skip, err := strconv.ParseUint(cmp.Or(p.Cursor, "0"), 10, 24)
	if err != nil {
		return invalid("%q is not a cursor from session/list", p.Cursor)
	}
	var projects []store.Project
	if home := store.FindHome(); p.Cwd == "" {
		projects = home.Projects()
	} else if !filepath.IsAbs(p.Cwd) {
		return invalid(`"cwd" must be an absolute path`)
	} else if root, err := filepath.EvalSymlinks(p.Cwd); err == nil {
		projects = append(projects, home.Project(root))
	}
	end := int(skip) + listPage
	byTime := map[string]sessionInfo{}
	for _, project := range projects {
		sessions, err := project.Sessions(end + 1)
		if err != nil {
			return err
		}
		for _, info := range sessions {
			byTime[fmt.Sprintf("%020d %s", info.Updated.UnixNano(), info.ID)] = sessionInfo{
				info.ID, cmp.Or(p.Cwd, project.Root), store.Abridge(info.Prompt, 100), info.Updated.UTC().Format(time.RFC3339),
			}
		}
	}
	order := slices.Sorted(maps.Keys(byTime))
	slices.Reverse(order)
	list := sessionList{Sessions: []sessionInfo{}}
	for _, key := range order[min(int(skip), len(order)):min(end, len(order))] {
		list.Sessions = append(list.Sessions, byTime[key])
	}
	if len(order) > end {
		list.Next = strconv.Itoa(end)
	}
	respond(list, nil)
	return nil
}
