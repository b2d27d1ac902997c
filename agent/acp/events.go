package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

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
)

// maxWholeDiff is the size up to which an editor gets a file's whole old and new text.
const maxWholeDiff = 1 << 20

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
		call.Locations = []location{{e.Path}}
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
func textContent(text string) []toolContent {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return []toolContent{{Type: "content", Content: textBlock{"text", fence + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence}}}
}

func diffContent(change agent.Change) []toolContent {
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
	content := toolContent{Type: "diff", Path: change.Path, Old: &change.Old, New: &change.New}
	if change.Creates {
		content.Old = nil
	}
	return []toolContent{content}
}

// ask puts a question to the editor. Anything but an option that was offered is a refusal.
func (s *session) ask(ctx context.Context, q agent.Question) agent.Answer {
	q.Call.Target = q.Target
	call := started(q.Call)
	call.Update, call.Status = "", "pending"
	if q.Change != nil {
		call.Content = diffContent(*q.Change)
	}
	asked, answers := question{SessionID: s.id, Call: call}, map[string]agent.Answer{}
	offer := func(kind, name string, answer agent.Answer) {
		asked.Options, answers[kind] = append(asked.Options, option{kind, kind, term.Visible(name)}), answer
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
