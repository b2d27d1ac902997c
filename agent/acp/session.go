package acp

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"crucible/agent"
	"crucible/agent/term"
	"crucible/llm"
	"crucible/mcp"
	"crucible/perm"
)

// The modes have the names that --permission-mode takes. Editors know them either as modes or as a
// configuration option, so both are offered and kept in step.
const (
	askMode  = "settings"
	planMode = "plan"
	allMode  = "allow-all"

	modeOption = "mode"
)

const (
	commandDelay   = 100 * time.Millisecond // before a new session's first update, which some editors lose if it comes at once
	maxHeldNotices = 50
)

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
	lastTurn    *sync.WaitGroup // done when the latest prompt has been answered

	mu      sync.Mutex
	inTurn  bool
	notices []string // held for the next turn, since some editors show nothing outside one

	announcing sync.Mutex
	commands   []command // as last announced
}

func (s *session) close() {
	defer context.AfterFunc(s.server.life, s.agent.Abort)()
	s.end()
	s.lastTurn.Wait()
	s.agent.Close()
}

// send takes an update or a toolCall. It also goes out for a turn that has been cancelled.
func (s *session) send(update any) {
	s.server.conn.Notify(s.server.life, "session/update", sessionParams{SessionID: s.id, Update: update})
}

func (s *session) say(kind, text string) {
	if text != "" {
		s.send(update{Kind: kind, Content: content{Type: "text", Text: text}})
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
	for i, c := range s.agent.Commands() {
		commands = append(commands, command{Name: c.Name, Description: c.Description})
		commands[i].Input.Hint = c.Hint
	}
	if !slices.Equal(commands, s.commands) {
		s.commands = commands
		s.send(update{Kind: "available_commands_update", Commands: commands})
	}
}

func (s *session) state() (state sessionState) {
	status := s.agent.Status()
	current := cmp.Or(string(status.Mode), askMode)
	if status.Plan {
		current = planMode
	} else if status.ApproveAll {
		current = allMode
	}
	state.Modes.Current, state.Modes.Available = current, []choice{
		{ID: askMode, Name: "Ask", Description: "Asks before anything that no rule allows"},
		{ID: string(perm.Look), Name: "Look", Description: "Runs commands unasked, but they can change nothing"},
		{ID: string(perm.Work), Name: "Work", Description: "Edits and runs commands unasked, confined to the project"},
		{ID: planMode, Name: "Plan", Description: "Reads and plans; writes only the plan file"},
		{ID: allMode, Name: "Approve all", Description: "Does not ask; deny rules still hold"},
	}
	option := configOption{ID: modeOption, Name: "Mode", Category: "mode", Type: "select", Current: current}
	for _, mode := range state.Modes.Available {
		option.Options = append(option.Options, choice{Value: mode.ID, Name: mode.Name, Description: mode.Description})
	}
	return sessionState{s.id, state.Modes, []configOption{option}}
}

func (s *session) setOption(p params) (sessionState, error) {
	if p.ConfigID != modeOption {
		return sessionState{}, invalid("there is no option %q", p.ConfigID)
	}
	err := s.setMode(p.Value)
	return sessionState{Options: s.state().Options}, err
}

func (s *session) setMode(id string) error {
	if !slices.ContainsFunc(s.state().Modes.Available, func(mode choice) bool { return mode.ID == id }) {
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
	s.send(update{Kind: "config_option_update", Options: s.state().Options})
	return nil
}

// A block is one piece of a prompt.
type block struct {
	Type, Text, URI, Data string
	Resource              struct{ URI, Text, Blob string }
}

// readPrompt returns what the user typed, with the files and images that it names, and apart from
// that the text that the editor attached. The agent reads the files through its gate.
func readPrompt(blocks []block) (p agent.Prompt, attached string, err error) {
	for _, b := range blocks {
		switch b.Type {
		case "text":
		case "resource_link":
			b.Text = b.URI
			if link, err := url.Parse(b.URI); err == nil && link.Scheme == "file" && (link.Host == "" || link.Host == "localhost") {
				p.Mentions, b.Text = append(p.Mentions, link.Path), strings.TrimSuffix("@"+link.Path+"#"+link.Fragment, "#")
			}
		case "image", "resource":
			data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(b.Data+b.Resource.Blob, "=\r\n"))
			if err != nil || b.Type == "image" && len(data) == 0 {
				return p, "", invalid("the data of this %s is not base64", b.Type)
			}
			if b.Type == "image" || llm.ImageType(data) != "" {
				p.Images, b.Text = append(p.Images, data), cmp.Or(b.Resource.URI, "[image]") // a message needs some text
				break
			}
			if b.Text = b.Resource.URI; len(data) > 0 {
				b.Resource.Text = "(binary data, not shown)"
			}
			attached += fmt.Sprintf("\n\n<attached uri=%q>\n%s\n</attached>", b.Resource.URI, b.Resource.Text)
		default:
			return p, "", invalid("a prompt can hold text, images, links and embedded resources, but not %q", b.Type)
		}
		if p.Text != "" && p.Text == strings.TrimRight(p.Text, " \t\n") && b.Text == strings.TrimLeft(b.Text, " \t\n") {
			p.Text += " " // or two pieces would run into one word
		}
		p.Text += b.Text
	}
	if strings.TrimSpace(p.Text) == "" {
		err = invalid("the prompt is empty")
	}
	return p, attached, err
}

// prompt queues a turn behind any other: an editor may send one while a cancelled turn winds down.
func (s *session) prompt(p params, respond responder) {
	prompt, attached, err := readPrompt(p.Prompt)
	if err != nil {
		respond(nil, err)
		return
	}
	ctx, previous := s.turns, s.lastTurn
	s.lastTurn = new(sync.WaitGroup)
	s.lastTurn.Go(func() {
		previous.Wait()
		reason, err := s.turn(ctx, prompt, attached)
		if ctx.Err() != nil || agent.Code(err) == agent.CodeInterrupted {
			reason, err = "cancelled", nil
		}
		respond(struct {
			StopReason string `json:"stopReason"`
		}{reason}, err)
	})
}

func (s *session) turn(ctx context.Context, prompt agent.Prompt, attached string) (stopReason string, err error) {
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	s.setInTurn(true)
	defer s.setInTurn(false)
	if text, isCommand, err := s.agent.Expand(ctx, prompt.Text); err != nil {
		return "", err
	} else if isCommand {
		prompt.Text = text
	}
	prompt.Text += attached
	outcome, err := s.agent.Turn(ctx, prompt)
	if err == nil && outcome.Done != "" {
		s.say(agentChunk, "\n\n**Done:** "+outcome.Done)
	}
	status := s.agent.Status()
	usage := update{Kind: "usage_update", Used: &status.Used, Size: &status.Window}
	if status.Priced {
		usage.Cost.Amount, usage.Cost.Currency = status.Cost, "USD"
	}
	s.send(usage)
	s.updateCommands()
	if outcome.StopReason == agent.MaxSteps {
		return "max_turn_requests", err
	}
	return cmp.Or(outcome.StopReason, agent.EndTurn), err
}
