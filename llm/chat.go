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
	maxRetries     = 3
	maxWait        = time.Minute
	maxAdaptations = 10
)

// An exchange is the state of one model call across its attempts.
type exchange struct {
	Request // MaxTokens falls as the endpoint refuses it
	client  *Client
	stream  bool
	quirks  quirks
	prefix  uint64 // the hash of the request last built
	display display
	header  http.Header // of the last reply

	retiredBlocks, madeRoom bool // each is tried once in an exchange
}

// Chat makes one model call. It leaves request.Messages as they are. On failure the Reply
// holds the text already shown, and the error is ctx's or an *Error.
func (c *Client) Chat(ctx context.Context, request Request) (Reply, error) {
	x := &exchange{Request: request, client: c, stream: true, display: display{show: request.OnText}}
	return x.run(ctx, maxRetries)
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
	reply, err := x.run(ctx, 0)
	reply.Usage.Cost = cmp.Or(loose(x.header.Get("X-Litellm-Response-Cost")).cost(), reply.Usage.Cost)
	return Sample{reply.Usage, x.header.Get("X-Litellm-Model-Id")}, err
}

func (x *exchange) run(ctx context.Context, retries int) (Reply, error) {
	x.quirks = x.client.quirksOf(x.Request)
	x.MaxTokens = x.quirks.limitCap(x.MaxTokens, x.size())
	known := x.quirks
	var wasted Usage
	for retried, adapted := 0, 0; ; {
		var a assembly
		err := x.attempt(ctx, &a)
		if err == nil {
			var m Message
			if m, err = x.accept(&a); err == nil {
				if x.warnOfLoss(a.usage); x.quirks != known {
					x.client.remember(x.Model, x.quirks)
				}
				return Reply{Message: m, Usage: a.usage, Cut: a.cut(), Wasted: wasted}, nil
			}
		}
		wasted = wasted.Plus(a.usage)
		if e, ok := err.(*Error); ok {
			if adapted < maxAdaptations && x.adapt(e) {
				adapted++
				continue
			}
			retried++
			if err = x.backOff(ctx, e, retried, retries); err == nil {
				continue
			}
		}
		shown := Message{Role: Assistant, Content: string(x.display.shown), Model: x.Model}
		return Reply{Message: shown, Wasted: wasted}, err
	}
}

// accept returns the message of a reply that came to its end, if there is anything in it.
func (x *exchange) accept(a *assembly) (Message, error) {
	m := a.message()
	m.Model, m.Reasoning.prefix = x.Model, x.prefix
	if x.stream && len(m.Calls) == 0 && isBlank(m.Text()) && !a.cut() {
		if a.finish == "content_filter" {
			return m, x.client.fail(Provider, "the provider's content filter withheld the reply: reword the request, or choose another model")
		}
		// This is how LiteLLM passes on an upstream that died early.
		return m, x.client.temporary("%s sent an empty reply", x.Model)
	}
	if x.NoCalls {
		m.Calls = nil
	}
	return m, nil
}

// backOff announces a retry and waits for its time, or returns the reason for giving up.
func (x *exchange) backOff(ctx context.Context, e *Error, retry, retries int) error {
	if !e.Temporary || retries == 0 {
		return e
	}
	if retry > retries {
		e.text += fmt.Sprintf("; gave up after %d retries: try again later", retries)
		return e
	}
	if e.wait > maxWait {
		e.text += fmt.Sprintf("; it asks for a wait of %.0f s: try again then, or with another model", e.wait.Seconds())
		return e
	}
	wait := e.wait
	if !e.waitSaid {
		wait = x.client.backoff << (retry - 1)
		wait += rand.N(wait/4 + 1) // runs that failed together should not return together
	}
	x.notice(fmt.Sprintf("%s; retry %d of %d in %.1f s", e.text, retry, retries, wait.Seconds()))
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(wait):
		return nil
	}
}

// warnOfLoss tells the user, once for each model, of a server that drops the start of a
// long prompt without an error, as Ollama does.
func (x *exchange) warnOfLoss(usage Usage) {
	if sent := x.size() / 4; sent > 8000 && usage.Input > 0 && usage.Input < sent/3 && !x.quirks.warnedOfLoss {
		x.quirks.warnedOfLoss = true
		x.notice(fmt.Sprintf("%s read only %d of about %d tokens, so the server may be dropping old messages: "+
			"enlarge its window (OLLAMA_CONTEXT_LENGTH for Ollama) and set contextWindow to match", x.Model, usage.Input, sent))
	}
}

func (x *exchange) notice(text string) {
	if x.OnNotice != nil {
		x.OnNotice(text)
	}
}

// A display passes on a reply's text, leaving out what an earlier attempt has shown.
type display struct {
	show    func(string)
	filter  thinkFilter
	shown   []byte
	matched int // how much of shown this attempt has said
}

func (d *display) restart() { d.filter, d.matched = thinkFilter{}, 0 }

func (d *display) write(text string) {
	for text != "" && d.matched < len(d.shown) && text[0] == d.shown[d.matched] {
		text, d.matched = text[1:], d.matched+1
	}
	if text == "" {
		return
	}
	fresh := text
	if d.matched < len(d.shown) {
		// This attempt says something else: go on in a new paragraph, from the word that differs.
		same := string(d.shown[:d.matched])
		fresh = "\n\n" + same[strings.LastIndexAny(same, blanks)+1:] + text
	}
	d.shown = append(d.shown[:d.matched], text...)
	d.matched = len(d.shown)
	if d.show != nil {
		d.show(fresh)
	}
}
