package acp

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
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

// A block is one piece of a prompt.
type block struct {
	Type, Text, URI, Data string
	Resource              struct{ URI, Text, Blob string }
}

// A request is a prompt as the editor sent it.
type request struct {
	typed    string
	files    []string // linked files, which the agent reads through its gate
	attached string   // text that the editor supplied itself
	images   [][]byte
}

func newRequest(blocks []block) (r request, err error) {
	for _, b := range blocks {
		switch b.Type {
		case "text":
			r.add(b.Text)
		case "resource_link":
			if link, err := url.Parse(b.URI); err == nil && link.Scheme == "file" && (link.Host == "" || link.Host == "localhost") {
				r.files = append(r.files, link.Path)
				b.URI = strings.TrimSuffix("@"+link.Path+"#"+link.Fragment, "#")
			}
			r.add(b.URI)
		case "image", "resource":
			data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(b.Data+b.Resource.Blob, "=\r\n"))
			if err != nil || b.Type == "image" && len(data) == 0 {
				return r, invalid("the data of this %s is not base64", b.Type)
			}
			if b.Type == "image" || llm.ImageType(data) != "" {
				r.images = append(r.images, data)
				r.add(cmp.Or(b.Resource.URI, "[image]")) // marks its place, and a message needs some text
				continue
			}
			if r.add(b.Resource.URI); len(data) > 0 {
				b.Resource.Text = "(binary data, not shown)"
			}
			r.attached += fmt.Sprintf("\n\n<attached uri=%q>\n%s\n</attached>", b.Resource.URI, b.Resource.Text)
		default:
			return r, invalid("a prompt can hold text, images, links and embedded resources, but not %q", b.Type)
		}
	}
	if strings.TrimSpace(r.typed) == "" {
		return r, invalid("the prompt is empty")
	}
	return r, nil
}

// add keeps two pieces from running into one word.
func (r *request) add(text string) {
	const blanks = " \t\n"
	if r.typed != "" && r.typed == strings.TrimRight(r.typed, blanks) && text == strings.TrimLeft(text, blanks) {
		r.typed += " "
	}
	r.typed += text
}

// prompt queues a turn behind any other: an editor may send one while a cancelled turn winds down.
func (s *session) prompt(p params, respond responder) {
	r, err := newRequest(p.Prompt)
	if err != nil {
		respond(nil, err)
		return
	}
	ctx, previous, answered := s.turns, s.lastTurn, make(chan struct{})
	s.lastTurn = answered
	go func() {
		defer close(answered)
		if previous != nil {
			<-previous
		}
		reason, err := s.turn(ctx, r)
		if ctx.Err() != nil || agent.Code(err) == agent.CodeInterrupted {
			reason, err = "cancelled", nil
		}
		respond(turnEnd{reason}, err)
	}()
}

func (s *session) turn(ctx context.Context, r request) (stopReason string, err error) {
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	s.setInTurn(true)
	defer s.setInTurn(false)
	if text, isCommand, err := s.agent.Expand(ctx, r.typed); err != nil {
		return "", err
	} else if isCommand {
		r.typed = text
	}
	outcome, err := s.agent.Turn(ctx, agent.Prompt{Text: r.typed + r.attached, Mentions: r.files, Images: r.images})
	if err == nil && outcome.Done != "" {
		s.say(agentChunk, "\n\n**Done:** "+outcome.Done)
	}
	status := s.agent.Status()
	used := usage{Used: status.Used, Size: status.Window}
	if status.Priced {
		used.Cost = cost{status.Cost, "USD"}
	}
	s.send(update{Kind: "usage_update", usage: &used})
	s.updateCommands()
	if outcome.StopReason == agent.MaxSteps {
		return "max_turn_requests", err
	}
	return cmp.Or(outcome.StopReason, agent.EndTurn), err
}
