package acp

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"

	"crucible/agent"
)

// A block is one piece of a prompt.
type block struct {
	Type, Text, URI string
	Resource        struct{ URI, Text, Blob string }
}

// A request is a prompt as the editor sent it.
type request struct {
	typed    string
	files    []string // linked files, which the agent reads through its gate
	attached string   // text that the editor supplied itself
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
		case "resource":
			r.add(b.Resource.URI)
			if b.Resource.Blob != "" {
				b.Resource.Text = "(binary data, not shown)"
			}
			r.attached += fmt.Sprintf("\n\n<attached uri=%q>\n%s\n</attached>", b.Resource.URI, b.Resource.Text)
		default:
			return r, invalid("a prompt can hold text, links and embedded text, but not %q", b.Type)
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
func (s *session) prompt(p params, respond responder) error {
	r, err := newRequest(p.Prompt)
	if err != nil {
		return err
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
	return nil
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
	outcome, err := s.agent.Turn(ctx, agent.Prompt{Text: r.typed + r.attached, Mentions: r.files})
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
