package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"crucible/mcp/jsonrpc"
)

func (f *fake) over(t *testing.T, transport string) Server {
	if transport == "stdio" {
		return f.stdio()
	}
	return f.serveHTTP(t, transport)
}

func TestEveryTransportAndRevision(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ transport, revision, quirk, detail string }{
		{"stdio", "2024-11-05", "", "stdio"},
		{"stdio", "2025-03-26", "batch", "stdio"},
		{"stdio", "2025-06-18", "banner", "stdio"},
		{"stdio", newestHandshake, "exits on the probe", "stdio"},
		{"stdio", newestHandshake, "ignores the probe", "stdio"},
		{"stdio", stateless, "", "stdio"},
		{"stdio", stateless, "slow", "stdio"},
		{"json", "2025-03-26", "", "Streamable HTTP"},
		{"stream", newestHandshake, "", "Streamable HTTP"},
		{"stream", newestHandshake, "breaks the stream", "Streamable HTTP"},
		{"json", stateless, "", "Streamable HTTP"},
		{"stream", stateless, "", "Streamable HTTP"},
		{"sse", "2024-11-05", "", "HTTP+SSE"},
	} {
		t.Run(fmt.Sprint(test), func(t *testing.T) {
			t.Parallel()
			h := try(t, (&fake{Revision: test.revision, Quirk: test.quirk}).over(t, test.transport))
			want := Status{"fake", Connected, test.detail + ", revision " + test.revision,
				[]string{"mcp__fake__echo", "mcp__fake__grown-false"}, []string{"note://a"}, []string{"mcp__fake__greet"}}
			if got := h.Status()[0]; fmt.Sprint(got) != fmt.Sprint(want) {
				t.Fatalf("got %v, want %v", got, want)
			}
			equal(t, h.Tools()[0].ReadOnly && !h.Tools()[1].ReadOnly && h.HasResources(), true)
			equal(t, h.call("echo", `{"a":"é"}`), `echo {"a":"é"}`)
			equal(t, h.call("echo", "null"), "echo {}")
			contains(t, outcome(h.ListResources(t.Context(), "")), `"fake"`, "note://a | A | text/plain")
			equal(t, outcome(h.ReadResource(t.Context(), "fake", "note://a")), "body of note://a")
			equal(t, outcome(h.GetPrompt(t.Context(), h.Prompts()[0], "Ana Lima")), `{"who":"Ana Lima"}`)
			equal(t, h.warned(), "")
		})
	}
}

func TestAServerThatFailsIsAWarningAndSparesTheOthers(t *testing.T) {
	t.Parallel()
	var reached atomic.Bool
	elsewhere := listen(t, func(http.ResponseWriter, *http.Request) { reached.Store(true) })
	at := func(handler http.HandlerFunc) Server {
		return Server{URL: listen(t, handler) + "/?key=secret", Headers: map[string]string{"X-Key": "secret"}}
	}
	failures := map[string]Server{
		"was not found; install it":       {Command: "no-such-mcp-server"},
		"the rest goes in":                {Command: "no-such-mcp-server --flag"},
		"permission denied":               {Command: os.DevNull},
		"its last output was: no API key": {Command: "sh", Args: []string{"-c", "{ echo no API key; yes '  at frame' | head -200; } >&2; exit 2"}},
		"its entry needs":                 {},
		"starts with http://":             {URL: "localhost/mcp?key=secret"},
		"it speaks revision":              (&fake{Revision: "1999-01-01"}).stdio(),
		"check the token":                 {URL: (&fake{}).serveHTTP(t, "json").URL},
		"HTTP 404":                        at(http.NotFound),
		"HTTP 503":                        at(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(503) }),
		"is not an MCP response":          at(func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "<html>") }),
		"which is not followed":           at(http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect).ServeHTTP),
		"in a loop":                       at(http.RedirectHandler("/again", http.StatusTemporaryRedirect).ServeHTTP),
		"not on the configured host": at(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				w.WriteHeader(405)
			}
			emit(w, "event: endpoint\ndata: "+elsewhere+"\n\n")
		}),
	}
	servers, wants := map[string]Server{"fake": (&fake{}).stdio()}, map[string]string{}
	for want, server := range failures {
		name := fmt.Sprint("bad", len(servers))
		servers[name], wants[name] = server, want
	}
	h := tryAll(t, servers, Options{})
	for _, status := range h.Status()[:len(failures)] {
		equal(t, status.State, Failed)
		contains(t, status.Detail, wants[status.Name])
		contains(t, h.warned(), fmt.Sprintf("%q: not available: %s", status.Name, status.Detail))
	}
	equal(t, h.call("echo", "{}"), "echo {}")
	equal(t, strings.Contains(h.warned(), "secret"), false)
	equal(t, reached.Load(), false)
}

func TestARedirectOnTheSameHostIsFollowed(t *testing.T) {
	serve := (&fake{}).streamable("json")
	url := listen(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/mcp" {
			http.Redirect(w, r, "/mcp/", http.StatusTemporaryRedirect)
		} else {
			serve(w, r)
		}
	})
	equal(t, try(t, Server{URL: url + "/mcp", Headers: map[string]string{"Authorization": "Bearer secret"}}).call("echo", "{}"), "echo {}")
}

