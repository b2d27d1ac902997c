package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"crucible/agent"
	"crucible/agent/diff"
	"crucible/agent/term"
	"crucible/llm"
	"crucible/perm"
)

const (
	userChunk    = "user_message_chunk"
	agentChunk   = "agent_message_chunk"
	thoughtChunk = "agent_thought_chunk"
	callUpdate   = "tool_call_update"

	maxWholeDiff = 1 << 20 // the size up to which an editor gets a file's whole old and new text
)

func (s *session) show(e agent.Event) {
	switch {
	case e.Kind == agent.TextDelta:
		s.say(agentChunk, e.Text)
	case e.Kind == agent.ToolStarted:
		s.send(started(e))
	case e.Kind == agent.ToolEnded:
		s.send(ended(e))
	case e.Kind == agent.Progress && e.ID != "":
		s.send(toolCall{Update: callUpdate, ID: e.ID, Content: textContent(e.Text)})
	case e.Text != "" && slices.Contains([]agent.EventKind{agent.Notice, agent.Refused, agent.Progress, agent.TurnStarted, agent.TaskEnded}, e.Kind):
		s.notice(e.Text)
	}
}

// replay sends the whole stored conversation. Calls get new ids, since models reuse theirs.
func (s *session) replay() error {
	history, err := s.agent.History()
	ids, describe := map[string]string{}, s.agent.Describer()
	for i, message := range history {
		switch message.Role {
		case llm.User:
			s.say(userChunk, message.Content)
		case llm.Assistant:
			s.say(agentChunk, message.Text())
			for j, call := range message.Calls {
				e := describe(call)
				e.ID = fmt.Sprintf("earlier-%d-%d", i, j)
				ids[call.ID] = e.ID
				s.send(started(e))
			}
		case llm.ToolResult:
			if id, ok := ids[message.CallID]; ok {
				s.send(ended(agent.Event{ID: id, Text: message.Content, Failed: strings.HasPrefix(message.Content, agent.FailurePrefix)}))
			}
		}
	}
	return err
}

func started(e agent.Event) toolCall {
	kinds := map[perm.Kind]string{perm.Read: "read", perm.Write: "edit", perm.Bash: "execute", perm.Fetch: "fetch"}
	call := toolCall{Update: "tool_call", ID: e.ID, Kind: cmp.Or(kinds[e.ToolKind], "other"), Status: "in_progress", Input: e.Input}
	call.Title = cmp.Or(strings.TrimSpace(term.Visible(e.Tool+" "+e.Target)), "unnamed tool")
	if e.Tool == "grep" || e.Tool == "glob" {
		call.Kind = "search"
	}
	if e.Path != "" {
		call.Locations = []content{{Path: e.Path}}
	}
	return call
}

func ended(e agent.Event) toolCall {
	call := toolCall{Update: callUpdate, ID: e.ID, Status: "completed", Content: textContent(e.Text)}
	if e.Failed || e.Refused {
		call.Status = "failed"
	} else if e.Change != nil {
		call.Content = diffContent(*e.Change)
	}
	return call
}

// textContent fences text, because editors read it as Markdown: a command's output would be
// reflowed, and an image in a fetched page would be loaded.
func textContent(text string) []content {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return []content{{Type: "content", Content: &content{Type: "text", Text: fence + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence}}}
}

func diffContent(change agent.Change) []content {
	if len(change.Old)+len(change.New) > maxWholeDiff {
		var before, after strings.Builder
		for _, line := range diff.Unified(change.Old, change.New, 3) {
			if line.Op != '+' {
				before.WriteString(line.Text + "\n")
			}
			if line.Op != '-' {
				after.WriteString(line.Text + "\n")
			}
		}
		change.Old, change.New = before.String(), after.String()
	}
	if change.Creates {
		return []content{{Type: "diff", Path: change.Path, New: &change.New}}
	}
	return []content{{Type: "diff", Path: change.Path, Old: &change.Old, New: &change.New}}
}

