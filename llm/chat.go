package llm

import (
	"cmp"
	"context"
	"net/http"
	"strings"
)

const maxAdaptations = 12

// An exchange is the state of one model call across its attempts.
type exchange struct {
	Request // MaxTokens falls as the endpoint refuses it
	client  *Client
	stream  bool
	quirks  quirks
	prefix  uint64 // the hash of the request last built
	display display
	header  http.Header // of the last reply

	retiredBlocks, madeRoom, switchedAPI bool // each is tried once in an exchange
}

// Chat makes one model call. It leaves request.Messages as they are. On failure the Reply
// holds the text already shown, and the error is ctx's or an *Error.
func (c *Client) Chat(ctx context.Context, request Request) (Reply, error) {
	x := &exchange{Request: request, client: c, stream: true}
	return x.run(ctx, &retrier{patience: c.config.RetryFor})
}

// A Sample is what the endpoint charged for one short call.
type Sample struct {
	Usage      Usage  // Cost is 0 if the endpoint did not say
	Deployment string // which of the model's deployments answered, if the endpoint said
}

// Sample makes a short unstreamed call, the only kind on which LiteLLM always states the cost.
func (c *Client) Sample(ctx context.Context, model, prompt string) (Sample, error) {
	const leastAccepted = 16 // reasoning models refuse a lower cap
	x := &exchange{client: c, Request: Request{Model: model, Messages: []Message{{Role: User, Content: prompt}}, MaxTokens: leastAccepted}}
	reply, err := x.run(ctx, nil)
	reply.Usage.Cost = cmp.Or(loose(x.header.Get("X-Litellm-Response-Cost")).cost(), reply.Usage.Cost)
	return Sample{reply.Usage, x.header.Get("X-Litellm-Model-Id")}, err
}

// run makes attempts until one succeeds. Without a retrier it only adapts to refusals.
func (x *exchange) run(ctx context.Context, retries *retrier) (Reply, error) {
	x.quirks = x.client.quirksOf(x.Request)
	x.MaxTokens = x.quirks.limitCap(x.MaxTokens, x.size())
	known := x.quirks
	var wasted Usage
	for adapted := 0; ; {
		var a assembly
		err := x.attempt(ctx, &a)
		if err == nil {
			var m Message
			if m, err = x.accept(&a); err == nil {
				if x.learnFrom(&a, m); x.quirks != known {
					x.client.remember(x.Model, x.quirks)
				}
				return Reply{
					Message: m, Usage: a.usage, Cut: a.cut(), Wasted: wasted,
					Refused: a.refusal || a.filtered(), Degenerate: endsInRepetition(m.Text()),
					Learned: Traits{Responses: x.quirks.api == ResponsesAPI, Claude: a.claude},
				}, nil
			}
		}
		wasted = wasted.Plus(a.usage)
		if e, ok := err.(*Error); ok {
			if adapted < maxAdaptations && x.adapt(e) {
				adapted++
				continue
			}
			if err = x.backOff(ctx, e, retries); err == nil {
				continue
			}
		}
		shown := Message{Role: Assistant, Content: string(x.display.shown), Model: x.Model}
		return Reply{Message: shown, Wasted: wasted}, err
	}
}

// learnFrom notes what a good reply shows about its model.
func (x *exchange) learnFrom(a *assembly, m Message) {
	for name := range x.header {
		a.claude = a.claude || strings.HasPrefix(strings.ToLower(name), "llm_provider-anthropic-")
	}
	x.quirks.claude = x.quirks.claude || a.claude
	if m.Text() != m.Content && !strings.Contains(m.Content, thinkOpen) {
		x.quirks.leaksThought = true
	}
}

// endsInRepetition reports whether text ends in one passage said at least six times, over at least 400 bytes.
func endsInRepetition(text string) bool {
	text = strings.TrimSpace(text)
	for period := 1; period <= 2000; period++ {
		start := len(text) - max(400, 6*period)
		if start < 0 {
			break
		}
		if text[start:len(text)-period] == text[start+period:] {
			return true
		}
	}
	return false
}

// accept returns the message of a reply that came to its end, if there is anything in it.
func (x *exchange) accept(a *assembly) (Message, error) {
	m := a.message()
	m.Model, m.Reasoning.prefix = x.Model, x.prefix
	m.Reasoning.promptSize, m.Reasoning.promptTokens = x.size(), a.usage.Input
	if x.stream && len(m.Calls) == 0 && isBlank(m.Text()) && !a.cut() {
		if a.filtered() {
			e := x.client.fail(Provider, "the provider's content filter withheld the reply: reword the request, or choose another model")
			e.Filtered = true
			return m, e
		}
		// This is how LiteLLM passes on an upstream that died early.
		return m, x.client.temporary("%s sent an empty reply", x.Model)
	}
	if x.NoCalls {
		m.Calls = nil
	}
	return m, nil
}

func (x *exchange) notice(text string) {
	if x.OnNotice != nil {
		x.OnNotice(text)
	}
}