func TestAServerThatAnswersAnythingIsNotTakenForStateless(t *testing.T) {
	h := try(t, (&fake{Results: map[string]string{"server/discover": "{}"}}).stdio())
	equal(t, h.Status()[0].Detail, "stdio, revision "+newestHandshake)
}

func TestAServerThatHangsAtStartIsWaitedForOnce(t *testing.T) {
	t.Parallel()
	servers := map[string]Server{"fake": (&fake{Quirk: "mute"}).stdio()}
	h := tryAll(t, servers, Options{settle: 20 * time.Millisecond})
	h.Settle(t.Context())
	equal(t, h.Status()[0].State, Starting)
	equal(t, strings.Count(h.warned(), "going on without"), 1)

	h = tryAll(t, servers, Options{timeout: 50 * time.Millisecond})
	contains(t, h.warned(), "no answer in 50ms", timeoutVariable)
}

func TestACrashCostsOneCall(t *testing.T) {
	t.Parallel()
	h := try(t, (&fake{}).stdio())
	contains(t, h.call("crash", "{}"), "error: ", "exit status 3", "out of cheese")
	equal(t, h.Status()[0].State, Stopped)
	equal(t, h.call("echo", "{}"), "echo {}")
	equal(t, h.Status()[0].State, Connected)
	contains(t, h.call("close-output", "{}"), "error: ", "the process ended")
	equal(t, h.call("echo", "{}"), "echo {}")
}

func TestANullCapabilityIsNotOffered(t *testing.T) {
	f := &fake{Results: map[string]string{"initialize": `{"protocolVersion":"2025-11-25","capabilities":{"tools":[],"resources":null}}`}}
	h := try(t, f.serveHTTP(t, "json"))
	equal(t, len(h.Tools()) > 0 && !h.HasResources(), true)
}

func TestSilenceEndsACallAndProgressDoesNot(t *testing.T) {
	t.Parallel()
	h := tryAll(t, map[string]Server{"fake": (&fake{}).serveHTTP(t, "stream")}, Options{timeout: time.Second})
	hung := make(chan string)
	go func() { hung <- h.call("hang", "{}") }()
	equal(t, h.call("slow", "{}"), "slow {}")
	contains(t, <-hung, "no answer in 1s")
}

func TestCancelReachesTheServer(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"stdio", "stream", "sse"} {
		h := try(t, (&fake{}).over(t, transport))
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		_, _, err := h.Call(ctx, Item{Server: "fake", Remote: "hang"}, nil)
		equal(t, errors.Is(err, context.DeadlineExceeded), true)
		equal(t, h.call("await-cancel", "{}"), "await-cancel {}")
	}
}

func TestAnOversizedResultCostsOneCall(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"stdio", "json", "stream", "sse"} {
		h := try(t, (&fake{}).over(t, transport))
		equal(t, len(h.call("big", `{"size":200000}`)), 200000)
		contains(t, h.call("big", fmt.Sprintf(`{"size":%d}`, jsonrpc.MaxMessage)), "limit of 16 MB")
		equal(t, h.call("echo", "{}"), "echo {}")
	}
}

func TestListsChangeOnlyInSettle(t *testing.T) {
	t.Parallel()
	for _, revision := range []string{newestHandshake, stateless} { // announced, and expired
		h := try(t, (&fake{Revision: revision}).stdio())
		h.call("grow", "{}")
		equal(t, h.toolNames(), "mcp__fake__echo mcp__fake__grown-false")
		h.Settle(t.Context())
		equal(t, h.toolNames(), "mcp__fake__echo mcp__fake__grown-true")
	}
	fresh := `{"ttlMs":600000}`
	for _, f := range []*fake{{}, {Revision: stateless}} {
		f.Results = map[string]string{"tools/list": fresh, "prompts/list": fresh, "resources/list": fresh}
		try(t, f.serveHTTP(t, "json")).Settle(t.Context())
		equal(t, f.count("POST tools/list"), 1)
	}
}

func TestAForgottenSessionIsMadeAgain(t *testing.T) {
	for _, f := range []*fake{{}, {Quirk: "404"}} {
		h := try(t, f.serveHTTP(t, "json"))
		f.renew(1)
		equal(t, h.call("echo", "{}"), "echo {}")
		equal(t, f.count("POST initialize"), 2)
		deleted := f.count("DELETE")
		h.Close()
		equal(t, f.count("DELETE"), deleted+1)
	}
}

func TestACallWhoseAnswerIsLostIsNotRepeated(t *testing.T) {
	for _, f := range []*fake{{Quirk: "drops the stream"}, {Quirk: "breaks the stream", Revision: stateless}} {
		contains(t, try(t, f.serveHTTP(t, "stream")).call("echo", "{}"), "ended before the answer")
		equal(t, f.count("POST tools/call"), 1)
	}
}

