package llm

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestRetried(t *testing.T) {
	half := deltas(`"content":"Hel"`)
	for name, failure := range map[string]http.HandlerFunc{
		"429":               answers(429, "slow down"),
		"503 with a page":   answers(503, "<html>Bad gateway</html>"),
		"a past date":       answers(429, "", "Retry-After", "Mon, 02 Jan 2006 15:04:05 GMT"),
		"a dropped socket":  func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"no body":           streams(""),
		"an empty reply":    streams(finish("stop") + done),
		"reasoning alone":   streams(deltas(`"reasoning":"hm"`) + finish("stop") + done),
		"a cut stream":      streams(half),
		"cut inside a call": streams(half + calls(`"id":"a",`+fn("x", "{}")) + `data: {"choi`),
		"a garbled event":   streams(half + "data: {\"choi\n\n" + finish("stop") + done),
		"an error chunk":    streams(half + calls(`"id":"a",`+fn("x", "{}")) + `data: {"error":{"message":"no","code":502}}` + "\n\n" + done),
		"vLLM's error":      streams(half + `data: {"object":"error","message":"no"}` + "\n\n" + done),
		"an error event":    streams(half + "event: error\ndata: overloaded\n\n" + done),
		"finished by error": streams(half + finish("error") + done),
	} {
		t.Run(name, func(t *testing.T) {
			e := serve(t, failure, failure, failure, says("Hello"))
			if reply := e.mustChat(t, ask()); outline(reply) != "Hello" || e.shown != "Hello" || len(e.notices) != 3 {
				t.Fatalf("got %s, shown %q, notices %q", outline(reply), e.shown, e.notices)
			}
			check(t, e.notices[2], "retry 3 of 3")
		})
	}
}

func TestNotRetried(t *testing.T) {
	for name, c := range map[string]struct {
		reply  http.HandlerFunc
		kind   ErrorKind
		phrase string
	}{
		"an echoed key":     {answers(401, `{"error":"bad key `+testKey+`\n\u001b[2J"}`), Auth, "bad key [key]"},
		"an expired key":    {answers(400, `{"error":{"message":"x","type":"expired_key"}}`), Auth, "refused the API key"},
		"Gemini's list":     {answers(400, `[{"error":{"code":400,"message":"API key not valid."}}]`), Auth, "API key not valid"},
		"a barred model":    {answers(401, `{"error":{"message":"x","type":"key_model_access_denied"}}`), Provider, "may not use the model"},
		"a key's budget":    {answers(429, `{"error":{"message":"x","type":"budget_exceeded"}}`), Budget, "budget"},
		"a model's budget":  {answers(429, `{"error":{"message":"No deployments available - crossed budget"}}`), Budget, "crossed budget"},
		"OpenAI's quota":    {answers(429, `{"error":{"message":"x","code":"insufficient_quota"}}`), Budget, "budget"},
		"a long wait":       {answers(429, "", "Retry-After", "61"), Provider, "wait of 61 s"},
		"a long cooldown":   {answers(429, `{"message":"Try again in 300 seconds."}`), Provider, "wait of 300 s"},
		"a wait in minutes": {answers(429, `{"message":"Please try again in 1m30.2s."}`), Provider, "wait of 90 s"},
		"a nested cause":    {answers(400, `{"error":{"message":"Provider returned error","code":400,"metadata":{"raw":"prompt is too long"}}}`), Overflow, "prompt is too long"},
		"Gemini's overflow": {refuses("The input token count (9) exceeds the maximum number of tokens allowed (8)."), Overflow, "context window"},
		"overflow in a 200": {streams(`data: {"error":{"message":"x","code":"context_length_exceeded"}}` + "\n\n"), Overflow, "context window"},
		"a gateway's limit": {answers(413, "<html>"), Overflow, "413"},
		"Ollama's 404":      {answers(404, `{"error":{"message":"model \"m\" not found, try pulling it first"}}`), Provider, "no such model"},
		"an upstream's 404": {answers(404, `{"error":{"message":"litellm.NotFoundError: gone. Received Model Group=m"}}`), Provider, "no such model"},
		"a retired model":   {answers(410, "m has been shut down"), Provider, "no such model"},
		"an unlisted model": {answers(422, "model must be one of: a, b"), Provider, "no such model"},
		"a model not taken": {refuses("The requested model is not supported."), Provider, "no such model"},
		"a traceback":       {refuses(strings.Repeat("é\n", 5000)), Provider, "…"},
		"a sign-in page":    {answers(200, "\n<!DOCTYPE html><title>Sign in</title>"), Provider, "sign-in page"},
		"other JSON":        {answers(200, `{"status":"ok"}`), Provider, "check baseUrl"},
		"plain text":        {answers(200, "Ollama is running"), Provider, "Ollama is running"},
		"a content filter":  {streams(finish("content_filter") + done), Provider, "content filter"},
	} {
		t.Run(name, func(t *testing.T) {
			e := serve(t, c.reply)
			_, err := e.chat(t, ask())
			wantError(t, err, c.kind, c.phrase)
			if len(e.sent()) != 1 || len(err.Error()) > 700 {
				t.Errorf("%d requests, and a message of %d bytes", len(e.sent()), len(err.Error()))
			}
		})
	}
}

