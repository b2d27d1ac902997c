package mcp

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"crucible/mcp/jsonrpc"
)

const fakeVariable = "MCP_FAKE_SERVER"

// TestMain also lets the test binary stand in as a stdio server.
func TestMain(m *testing.M) {
	if setup := os.Getenv(fakeVariable); setup != "" {
		decodeAs[*fake]([]byte(setup)).serveStdio()
		return
	}
	m.Run()
}

// A fake is a scripted server. Its tools are not limited to those it lists: see call.
type fake struct {
	Revision string            // the only one that it speaks
	Quirk    string            // one way to misbehave
	Results  map[string]string // fixed results, by method

	mu        sync.Mutex
	grown     bool
	cancelled chan struct{}
	session   int
	seen      []string // each HTTP request, as "POST tools/list"
}

type fakeParams struct {
	Name, URI    string
	Cursor       *string
	Arguments    json.RawMessage
	RequestState string
	Meta         map[string]json.RawMessage `json:"_meta"`
}

func notification(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":%q,"params":%s}`, method, params)
}

func textResult(text string) string {
	return fmt.Sprintf(`{"content":[{"type":"text","text":%s}]}`, rawJSON(text))
}

// serve handles one message. It sends the response last, and none for a call that hangs.
func (f *fake) serve(ctx context.Context, m jsonrpc.Message, send func(string)) {
	if m.Method == "notifications/cancelled" {
		close(f.cancelled)
	}
	if !m.IsRequest() {
		return
	}
	p := decodeAs[fakeParams](m.Params)
	result, code := f.answer(ctx, m.Method, p, send)
	if code != 0 {
		send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":"refused"}}`, m.ID, code))
	} else if result != "" {
		send(fmt.Sprintf(`{"result":%s,"jsonrpc":"2.0","id":%s}`, strings.ReplaceAll(result, "\n", ""), m.ID))
	}
}

func (f *fake) answer(ctx context.Context, method string, p fakeParams, send func(string)) (result string, code int) {
	const offers = `"capabilities":{"tools":{},"resources":{},"prompts":{}}`
	if fixed, ok := f.Results[method]; ok {
		return fixed, 0
	}
	modern := f.Revision == stateless
	switch {
	case method == "initialize" && modern:
		return "", unsupportedVersion
	case method == "initialize":
		return fmt.Sprintf(`{"protocolVersion":%q,%s}`, cmp.Or(f.Revision, newestHandshake), offers), 0
	case modern != (p.Meta["io.modelcontextprotocol/clientCapabilities"] != nil):
		return "", jsonrpc.InvalidParams
	case method == "server/discover":
		return `{"supportedVersions":["2026-07-28"],` + offers + `}`, 0
	case method == "tools/list" && p.Cursor == nil:
		return `{"tools":[{"name":"echo","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}],"nextCursor":""}`, 0
	case method == "tools/list":
		f.mu.Lock()
		defer f.mu.Unlock()
		return fmt.Sprintf(`{"tools":[{"name":"grown-%v"}],"nextCursor":null}`, f.grown), 0
	case method == "tools/call":
		return f.call(ctx, p, send), 0
	case method == "resources/list":
		return `{"resources":[{"uri":"note://a","name":"A","mimeType":"text/plain"}]}`, 0
	case method == "resources/read":
		return fmt.Sprintf(`{"contents":[{"uri":%q,"text":"body of %s"}]}`, p.URI, p.URI), 0
	case method == "prompts/list":
		return `{"prompts":[{"name":"greet","arguments":[{"name":"who","required":true}]}]}`, 0
	case method == "prompts/get":
		return fmt.Sprintf(`{"messages":[{"role":"user","content":{"type":"text","text":%q}}]}`, p.Arguments), 0
	}
	return "", jsonrpc.MethodNotFound
}

