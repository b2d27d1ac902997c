package acp

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"crucible/agent"
	"crucible/agent/term"
	"crucible/mcp"
	"crucible/perm"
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

// The modes have the names that --permission-mode takes. Editors know them either as modes or as a
// configuration option, so both are offered and kept in step.
const (
	askMode  = "settings"
	planMode = "plan"
	allMode  = "allow-all"

	modeOption = "mode"
)

func (s *session) modes() modeState {
	status := s.agent.Status()
	current := cmp.Or(string(status.Mode), askMode)
	if status.Plan {
		current = planMode
	} else if status.ApproveAll {
		current = allMode
	}
	return modeState{current, []choice{
		{ID: askMode, Name: "Ask", Description: "Asks before anything that no rule allows"},
		{ID: string(perm.Look), Name: "Look", Description: "Runs commands unasked, but they can change nothing"},
		{ID: string(perm.Work), Name: "Work", Description: "Edits and runs commands unasked, confined to the project"},
		{ID: planMode, Name: "Plan", Description: "Reads and plans; writes only the plan file"},
		{ID: allMode, Name: "Approve all", Description: "Does not ask; deny rules still hold"},
	}}
}

func (s *session) configOptions() []configOption {
	modes := s.modes()
	for i, mode := range modes.Available {
		modes.Available[i] = choice{Value: mode.ID, Name: mode.Name, Description: mode.Description}
	}
	return []configOption{{ID: modeOption, Name: "Mode", Category: "mode", Type: "select", Current: modes.Current, Options: modes.Available}}
}

func (s *session) setMode(id string) error {
	if !slices.ContainsFunc(s.modes().Available, func(mode choice) bool { return mode.ID == id }) {
		return invalid("there is no mode %q; the modes are settings, look, work, plan and allow-all", id)
	}
	confinement := perm.Mode(id)
	if confinement != perm.Look && confinement != perm.Work {
		confinement = ""
	}
	if err := s.agent.SetMode(confinement); err != nil {
		return invalid("%v", err)
	}
	// A turn may be running, so approve-all is never on beside a mode that was not chosen with it.
	s.agent.SetApproveAll(false)
	s.agent.SetPlan(id == planMode)
	s.agent.SetApproveAll(id == allMode)
	s.send(update{Kind: "current_mode_update", Mode: id})
	s.send(update{Kind: "config_option_update", Options: s.configOptions()})
	return nil
}

func (s *session) setOption(p params) (sessionState, error) {
	if p.ConfigID != modeOption {
		return sessionState{}, invalid("there is no option %q", p.ConfigID)
	}
	err := s.setMode(p.Value)
	return sessionState{Options: s.configOptions()}, err
}