func TestRetryThatSaysSomethingElse(t *testing.T) {
	usage := `data: {"usage":{"prompt_tokens":5}}` + "\n\n"
	e := serve(t, streams(deltas(`"content":"I will réad a"`)+usage), says("I will rèad b"))
	reply := e.mustChat(t, ask())
	if e.shown != "I will réad a\n\nrèad b" || outline(reply) != "I will rèad b" || reply.Wasted.Input != 5 {
		t.Errorf("shown %q, reply %+v", e.shown, reply)
	}
}

func TestCancel(t *testing.T) {
	for name, c := range map[string]struct {
		reply http.HandlerFunc
		want  string
	}{
		"in the stream":   {hangsAfter(deltas(`"content":"<think>hm</think>Hel"`)), "Hel"},
		"in a long pause": {answers(429, "", "Retry-After", "60"), "retry 1 of 3 in 60.0 s"},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		request, notice := ask(), ""
		request.OnText = func(string) { cancel() }
		request.OnNotice = func(s string) { notice = s; cancel() }
		reply, err := serve(t, c.reply).Chat(ctx, request)
		if !errors.Is(err, context.Canceled) || reply.Message.Content != c.want && !strings.HasSuffix(notice, c.want) {
			t.Errorf("%s: got %+v, %q, %v", name, reply, notice, err)
		}
		cancel()
	}
}

func TestWatchdog(t *testing.T) {
	t.Parallel()
	const limit = 200 * time.Millisecond
	pings := func(duration time.Duration) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			for end := time.Now().Add(duration); time.Now().Before(end) && r.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
				io.WriteString(w, ": ping\n\n"+deltas(""))
				w.(http.Flusher).Flush()
			}
			says("Hi")(w, r)
		}
	}
	for name, c := range map[string]struct {
		reply    http.HandlerFunc
		limit    time.Duration
		succeeds bool
	}{
		"no headers":            {hangsAfter(""), limit, false},
		"a gap":                 {hangsAfter(deltas(`"content":"Hi"`)), limit, false},
		"pings for ever":        {pings(time.Hour), limit / 2, false},
		"pings, then a reply":   {pings(6 * limit), 5 * limit, true},
		"left open at a finish": {hangsAfter(deltas(`"content":"Hi"`) + finish("stop")), 5 * limit, true},
		"left open at DONE":     {hangsAfter(deltas(`"content":"Hi"`) + done), time.Hour, true},
	} {
		e := serve(t, c.reply)
		e.config.IdleTimeout = c.limit
		var reply Reply
		var err error
		ended := make(chan struct{})
		go func() { reply, err = e.chat(t, ask()); close(ended) }() // all at once, however few the cores
		defer t.Run(name, func(t *testing.T) {
			if <-ended; !c.succeeds {
				wantError(t, err, Idle, "idleTimeoutSec")
			} else if err != nil || outline(reply) != "Hi" {
				t.Errorf("got %s, %v", outline(reply), err)
			}
			if len(e.notices) > 0 {
				t.Errorf("retried: %q", e.notices)
			}
		})
	}
}
