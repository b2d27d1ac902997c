package acp

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"crucible/agent"
	"crucible/agent/term"
	"crucible/mcp"
)

// commandDelay holds back a new session's first update, which some editors lose if it comes at once.
const commandDelay = 100 * time.Millisecond

const maxHeldNotices = 50

// A session is one conversation that the editor has open.
type session struct {
	server *server
	agent  *agent.Agent
	id     string
	life   context.Context
	end    context.CancelFunc

	// These three belong to the server's loop.
	turns       context.Context // of the prompts that came since the last cancel
	cancelTurns context.CancelFunc
	lastTurn    <-chan struct{} // closed when the latest prompt has been answered

	mu      sync.Mutex
	inTurn  bool
	notices []string // held for the next turn, since some editors show nothing outside one

	announcing sync.Mutex
	commands   []command // as last announced
}

func (s *session) cancel() {
	s.cancelTurns()
	s.turns, s.cancelTurns = context.WithCancel(s.life)
}

func (s *session) close() {
	defer context.AfterFunc(s.server.life, s.agent.Abort)()
	s.end()
	if s.lastTurn != nil {
		<-s.lastTurn
	}
	s.agent.Close()
}

// send takes an update or a toolCall. It also goes out for a turn that has been cancelled.
func (s *session) send(update any) {
	s.server.conn.Notify(s.server.life, "session/update", struct {
		SessionID string `json:"sessionId"`
		Update    any    `json:"update"`
	}{s.id, update})
}

func (s *session) say(kind, text string) {
	if text != "" {
		s.send(update{Kind: kind, Content: textBlock{"text", text}})
	}
}

// notice goes to the editor's log and into the conversation. There it is a thought, which keeps
// it apart from the model's answer.
func (s *session) notice(text string) {
	text = "crucible: " + term.Clean(text) + "\n\n"
	fmt.Fprint(os.Stderr, text[:len(text)-1])
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inTurn {
		s.say(thoughtChunk, text)
	} else if len(s.notices) < maxHeldNotices {
		s.notices = append(s.notices, text)
	}
}

func (s *session) setInTurn(inTurn bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, text := range s.notices {
		s.say(thoughtChunk, text)
	}
	s.inTurn, s.notices = inTurn, nil
}

// announceCommands sends the skills, and then the prompts of each MCP server as it comes up.
func (s *session) announceCommands() {
	for starting := true; starting; {
		select {
		case <-time.After(commandDelay):
		case <-s.life.Done():
			return
		}
		starting = slices.ContainsFunc(s.agent.MCP(), func(server mcp.Status) bool { return server.State == mcp.Starting })
		s.updateCommands()
	}
}

func (s *session) updateCommands() {
	s.announcing.Lock()
	defer s.announcing.Unlock()
	commands := []command{}
	for _, c := range s.agent.Commands() {
		commands = append(commands, command{c.Name, c.Description, commandInput{c.Hint}})
	}
	if !slices.Equal(commands, s.commands) {
		s.commands = commands
		s.send(update{Kind: "available_commands_update", Commands: commands})
	}
}