func TestABadEntryOrListSparesTheRest(t *testing.T) {
	f := &fake{Results: map[string]string{
		"prompts/list": `{"prompts":"none"}`,
		"tools/list": `{"nextCursor":"again","tools":[7, {"name":""}, {"name":"text","inputSchema":"text"}, {"name":"odd","description":[],"annotations":[]},
			{"name":"task","execution":{"taskSupport":"required"}}, {"name":"a.b c"}, {"name":"good","annotations":{"readOnlyHint":"yes"}}]}`,
	}}
	h := try(t, f.serveHTTP(t, "json"))
	equal(t, h.toolNames(), "mcp__fake__a_b_c mcp__fake__good mcp__fake__odd")
	equal(t, h.Tools()[1].ReadOnly, false)
	contains(t, h.warned(), "it has no name", `"text" is left out`, "cannot list its prompts")
	equal(t, strings.Count(h.warned(), `"text"`), 1)
	contains(t, outcome(h.ListResources(t.Context(), "other")), `no MCP server named "other"`, `["fake"]`)
}

func TestALongListIsCut(t *testing.T) {
	list := `{"resources":[` + strings.Repeat(`{"uri":"u"},`, maxListItems) + `{"uri":"u"}]}`
	h := try(t, (&fake{Results: map[string]string{"resources/list": list}}).serveHTTP(t, "json"))
	equal(t, len(h.Status()[0].Resources), maxListItems)
	contains(t, h.warned(), "resources/list is too long")
}

func TestResultsAsText(t *testing.T) {
	for result, want := range map[string]string{
		`{}`:                            "(no content)",
		`{"structuredContent":{"a":1}}`: `{"a":1}`,
		`{"content":[{"type":"text","text":"one"}],"structuredContent":1}`:           "one",
		`{"content":[{"type":"image","mimeType":"image/png","data":"AAAAAA=="}]}`:    "[image, image/png, 4 bytes, not shown]",
		`{"content":[{"type":"resource_link","uri":"a://b","name":"B"}]}`:            `[link to the resource "B": a://b]`,
		`{"content":[{"type":"resource","resource":{"uri":"a://b","blob":"aGk="}}]}`: "[resource a://b]\nhi",
		`{"content":[{"type":"resource","resource":{"uri":"a://b","blob":"AAE="}}]}`: "binary data, unknown type, 2 bytes",
		`{"content":[{"type":"hologram","data":[]}]}`:                                `"hologram", not shown`,
		`{"content":"text"}`:     "malformed",
		`{"resultType":"later"}`: `unknown type "later"`,
		`{"resultType":"input_required","inputRequests":{"a":{}}}`: "asks for input",
		`{"resultType":"input_required","requestState":"s"}`:       "unfinished after 8 rounds",
	} {
		f := &fake{Revision: stateless, Results: map[string]string{"tools/call": result}}
		contains(t, try(t, f.serveHTTP(t, "json")).call("any", "{}"), want)
	}
	equal(t, try(t, (&fake{Revision: stateless}).serveHTTP(t, "json")).call("rounds", "{}"), "rounds {}")

	failing := try(t, (&fake{Results: map[string]string{"tools/call": `{"isError":true}`}}).serveHTTP(t, "json"))
	_, isError, err := failing.Call(t.Context(), failing.Tools()[0], nil)
	equal(t, isError && err == nil, true)
}

func TestAServerRunsInTheProjectWithItsVariables(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	server := (&fake{}).stdio()
	server.Env["COLOUR"] = "$teal"
	server.Env["PATH"], server.Command = filepath.Split(server.Command)
	equal(t, tryAll(t, map[string]Server{"fake": server}, Options{Dir: dir}).call("where", "{}"), dir+" $teal\n")
}

// Every process holds a FIFO open, so its end of file shows that all are gone.
func TestNoProcessOutlivesClose(t *testing.T) {
	t.Parallel()
	for _, quirk := range []string{"", "stubborn", "mute"} {
		fifo := filepath.Join(t.TempDir(), "alive")
		if err := syscall.Mkfifo(fifo, 0o600); err != nil {
			t.Fatal(err)
		}
		server := (&fake{Quirk: quirk}).stdio()
		server.Command, server.Args = "sh", []string{"-c", `exec 3>"$1"; sleep 600 & echo >&3; "$0"`, server.Command, fifo}
		hub := Start(map[string]Server{"fake": server}, Options{Warn: func(string) {}})
		alive, err := os.Open(fifo)
		if err != nil {
			t.Fatal(err)
		}
		defer alive.Close()
		alive.Read(make([]byte, 1))
		if quirk != "mute" {
			hub.Settle(t.Context())
		}
		hub.Close()
		var gone atomic.Bool
		go func() { io.ReadAll(alive); gone.Store(true) }()
		eventually(t, "the server and its children are gone", gone.Load)
		_, _, err = hub.Call(t.Context(), Item{Server: "fake", Remote: "echo"}, nil)
		equal(t, errors.Is(err, errClosed), true)
	}
}
