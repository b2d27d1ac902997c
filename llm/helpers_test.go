package llm

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

const testKey = "sk-test-0123456789"

// An endpoint answers each request with the next handler, and repeats the last one.
type endpoint struct {
	*Client
	url string

	mu       sync.Mutex
	requests []*http.Request
	bodies   []string

	shown   string
	notices []string
}

func serve(t testing.TB, handlers ...http.HandlerFunc) *endpoint {
	e := &endpoint{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		e.mu.Lock()
		handler := handlers[min(len(e.bodies), len(handlers)-1)]
		e.requests, e.bodies = append(e.requests, r), append(e.bodies, string(body))
		e.mu.Unlock()
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	e.url = server.URL
	e.Client = newClient(t, Config{BaseURL: server.URL, APIKey: testKey})
	return e
}

func newClient(t testing.TB, config Config) *Client {
	t.Helper()
	c, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	c.backoff = time.Millisecond
	return c
}

func (e *endpoint) sent() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.bodies
}

func (e *endpoint) last() string { return e.sent()[len(e.sent())-1] }

func (e *endpoint) chat(t *testing.T, r Request) (Reply, error) {
	r.OnText = func(s string) { e.shown += s }
	r.OnNotice = func(s string) { e.notices = append(e.notices, s) }
	return e.Chat(t.Context(), r)
}

func (e *endpoint) mustChat(t *testing.T, r Request) Reply {
	t.Helper()
	reply, err := e.chat(t, r)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func ask(history ...Message) Request {
	return Request{
		Model: "m", System: "rules", MaxTokens: 32768, Tools: []Tool{{Name: "ls"}},
		Messages: append([]Message{{Role: User, Content: "hi"}}, history...),
	}
}

func deltas(fields ...string) (stream string) {
	for _, f := range fields {
		stream += `data: {"choices":[{"delta":{` + f + "}}]}\n\n"
	}
	return stream
}

func finish(reason string) string {
	return `data: {"choices":[{"delta":{},"finish_reason":"` + reason + "\"}]}\n\n"
}

const done = "data: [DONE]\n\n"

func streams(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		io.WriteString(w, body)
	}
}

func says(text string) http.HandlerFunc {
	return streams(deltas(`"content":`+quote(text)) + finish("stop") + done)
}

func answers(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		io.WriteString(w, body)
	}
}

func refuses(message string) http.HandlerFunc {
	return answers(400, `{"error":{"message":`+quote(message)+`}}`)
}

// hangsAfter sends body, or not even the headers if it is empty, and then stays silent.
func hangsAfter(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if body != "" {
			streams(body)(w, r)
			w.(http.Flusher).Flush()
		}
		<-r.Context().Done()
	}
}

func quote(s string) string {
	data, _ := json.Marshal(s)
	return string(data)
}

// outline is a reply in short: its text, then each call.
func outline(r Reply) string {
	out := r.Message.Text()
	for _, c := range r.Message.Calls {
		out += fmt.Sprintf("[%s %s]", c.Name, c.Arguments)
		if c.Broken {
			out += " broken"
		}
	}
	if r.Cut {
		out += " cut"
	}
	if r.Refused {
		out += " refused"
	}
	return out
}

// check wants each phrase in text, and none of those that start with "!".
func check(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if phrase, unwanted := strings.CutPrefix(phrase, "!"); strings.Contains(text, phrase) == unwanted {
			t.Errorf("presence of %q should be %v in %.1500s", phrase, !unwanted, text)
		}
	}
}

func wantError(t *testing.T, err error, kind ErrorKind, phrases ...string) {
	t.Helper()
	e, ok := err.(*Error)
	if !ok || e.Kind != kind {
		t.Fatalf("got %#v, want an Error of kind %d", err, kind)
	}
	check(t, e.Error(), append(phrases, "!"+testKey, "!\n", "!\x1b")...)
}