// ask puts a question to the editor. Anything but an option that was offered is a refusal.
func (s *session) ask(ctx context.Context, q agent.Question) agent.Answer {
	q.Call.Target = q.Target
	call := started(q.Call)
	call.Update, call.Status = "", "pending"
	if q.Change != nil {
		call.Content = diffContent(*q.Change)
	}
	asked, answers := sessionParams{SessionID: s.id, Call: call}, map[string]agent.Answer{}
	offer := func(kind, name string, answer agent.Answer) {
		asked.Options, answers[kind] = append(asked.Options, choice{OptionID: kind, Kind: kind, Name: term.Visible(name)}), answer
	}
	offer("allow_once", "Allow once", agent.Once)
	if q.Choices.Dir != "" {
		offer("allow_always", "Always allow writing in "+q.Choices.Dir, agent.Always)
	} else if len(q.Choices.Always) > 0 {
		offer("allow_always", "Always allow "+strings.Join(q.Choices.Always, ", "), agent.Always)
	}
	offer("reject_once", "Refuse", agent.Refuse)
	if len(q.Choices.Never) > 0 {
		offer("reject_always", "Always refuse "+strings.Join(q.Choices.Never, ", "), agent.Never)
	}
	var reply struct {
		Outcome struct{ Outcome, OptionID string }
	}
	result, err := s.server.conn.Call(ctx, "session/request_permission", asked)
	if err == nil {
		err = json.Unmarshal(result, &reply)
	}
	switch {
	case ctx.Err() != nil, err == nil && reply.Outcome.Outcome == "cancelled":
		return agent.Cancel
	case err != nil, reply.Outcome.Outcome != "selected":
		return agent.Refuse
	}
	answer := answers[reply.Outcome.OptionID]
	if answer == agent.Once || answer == agent.Always {
		s.send(toolCall{Update: callUpdate, ID: call.ID, Status: "in_progress"})
	}
	return answer
}

// The shapes that are sent to the editor.

// sessionState answers session/new, session/load and session/set_config_option.
type sessionState struct {
	SessionID string `json:"sessionId,omitempty"`
	Modes     struct {
		Current   string   `json:"currentModeId"`
		Available []choice `json:"availableModes"`
	} `json:"modes,omitzero"`
	Options []configOption `json:"configOptions"`
}

// A choice has an ID as a mode, a Value in a configOption, and an OptionID and a Kind in a question.
type choice struct {
	ID          string `json:"id,omitempty"`
	Value       string `json:"value,omitempty"`
	OptionID    string `json:"optionId,omitempty"`
	Kind        string `json:"kind,omitempty"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
}

type configOption struct {
	ID       string   `json:"id"`
	Name     string   `json:"name"`
	Category string   `json:"category"`
	Type     string   `json:"type"`
	Current  string   `json:"currentValue"`
	Options  []choice `json:"options"`
}

type sessionInfo struct {
	ID      string    `json:"sessionId"`
	Cwd     string    `json:"cwd"`
	Title   string    `json:"title"`
	Updated time.Time `json:"updatedAt"`
}

// An update is any kind of session/update but those about a tool call.
type update struct {
	Kind     string         `json:"sessionUpdate"`
	Content  content        `json:"content,omitzero"`
	Commands []command      `json:"availableCommands,omitzero"`
	Mode     string         `json:"currentModeId,omitempty"`
	Options  []configOption `json:"configOptions,omitzero"`
	Used     *int           `json:"used,omitempty"`
	Size     *int           `json:"size,omitempty"`
	Cost     struct {
		Amount   float64 `json:"amount"`
		Currency string  `json:"currency"`
	} `json:"cost,omitzero"`
}

type command struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Input       struct {
		Hint string `json:"hint"`
	} `json:"input,omitzero"`
}

// A toolCall announces a call or changes it. Without Update it is the subject of a question.
type toolCall struct {
	Update    string          `json:"sessionUpdate,omitempty"`
	ID        string          `json:"toolCallId"`
	Title     string          `json:"title,omitempty"`
	Kind      string          `json:"kind,omitempty"`
	Status    string          `json:"status,omitempty"`
	Content   []content       `json:"content,omitempty"`
	Locations []content       `json:"locations,omitempty"`
	Input     json.RawMessage `json:"rawInput,omitempty"`
}

// A content is text, a tool's wrapper around text, a diff, or the location of a file.
type content struct {
	Type    string   `json:"type,omitempty"`
	Text    string   `json:"text,omitempty"`
	Content *content `json:"content,omitempty"`
	Path    string   `json:"path,omitempty"`
	Old     *string  `json:"oldText,omitempty"` // nil for a new file
	New     *string  `json:"newText,omitempty"`
}

// sessionParams are those of session/update, or of a question.
type sessionParams struct {
	SessionID string   `json:"sessionId"`
	Update    any      `json:"update,omitempty"`
	Call      toolCall `json:"toolCall,omitzero"`
	Options   []choice `json:"options,omitempty"`
}