func (f *fake) call(ctx context.Context, p fakeParams, send func(string)) string {
	switch p.Name {
	case "crash":
		fmt.Fprintln(os.Stderr, "out of cheese")
		os.Exit(3)
	case "close-output":
		os.Stdout.Close()
	case "hang":
		<-ctx.Done()
		return ""
	case "await-cancel":
		<-f.cancelled
	case "big":
		return `{"content":[{"type":"text","text":"` + strings.Repeat("x", decodeAs[struct{ Size int }](p.Arguments).Size) + `"}]}`
	case "grow":
		f.mu.Lock()
		f.grown = true
		f.mu.Unlock()
		if f.Revision != stateless {
			send(notification("notifications/tools/list_changed", "{}"))
		}
	case "slow":
		for range 30 {
			time.Sleep(50 * time.Millisecond)
			send(notification("notifications/progress", fmt.Sprintf(`{"progressToken":%s}`, p.Meta["progressToken"])))
		}
	case "rounds":
		if len(p.RequestState) < 2 {
			return fmt.Sprintf(`{"resultType":"input_required","requestState":"%s+"}`, p.RequestState)
		}
	case "where":
		dir, _ := os.Getwd()
		return textResult(fmt.Sprintln(dir, os.Getenv("COLOUR")))
	}
	return textResult(p.Name + " " + string(p.Arguments))
}

func (f *fake) stdio() Server {
	self, _ := os.Executable()
	return Server{Command: self, Env: map[string]string{fakeVariable: string(rawJSON(f)), "GORACE": "atexit_sleep_ms=0"}}
}

func (f *fake) serveStdio() {
	f.cancelled = make(chan struct{})
	var writing sync.Mutex
	send := func(line string) {
		writing.Lock()
		defer writing.Unlock()
		if f.Quirk == "banner" {
			fmt.Print("\x1b[1mReady\n{\"level\":\"info\",\"id\":1}\nno line end: ")
			fmt.Fprint(os.Stderr, strings.Repeat("log ", 30_000))
		}
		if f.Quirk == "batch" {
			line = `[{"jsonrpc":"2.0","id":"p","method":"ping"},` + line + "]\r"
		}
		fmt.Println(line)
	}
	switch f.Quirk {
	case "stubborn":
		signal.Ignore(syscall.SIGTERM)
		defer time.Sleep(time.Hour)
	case "slow":
		time.Sleep(stdioProbeLimit + 200*time.Millisecond)
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		m, _ := jsonrpc.Parse(lines.Bytes())
		switch probe := m.Method == "server/discover"; {
		case probe && f.Quirk == "exits on the probe":
			os.Exit(1)
		case probe && f.Quirk == "ignores the probe", f.Quirk == "mute":
		default:
			go f.serve(context.Background(), m, send)
		}
	}
}

// serveHTTP serves one of "json", "stream" (both Streamable HTTP) and "sse" (HTTP+SSE).
func (f *fake) serveHTTP(t *testing.T, style string) Server {
	f.cancelled = make(chan struct{})
	handler := f.streamable(style)
	if style == "sse" {
		handler = f.eventStream()
	}
	return Server{URL: listen(t, handler) + "/mcp", Headers: map[string]string{"authorization": "Bearer secret"}}
}

func listen(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func (f *fake) receive(r *http.Request) jsonrpc.Message {
	body, _ := io.ReadAll(r.Body)
	m, _ := jsonrpc.Parse(body)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.seen = append(f.seen, strings.TrimSpace(r.Method+" "+m.Method))
	return m
}

func (f *fake) count(request string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(f.seen), func(seen string) bool { return seen != request }))
}

// renew starts a new session, and so forgets the last.
func (f *fake) renew(by int) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.session += by
	return fmt.Sprint("session-", f.session)
}

func emit(w http.ResponseWriter, events string) {
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	io.WriteString(w, events)
	w.(http.Flusher).Flush()
}

