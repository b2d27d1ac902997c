package llm

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"

	"crucible/llm/sse"
)

// The limits on one reply, far above what any output cap allows.
const (
	maxReply = 16 << 20
	maxParts = 1024 // calls, and blocks of reasoning
)

var errNotJSON = errors.New("not JSON")

// read tells a stream from a whole reply by its first bytes, as content types are unreliable.
func (x *exchange) read(dog *watchdog, a *assembly) error {
	in := bufio.NewReader(dog)
	if _, err := in.Peek(1); err != nil {
		return x.cutShort()
	}
	start, _ := in.Peek(in.Buffered())
	start = bytes.Clone(bytes.TrimLeft(start, "\ufeff"+blanks))
	isStream := strings.Contains(x.header.Get("Content-Type"), "event-stream")
	if bytes.IndexAny(start, "{[<") == 0 || len(start) == 0 && !isStream {
		return x.readWhole(in, a)
	}
	for events := sse.NewReader(in); ; {
		event, err := events.Next()
		for _, data := range payloads(event) {
			switch data = strings.TrimSpace(data); {
			case data == "[DONE]" && x.usesResponses(): // its final event has not come
				return x.cutShort()
			case data == "[DONE]":
				return nil
			case event.Name == "error":
				return x.client.classify(0, []byte(data))
			case !strings.HasPrefix(data, "{"): // a keep-alive
				continue
			}
			isStream = true
			before := a.size
			switch failure := x.take([]byte(data), a); {
			case failure == errNotJSON && err == nil:
				return x.client.temporary("%s sent a stream event that is not JSON", x.client.where())
			case failure == errNotJSON: // the last event was cut
			case failure != nil || x.usesResponses() && a.finish != "":
				return failure
			case a.size > before:
				dog.outputs.Store(true)
			}
		}
		switch {
		case err == nil:
		case err == sse.ErrTooLarge:
			return x.tooLarge()
		case a.finish != "" && (dog.ctx.Err() == nil || dog.timedOut()): // only the usage or [DONE] is missing
			return nil
		case !isStream:
			return x.client.notAPI(start)
		default:
			return x.cutShort()
		}
	}
}

// payloads returns an event's data: in several pieces, if the server left out the blank lines between events.
func payloads(event sse.Event) []string {
	if strings.Contains(event.Data, "\n") && event.Name != "error" && !json.Valid([]byte(event.Data)) {
		return strings.Split(event.Data, "\n")
	}
	return []string{event.Data}
}

// readWhole reads an unstreamed reply, which some servers send whatever was asked.
func (x *exchange) readWhole(in io.Reader, a *assembly) error {
	data, err := io.ReadAll(io.LimitReader(in, maxReply+1))
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	switch c := new(chunk); {
	case err != nil:
		return x.cutShort()
	case len(data) > maxReply:
		return x.tooLarge()
	case decode(data, c) != nil || c.Choices == nil && !c.failed():
		return x.client.notAPI(data)
	}
	return x.take(data, a)
}

// take adds one event to the reply, and shows its text.
func (x *exchange) take(data []byte, a *assembly) error {
	var c chunk
	if decode(data, &c) != nil {
		return errNotJSON
	}
	before, generated := a.content.Len(), 0
	switch {
	case c.failed():
		return x.client.classify(0, data)
	case x.usesResponses():
		generated = a.addEvent(c.responseEvent)
	default:
		generated = a.addChunk(c)
	}
	a.size += generated
	switch r := &a.reasoning; {
	case c.Type == "response.failed":
		return x.client.classify(0, []byte(cmp.Or(c.Response.Error, "the response failed")))
	case a.size > maxReply || len(a.calls)+len(r.blocks)+len(r.details) > maxParts || len(r.items) > 2*maxParts:
		return x.tooLarge()
	case a.finish == "error":
		return x.client.temporary("%s failed in the middle of its reply", x.Model)
	}
	if !x.quirks.leaksThought { // only the whole reply of such a model shows where its answer starts
		x.display.follow(a.content.String(), a.content.String()[before:])
	}
	if generated > 0 && x.OnOutput != nil {
		x.OnOutput(generated)
	}
	return nil
}

func (x *exchange) cutShort() error {
	return x.client.temporary("the stream from %s was cut before the reply ended", x.client.where())
}

func (x *exchange) tooLarge() error {
	return x.client.fail(Provider, "the reply is over the limit of 16 MB or %d calls: choose another model", maxParts)
}

// A display passes on a reply's text, leaving out reasoning and what an earlier attempt has shown.
type display struct {
	show    func(string)
	shown   []byte
	matched int  // how much of shown this attempt has said
	begun   bool // this attempt has come to its answer
	thought bool // it has passed a closing tag
}

// follow shows the latest piece of content, once it is certain that the answer has begun.
func (d *display) follow(content, piece string) {
	if d.begun {
		d.write(piece)
	} else if !isBlank(piece) {
		start := strings.TrimLeft(content, blanks)
		d.thought = d.thought || strings.Contains(content[max(0, len(content)-len(piece)-len(thinkClose)):], thinkClose)
		if d.thought || !strings.HasPrefix(start, thinkOpen) && !strings.HasPrefix(thinkOpen, start) {
			d.begin(content)
		}
	}
}

// begin shows what there is of the answer, unless that has been done.
func (d *display) begin(content string) {
	if text := (Message{Role: Assistant, Content: content}).Text(); !d.begun && text != "" {
		d.begun = true
		d.write(text)
	}
}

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

// decode is json.Unmarshal, except that a field of an unexpected type is left empty:
// one odd field must not cost the whole reply.
func decode(data []byte, v any) error { return unlessMistyped(json.Unmarshal(data, v)) }

func unlessMistyped(err error) error {
	if _, mistyped := err.(*json.UnmarshalTypeError); mistyped {
		return nil
	}
	return err
}

// A loose is a value on whose type servers disagree. It holds a string's text, nothing
// for null, and the JSON of anything else.
type loose string

func (l *loose) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(l))
	}
	*l = loose(data)
	return nil
}

// within returns the value as a number, if it is one from 0 to limit.
func (l loose) within(limit float64) (float64, bool) {
	n, err := strconv.ParseFloat(string(l), 64)
	if err != nil || !(n >= 0 && n <= limit) {
		return 0, false
	}
	return n, true
}

// count returns the value as a number of tokens, or 0.
func (l loose) count() int {
	n, _ := l.within(1e9)
	return int(n)
}

// cost returns the value as the cost of one call in USD, or 0.
func (l loose) cost() float64 {
	usd, _ := l.within(1e6)
	return usd
}
