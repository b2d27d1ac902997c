package llm

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestBusyServersGetMoreRetries(t *testing.T) {
	for name, busy := range map[string]http.HandlerFunc{
		"429":        answers(429, "slow down", "Retry-After", "0"),
		"529":        answers(529, ""),
		"loading":    answers(503, `{"error":{"message":"Loading model"}}`),
		"overloaded": streams(`data: {"error":{"type":"overloaded_error","message":"Overloaded"}}` + "\n\n"),
	} {
		e := serve(t, append(slices.Repeat([]http.HandlerFunc{busy}, 5), says("Hi"))...)
		e.config.RetryFor = time.Hour
		if e.mustChat(t, ask()); len(e.notices) != 5 {
			t.Errorf("%s: notices %q", name, e.notices)
		}
	}
	e := serve(t, answers(500, "broken"))
	e.config.RetryFor = time.Hour
	_, err := e.chat(t, ask())
	wantError(t, err, Provider, "gave up after 3 retries")
}

func TestPatienceLastsItsTime(t *testing.T) {
	for name, c := range map[string]struct {
		busy         Error
		took         time.Duration
		fewest, most int
	}{
		"no word on the wait": {Error{}, 2 * time.Minute, 10, 12},
		"asks for none":       {Error{waitSaid: true}, 2 * time.Minute, 13, 15},
		"asks for too long":   {Error{wait: time.Hour, waitSaid: true}, 0, 0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			waits, start := 0, time.Now()
			client := &Client{backoff: 500 * time.Millisecond, config: Config{RetryFor: 2 * time.Minute}}
			x := &exchange{client: client, Request: Request{OnNotice: func(string) { waits++ }}}
			c.busy.Temporary, c.busy.busy = true, true
			for x.backOff(t.Context(), &c.busy) == nil {
			}
			if check(t, c.busy.Error(), "retrySec"); time.Since(start) != c.took || waits < c.fewest || waits > c.most {
				t.Errorf("%s: %d waits in %v", name, waits, time.Since(start))
			}
		})
	}
}

func TestDefaultSilences(t *testing.T) {
	for want, c := range map[time.Duration]struct {
		idle    time.Duration
		started bool
	}{10 * time.Minute: {0, false}, 5 * time.Minute: {0, true}, 2 * time.Minute: {2 * time.Minute, false}} {
		client := newClient(t, Config{BaseURL: "http://localhost", IdleTimeout: c.idle})
		synctest.Test(t, func(t *testing.T) {
			start, dog := time.Now(), client.watch(t.Context(), firstTokenWait)
			if c.started {
				dog.outputs.Store(true)
			}
			if <-dog.ctx.Done(); time.Since(start).Truncate(time.Minute) != want {
				t.Errorf("gave up after %v, want %v", time.Since(start), want)
			}
		})
	}
}

// The proxy variables are read once in a process, so the test runs in a new one.
func TestDeadProxyIsNamed(t *testing.T) {
	if os.Getenv("HTTPS_PROXY") == "" || os.Getenv("IN_PROXY_TEST") == "" {
		dead := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		for _, proxy := range []string{"http://user:secret@127.0.0.1:0", dead.url} {
			child := exec.Command(os.Args[0], "-test.run=^TestDeadProxyIsNamed$")
			child.Env = []string{"IN_PROXY_TEST=1", "HTTPS_PROXY=" + proxy}
			if output, err := child.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, output)
			}
		}
		return
	}
	_, err := newClient(t, Config{BaseURL: "https://llm.example"}).Chat(t.Context(), ask())
	check(t, fmt.Sprint(err), "proxy 127.0.0.1:", "HTTPS_PROXY", "!baseUrl", "!secret")
}
