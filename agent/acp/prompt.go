package acp

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"

	"crucible/agent"
	"crucible/llm"
)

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
