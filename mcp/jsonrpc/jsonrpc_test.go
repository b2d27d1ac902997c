package jsonrpc

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestParse(t *testing.T) {
	for _, test := range []struct {
		line, id string
		code     int
		request  bool
	}{
		{line: `{"jsonrpc":"2.0","id":0,"method":"m"}`, id: "0", request: true},
		{line: `{"jsonrpc":"2.0","id":"a-1","method":"m","unknown":1}`, id: `"a-1"`, request: true},
		{line: `{"jsonrpc":"2.0","method":"m"}`},
		{line: `{"jsonrpc":"2.0","id":1,"result":null}`, id: "1"},
		{line: `{"id":null,"error":{"code":1,"message":"m"}}`, id: "null"},
		{line: `{"id":4,"error":"only text"}`, id: "4"},
		{line: `{"jsonrpc":`, code: ParseError},
		{line: `Listening on stdio`, code: ParseError},
		{line: `7`, code: InvalidRequest},
		{line: `null`, code: InvalidRequest},
		{line: `[]`, code: InvalidRequest},
		{line: `{"level":"info","id":1}`, id: "1", code: InvalidRequest},
		{line: `{"jsonrpc":"1.0","id":2,"method":"m"}`, id: "2", code: InvalidRequest},
		{line: `{"jsonrpc":"2.0","method":5,"id":3}`, id: "3", code: InvalidRequest},
		{line: `{"jsonrpc":"2.0","id":{},"method":"m"}`, code: InvalidRequest},
	} {
		m, err := Parse([]byte(test.line))
		code := 0
		if err != nil {
			code = err.Code
		}
		if code != test.code || string(m.ID) != test.id || m.IsRequest() != test.request {
			t.Errorf("%s: code %d, id %s, request %v", test.line, code, m.ID, m.IsRequest())
		}
	}
	if batch := ParseAll([]byte(` [{"id":1,"result":{}},5,{"id":2,"result":{}}]`)); len(batch) != 2 {
		t.Errorf("a batch gave %v", batch)
	}
}

// FuzzReader compares the reader, with a small buffer and limit, against a plain split.
func FuzzReader(f *testing.F) {
	const limit, tooLarge = 60, "\ntoo large"
	long := strings.Repeat("x", 200)
	for _, seed := range []string{"", "a\r\n\n  \nb", long + "\n{}\n", long, "\x00\xff\n", `{"jsonrpc":"2.0","id":1,"method":"m"}`, `[{"id":[],"result":1}]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var want, got []string
		for line := range bytes.Lines(data) {
			if len(line) > limit {
				want = append(want, tooLarge)
			} else if line = bytes.TrimSpace(line); len(line) > 0 {
				want = append(want, string(line))
			}
		}
		reader := &Reader{in: bufio.NewReaderSize(bytes.NewReader(data), 16), limit: limit}
		for line, err := reader.Next(); err != io.EOF; line, err = reader.Next() {
			if err != nil {
				line = []byte(tooLarge)
			}
			got = append(got, string(line))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
		for _, m := range ParseAll(data) {
			var out bytes.Buffer
			if err := NewWriter(&out).Send(t.Context(), m); err != nil {
				t.Fatal(err)
			}
			if again, err := Parse(out.Bytes()); err != nil || again.Method != m.Method || bytes.Count(out.Bytes(), []byte("\n")) != 1 {
				t.Fatalf("%q was written as %q: %v", data, out.Bytes(), err)
			}
		}
	})
}

func TestResponsesFindTheirCallsInAnyOrder(t *testing.T) {
	const calls = 20
	sent := make(chan Message, calls)
	conn := &Conn{Send: func(_ context.Context, m Message) error { sent <- m; return nil }}
	var all sync.WaitGroup
	for i := range calls {
		all.Go(func() {
			if got, err := conn.Call(t.Context(), "echo", []int{i}); err != nil || string(got) != fmt.Sprint([]int{i}) {
				t.Errorf("call %d got %s, %v", i, got, err)
			}
		})
	}
	var requests []Message
	for range calls {
		requests = append(requests, <-sent)
	}
	for _, request := range slices.Backward(requests) {
		conn.Receive(Message{ID: []byte(`"` + string(request.ID) + `"`), Result: request.Params})
		conn.Receive(Message{ID: request.ID, Result: []byte("[-1]")}) // a repeat is dropped
	}
	all.Wait()
}

func TestCallEnds(t *testing.T) {
	lost := errors.New("lost")
	conn := &Conn{}
	conn.Send = func(context.Context, Message) error { conn.Fail(lost); return nil }
	if _, err := conn.Call(t.Context(), "m", nil); err != lost || conn.Err() != nil {
		t.Errorf("after Fail: %v, closed by %v", err, conn.Err())
	}

	ctx, cancel := context.WithCancelCause(t.Context())
	var abandoned Message
	conn.Abandoned = func(m Message) { abandoned = m }
	stuck, pipe := io.Pipe()
	defer stuck.Close()
	conn.Send = NewWriter(pipe).Send
	go func() { stuck.Read(make([]byte, 1)); cancel(lost) }()
	if _, err := conn.Call(ctx, "m", nil); err != lost || string(abandoned.ID) != "2" {
		t.Errorf("with a peer that stopped reading: %v, abandoned %s", err, abandoned.ID)
	}

	conn.Close(io.EOF)
	conn.Close(lost)
	if _, err := conn.Call(t.Context(), "m", nil); err != io.EOF {
		t.Errorf("after Close: %v", err)
	}
}

func TestNullIsNeverSentForParamsOrResult(t *testing.T) {
	var out strings.Builder
	conn := &Conn{Send: NewWriter(&out).Send}
	conn.Notify(t.Context(), "n", nil)
	conn.Reply(t.Context(), Message{ID: []byte("0")}, (*int)(nil), nil)
	conn.Reply(t.Context(), Message{}, "unused", errors.New("plain"))
	const want = `{"jsonrpc":"2.0","method":"n","params":{}}
{"jsonrpc":"2.0","id":0,"result":{}}
{"jsonrpc":"2.0","id":null,"error":{"code":-32603,"message":"plain"}}
`
	if out.String() != want {
		t.Errorf("got %s", out.String())
	}
}
