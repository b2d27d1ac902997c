package llm

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"
)

const (
	maxAdaptations = 12
	maxRetries     = 3
	maxWait        = time.Minute // that a failing server may ask for
	maxDoublings   = 5           // of the wait for a busy one
)

// An exchange is the state of one model call across its attempts.
type exchange struct {
	Request // MaxTokens falls as the endpoint refuses it
	client  *Client
	stream  bool // false for a Sample, which is not retried
	quirks  quirks
	prefix  uint64 // the hash of the request last built
	display display
	header  http.Header // of the last reply

	retiredBlocks, madeRoom, switchedAPI bool      // each is tried once in an exchange
	failures, busyWaits                  int       // the retries so far
	giveUp                               time.Time // on a busy server
}

// Chat makes one model call. It leaves request.Messages as they are. On failure the Reply
// holds the text already shown, and the error is ctx's or an *Error.
func (c *Client) Chat(ctx context.Context, request Request) (Reply, error) {
	return (&exchange{Request: request, client: c, stream: true}).run(ctx)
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
	reply, err := x.run(ctx)
	reply.Usage.Cost = cmp.Or(loose(x.header.Get("X-Litellm-Response-Cost")).cost(), reply.Usage.Cost)
	return Sample{reply.Usage, x.header.Get("X-Litellm-Model-Id")}, err
}

// run makes attempts until one succeeds, or neither a change nor a wait can help.
func (x *exchange) run(ctx context.Context) (reply Reply, err error) {
	x.recallQuirks()
	known := x.quirks
	for adapted := 0; ; {
		var a assembly
		if err = x.attempt(ctx, &a); err == nil {
			reply.Message, err = x.accept(&a)
		}
		if err == nil {
			if m := reply.Message; m.Text() != m.Content && !strings.Contains(m.Content, thinkOpen) {
				x.quirks.leaksThought = true
			}
			if x.quirks.claude = x.quirks.claude || a.claude; x.quirks != known {
				x.client.mu.Lock()
				x.client.learned[x.Model] = x.quirks
				x.client.mu.Unlock()
			}
			reply.Usage, reply.Cut, reply.Refused = a.usage, a.cut(), a.refusal || a.filtered()
			reply.Degenerate = endsInRepetition(reply.Message.Text())
			reply.Learned = Traits{Responses: x.quirks.api == ResponsesAPI, Claude: a.claude}
			return reply, nil
		}
		reply.Wasted = reply.Wasted.Plus(a.usage)
		if e, ok := err.(*Error); ok && adapted < maxAdaptations && x.adapt(e) {
			adapted, err = adapted+1, nil
		} else if ok && e.Temporary && x.stream {
			err = x.backOff(ctx, e)
		}
		if err != nil {
			reply.Message = Message{Role: Assistant, Content: string(x.display.shown), Model: x.Model}
			return reply, err
		}
	}
}

// attempt sends the request once and reads the reply into a.
func (x *exchange) attempt(ctx context.Context, a *assembly) error {
	body, err := x.body()
	if err != nil {
		return x.client.fail(Provider, "cannot encode the request: %v", err)
	}
	route := "/chat/completions"
	if x.usesResponses() {
		route = "/responses"
	}
	dog := x.client.watch(ctx, firstTokenWait)
	response, err := x.client.send(dog.ctx, route, body)
	if err == nil {
		x.header, dog.body, x.display = response.Header, response.Body, display{show: x.OnText, shown: x.display.shown}
		err = x.read(dog, a)
		defer dog.finish(response.Body)
	}
	if err != nil {
		defer dog.stop()
		return dog.explain(err)
	}
	x.display.begin(a.content.String())
	for name := range x.header {
		a.claude = a.claude || strings.HasPrefix(name, "Llm_provider-Anthropic-")
	}
	return nil
}

// accept returns the message of a reply that came to its end, if there is anything in it.
func (x *exchange) accept(a *assembly) (Message, error) {
	m := a.message()
	m.Model, m.Reasoning.prefix = x.Model, x.prefix
	m.Reasoning.promptSize, m.Reasoning.promptTokens = x.size(), a.usage.Input
	switch empty := x.stream && len(m.Calls) == 0 && isBlank(m.Text()) && !a.cut(); {
	case empty && a.filtered():
		return m, x.client.fail(Provider, "the provider's content filter withheld the reply: reword the request, or choose another model")
	case empty: // this is how LiteLLM passes on an upstream that died early
		return m, x.client.temporary("%s sent an empty reply", x.Model)
	case x.NoCalls:
		m.Calls = nil
	}
	return m, nil
}

// endsInRepetition reports whether text ends in one passage said at least six times, over at least 400 bytes.
func endsInRepetition(text string) bool {
	text = strings.TrimSpace(text)
	for period := 1; period <= min(2000, len(text)/6) && len(text) >= 400; period++ {
		if end := text[len(text)-max(400, 6*period):]; strings.HasPrefix(end, end[period:]) {
			return true
		}
	}
	return false
}

// backOff announces a retry and waits for its time, or returns the reason for giving up.
// A busy server gets as many retries as fit in Config.RetryFor.
func (x *exchange) backOff(ctx context.Context, e *Error) error {
	tries, longest, advice := &x.failures, maxWait, "or with another model"
	patient := e.busy && x.client.config.RetryFor > 0
	if patient {
		x.giveUp = cmp.Or(x.giveUp, time.Now().Add(x.client.config.RetryFor))
		tries, longest, advice = &x.busyWaits, time.Until(x.giveUp), "or raise retrySec"
	}
	if *tries++; longest <= 0 || x.failures > maxRetries {
		e.text += fmt.Sprintf("; gave up after %d retries: try again later, %s", *tries-1, advice)
		return e
	}
	if e.wait > longest {
		e.text += fmt.Sprintf("; it asks for a wait of %.0f s: try again then, %s", e.wait.Seconds(), advice)
		return e
	}
	wait, doublings := e.wait, *tries-1
	if e.waitSaid { // it is believed, until its short waits have not helped
		doublings -= maxRetries
	}
	if doublings >= 0 {
		wait = max(wait, x.client.backoff<<min(doublings, maxDoublings))
	}
	wait = min(wait+rand.N(min(wait/4, 4*time.Second)+1), longest) // runs that failed together should not return together
	if patient {
		x.notice("%s; retry %d in %.1f s, and for up to %.0f s more", e.text, *tries, wait.Seconds(), longest.Seconds())
	} else {
		x.notice("%s; retry %d of %d in %.1f s", e.text, *tries, maxRetries, wait.Seconds())
	}
	return sleep(ctx, wait)
}

func (x *exchange) notice(format string, args ...any) {
	if x.OnNotice != nil {
		x.OnNotice(fmt.Sprintf(format, args...))
	}
}
