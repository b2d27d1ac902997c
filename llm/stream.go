package llm

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"crucible/llm/sse"
)

// The limits on one reply, far above what any output cap allows.
const (
	maxReply = 16 << 20
	maxParts = 1024 // calls, and blocks of reasoning
)

var errNotJSON = errors.New("not JSON")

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
		x.header, x.display = response.Header, display{show: x.OnText, shown: x.display.shown}
		err = x.read(dog, response.Body, a)
		defer dog.finish(response.Body)
	}
	if err != nil {
		defer dog.stop()
		return dog.explain(err)
	}
	if !x.display.begun {
		x.display.begin(a.content.String())
	}
	return nil
}

// read tells a stream from a whole reply by its first bytes, as content types are unreliable.
func (x *exchange) read(dog *watchdog, body io.Reader, a *assembly) error {
	in := bufio.NewReader(watchedReader{body, dog})
	if _, err := in.Peek(1); err != nil {
		return x.cutShort()
	}
	start, _ := in.Peek(in.Buffered())
	start = bytes.Clone(bytes.TrimLeft(start, "\ufeff"+blanks))
	isStream := strings.Contains(x.header.Get("Content-Type"), "event-stream")
	if isWebPage(start) {
		return x.client.notAPI(start)
	}
	if bytes.IndexAny(start, "{[") == 0 || len(start) == 0 && !isStream {
		return x.readWhole(in, a)
	}

	events := sse.NewReader(in)
	for {
		event, err := events.Next()
		for _, data := range payloads(event) {
			if data == "[DONE]" && x.usesResponses() { // its final event has not come
				return x.cutShort()
			}
			if data == "[DONE]" {
				return nil
			}
			if event.Name == "error" {
				return x.client.classify(0, []byte(data))
			}
			if !strings.HasPrefix(data, "{") { // a keep-alive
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
			}
			if a.size > before {
				dog.progress()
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
	pieces := []string{event.Data}
	if strings.Contains(event.Data, "\n") && event.Name != "error" && !json.Valid([]byte(event.Data)) {
		pieces = strings.Split(event.Data, "\n")
	}
	for i := range pieces {
		pieces[i] = strings.TrimSpace(pieces[i])
	}
	return pieces
}

// readWhole reads an unstreamed reply, which some servers send whatever was asked.
func (x *exchange) readWhole(in io.Reader, a *assembly) error {
	data, err := io.ReadAll(io.LimitReader(in, maxReply+1))
	if err != nil {
		return x.cutShort()
	}
	if len(data) > maxReply {
		return x.tooLarge()
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var c chunk
	if decode(data, &c) != nil || c.Choices == nil && !c.failed() {
		return x.client.notAPI(data)
	}
	return x.take(data, a)
}

func (c chunk) failed() bool {
	return c.Error != "" && c.Error != "false" && c.Error != "{}" || c.Object == "error"
}

func (x *exchange) addChunk(data []byte, a *assembly) (text string, generated int, err error) {
	var c chunk
	if decode(data, &c) != nil {
		return "", 0, errNotJSON
	}
	if c.failed() {
		return "", 0, x.client.classify(0, data)
	}
	text, generated = a.add(c)
	return text, generated, nil
}

// take adds one event to the reply, and shows its text.
func (x *exchange) take(data []byte, a *assembly) error {
	add := x.addChunk
	if x.usesResponses() {
		add = x.addEvent
	}
	text, generated, err := add(data, a)
	if err != nil {
		return err
	}
	if r := &a.reasoning; a.size > maxReply || len(a.calls)+len(r.blocks)+len(r.details) > maxParts || len(r.items) > 2*maxParts {
		return x.tooLarge()
	}
	if a.finish == "error" {
		return x.client.temporary("%s failed in the middle of its reply", x.Model)
	}
	if text != "" && !x.quirks.leaksThought { // only the whole reply of such a model shows where its answer starts
		x.display.follow(a.content.String(), text)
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
