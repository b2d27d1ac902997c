package acp

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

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

// openSession answers session/load, or session/new if id is empty.
func (s *server) openSession(id string, p params, respond responder) {
	session, err := s.start(id, p)
	if err != nil {
		respond(nil, err)
		return
	}
	s.sessions[session.id] = session
	respond(sessionState{session.id, session.modes(), session.configOptions()}, nil)
	go session.announceCommands()
}

// closeSession may wait long for a hook, which must not hold up the other sessions.
func (s *server) closeSession(session *session, respond responder) {
	delete(s.sessions, session.id)
	s.closing.Go(func() {
		session.close()
		respond(nil, nil)
	})
}

// start makes an agent on a new session, or on the stored session id, which it replays.
func (s *server) start(id string, p params) (_ *session, err error) {
	if id != "" && s.options.NoSession {
		return nil, jsonrpc.Errorf(notFound, "no session can be loaded under --no-session")
	}
	if info, err := os.Stat(p.Cwd); err != nil || !info.IsDir() || !filepath.IsAbs(p.Cwd) {
		return nil, invalid(`"cwd" must be an absolute path to a folder, and %q is not`, p.Cwd)
	}
	options := s.options
	if options.Dir, err = filepath.EvalSymlinks(p.Cwd); err != nil {
		return nil, err
	}
	if open := s.sessions[id]; open != nil && open.agent.Status().Project == options.Dir {
		delete(s.sessions, id)
		open.close() // it holds the session's lock, and the editor's servers may have changed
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
	if session.agent.Untrusted() != "" {
		session.notice(fmt.Sprintf("the grants in .crucible/settings.json are not trusted and are ignored; run `crucible trust` in %s, then open the session again", options.Dir))
	}
	session.life, session.end = context.WithCancel(s.life)
	session.turns, session.cancelTurns = context.WithCancel(session.life)
	return session, nil
}

// listSessions lists the sessions of one folder or of all, the latest first. A cursor is a count.
func listSessions(p params) (list sessionList, err error) {
	skip, err := strconv.ParseUint(cmp.Or(p.Cursor, "0"), 10, 24)
	if err != nil {
		return list, invalid("%q is not a cursor from session/list", p.Cursor)
	}
	var projects []store.Project
	if home := store.FindHome(); p.Cwd == "" {
		projects = home.Projects()
	} else if !filepath.IsAbs(p.Cwd) {
		return list, invalid(`"cwd" must be an absolute path`)
	} else if root, err := filepath.EvalSymlinks(p.Cwd); err == nil {
		projects = append(projects, home.Project(root))
	}
	end := int(skip) + listPage
	all := []sessionInfo{}
	for _, project := range projects {
		sessions, err := project.Sessions(end + 1)
		if err != nil {
			return list, err
		}
		for _, info := range sessions {
			all = append(all, sessionInfo{info.ID, cmp.Or(p.Cwd, project.Root), store.Abridge(info.Prompt, 100), info.Updated.UTC()})
		}
	}
	slices.SortStableFunc(all, func(a, b sessionInfo) int { return b.Updated.Compare(a.Updated) })
	if len(all) > end {
		all, list.Next = all[:end], strconv.Itoa(end)
	}
	list.Sessions = all[min(int(skip), len(all)):]
	return list, nil
}