func (f *fake) streamable(style string) http.HandlerFunc {
	held := make(chan string, 1)
	return func(w http.ResponseWriter, r *http.Request) {
		m := f.receive(r)
		modern := f.Revision == stateless
		switch {
		case r.Header.Get("Authorization") != "Bearer secret":
			http.Error(w, "no token", http.StatusUnauthorized)
			return
		case modern && r.Header.Get("Mcp-Method") != m.Method:
			http.Error(w, `{"id":null,"error":{"code":-32020,"message":"headers"}}`, http.StatusBadRequest)
			return
		case modern:
		case m.Method == "initialize":
			w.Header().Set(sessionHeader, f.renew(1))
		case r.Header.Get(sessionHeader) != f.renew(0) && f.Quirk == "404":
			http.NotFound(w, r)
			return
		case r.Header.Get(sessionHeader) != f.renew(0) || r.Header.Get("MCP-Protocol-Version") != cmp.Or(f.Revision, newestHandshake):
			http.Error(w, `{"id":null,"error":{"code":-32000,"message":"No valid session ID"}}`, http.StatusBadRequest)
			return
		case r.Header.Get("Last-Event-ID") == "held":
			emit(w, "data: "+<-held+"\n\n")
			return
		case r.Method != http.MethodPost:
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		f.serve(r.Context(), m, func(message string) {
			switch {
			case m.Method == "tools/call" && f.Quirk == "breaks the stream":
				held <- message
				emit(w, "id: held\nretry: 1\ndata:\n\n")
			case m.Method == "tools/call" && f.Quirk == "drops the stream":
				emit(w, ": bye\n\n")
			case style == "stream":
				emit(w, ": comment\r\n\r\ndata:\r\n\r\nevent: message\r\ndata: "+message+"\r\n\r\n")
			case !strings.Contains(message, `"method"`):
				w.Header().Set("Content-Type", "application/json; charset=utf-8")
				io.WriteString(w, message)
			}
		})
	}
}

func (f *fake) eventStream() http.HandlerFunc {
	type stream struct {
		life context.Context
		out  chan string
	}
	var streams sync.Map
	return func(w http.ResponseWriter, r *http.Request) {
		m := f.receive(r)
		if open, ok := streams.Load(r.URL.RawQuery); ok {
			s := open.(stream)
			go f.serve(s.life, m, func(message string) { s.out <- message })
			w.WriteHeader(http.StatusAccepted)
			return
		} else if r.Method != http.MethodGet {
			http.Error(w, "<html>Cannot POST</html>", http.StatusNotFound)
			return
		}
		id, s := f.renew(1), stream{r.Context(), make(chan string, 100)}
		streams.Store(id, s)
		emit(w, "event: endpoint\ndata: messages?"+id+"\n\n")
		for {
			select {
			case message := <-s.out:
				emit(w, "data: "+message+"\n\n")
			case <-r.Context().Done():
				return
			}
		}
	}
}

// A trial is a Hub with the warnings that it gave.
type trial struct {
	*Hub
	t        *testing.T
	mu       sync.Mutex
	warnings []string
}

func try(t *testing.T, server Server) *trial {
	return tryAll(t, map[string]Server{"fake": server}, Options{})
}

func tryAll(t *testing.T, servers map[string]Server, options Options) *trial {
	h := &trial{t: t}
	options.Warn = func(warning string) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.warnings = append(h.warnings, warning)
	}
	h.Hub = Start(servers, options)
	t.Cleanup(h.Close)
	h.Settle(t.Context())
	return h
}

func (h *trial) warned() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Join(h.warnings, "\n")
}

// call returns the tool's result, or the error as text.
func (h *trial) call(remote, args string) string {
	return outcome(func() (string, error) {
		text, _, err := h.Call(h.t.Context(), Item{Server: "fake", Remote: remote}, json.RawMessage(args))
		return text, err
	}())
}

func outcome(text string, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	return text
}

func (h *trial) toolNames() string {
	var names []string
	for _, tool := range h.Tools() {
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %.500v\nwant %.500v", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from %.1000q", want, text)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
