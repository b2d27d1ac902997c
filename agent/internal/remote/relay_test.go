package remote

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"crucible/llm"
)

const key = "sk-0123456789abcdef"

// linked returns a function that sends a raw request through both ends of a link, to an endpoint that describes what it got.
func linked(t *testing.T) func(request string) string {
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Set-Cookie", "session=private")
		w.Header().Set("X-Echo", r.Header.Get("Authorization"))
		fmt.Fprintf(w, "reached %s %s with %s%s, %d bytes.", r.Method, r.RequestURI, r.Header.Get("Authorization"), r.Header.Get("X-Other"), len(body))
	}))
	t.Cleanup(endpoint.Close)
	client, err := llm.New(llm.Config{BaseURL: endpoint.URL + "/llm/v1", APIKey: key})
	if err != nil {
		t.Fatal(err)
	}
	r := &relay{greeting: greeting{Token: "TOKEN"}, client: client}
	here, there := net.Pipe()
	t.Cleanup(func() { here.Close() })
	server, ids := newChannels(there), uint32(0)
	go newChannels(here).receive(here, r.serve)
	go server.receive(there, nil)
	var mu sync.Mutex
	return func(request string) string {
		near, far := net.Pipe()
		mu.Lock()
		ids++
		server.add(ids, far)
		mu.Unlock()
		go io.WriteString(near, request)
		reply, _ := io.ReadAll(near)
		return string(reply)
	}
}

func request(line, token, body string) string {
	return fmt.Sprintf("%s HTTP/1.1\r\nAuthorization: %s\r\nX-Other: theirs\r\nContent-Length: %d\r\n\r\n%s", line, token, len(body), body)
}

func TestOnlyModelRoutesPass(t *testing.T) {
	send := linked(t)
	for line, want := range map[string]string{
		"POST /llm/v1/chat/completions": "POST /llm/v1/chat/completions", "POST /llm/v1/responses": "POST /llm/v1/responses",
		"GET /llm/v1/models": "GET /llm/v1/models", "GET /llm/model/info": "GET /llm/model/info", "POST /llm/api/show": "POST /llm/api/show",
		"GET /llm/v1/models?key=1": "GET /llm/v1/models", "GET http://other.invalid/llm/v1/models": "GET /llm/v1/models",

		"POST /llm/key/generate": "", "GET /llm/key/info": "", "POST /llm/model/new": "", "POST /llm/api/pull": "", "GET /v1/models": "",
		"DELETE /llm/v1/models": "", "POST /llm/v1/models": "", "GET /llm/v1/responses": "", "GET /llm/v1/responses/r1": "",
		"GET /llm/v1/models/../../key/info": "", "GET /llm/key/info%3F/llm/v1/models": "", "GET /llm/v1/models%0A": "", "CONNECT other.invalid:443": "",
	} {
		got := send(request(line, "TOKEN", "{}"))
		if want == "" && !strings.Contains(got, "only the model routes") || want != "" && !strings.Contains(got, "reached "+want+" with Bearer [key], ") ||
			strings.Contains(got, key) || strings.Contains(got, "private") {
			t.Errorf("%s gave %q", line, got)
		}
	}
}

func TestOnlyTheFirstGreetingNeedsNoToken(t *testing.T) {
	send := linked(t)
	for _, step := range [][3]string{
		{"GET /llm/v1/models", "", " 403"}, {"GET " + greetingPath, "", "TOKEN"}, {"GET " + greetingPath, "", " 403"},
		{"GET /llm/v1/models", "TOKEM", " 403"}, {"GET " + greetingPath, "TOKEN", "TOKEN"},
	} {
		if got := send(request(step[0], step[1], "")); !strings.Contains(got, step[2]) {
			t.Errorf("%q gave %q", step, got)
		}
	}
}

func TestManyRequestsAtOnceAndTooLargeOnes(t *testing.T) {
	send := linked(t)
	var all sync.WaitGroup
	for i := range 3 * maxChannels {
		all.Go(func() {
			if got := send(request("POST /llm/v1/responses", "TOKEN", strings.Repeat("x", i*2000))); !strings.Contains(got, fmt.Sprintf(" %d bytes.", i*2000)) {
				t.Errorf("request %d gave %q", i, got)
			}
		})
	}
	all.Wait()
	if got := send(request("POST /llm/v1/responses", "TOKEN", strings.Repeat("x", maxBody+maxHead))); !strings.Contains(got, "at most 64 MB") {
		t.Errorf("a large body gave %q", got)
	}
	if got := send(request("GET /llm/v1/models?"+strings.Repeat("x", maxHead), "TOKEN", "")); got != "" {
		t.Errorf("a large head gave %q", got)
	}
}

// relayed returns a body as the server reads it.
func relayed(t *testing.T, status int, body io.Reader, secret string) (string, error) {
	var wire bytes.Buffer
	reply(&wire, &http.Response{StatusCode: status, Body: io.NopCloser(body)}, []string{secret})
	response, err := http.ReadResponse(bufio.NewReader(&wire), nil)
	if err != nil {
		t.Fatal(err)
	}
	got, err := io.ReadAll(response.Body)
	return string(got), err
}

func FuzzMaskingDoesNotDependOnTheReads(f *testing.F) {
	f.Add("s sk-" + key + key + "\n" + key[:9])
	f.Add("")
	f.Fuzz(func(t *testing.T, body string) {
		if got, err := relayed(t, 200, iotest.OneByteReader(strings.NewReader(body)), key); got != strings.ReplaceAll(body, key, "[key]") || err != nil {
			t.Errorf("%q became %q, %v", body, got, err)
		}
	})
}

func TestStandInsAndCutReplies(t *testing.T) {
	for status, want := range map[int]string{200: "run ollama", 401: "run [key]"} {
		if got, _ := relayed(t, status, strings.NewReader("run ollama"), "ollama"); got != want {
			t.Errorf("status %d gave %q", status, got)
		}
	}
	cut := io.MultiReader(strings.NewReader("it is "+key[:15]), iotest.ErrReader(io.ErrUnexpectedEOF))
	if got, err := relayed(t, 200, cut, key); got != "it is " || err == nil {
		t.Errorf("a cut reply gave %q, %v", got, err)
	}
}

func FuzzFrames(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x01\x00\x02hi\x00\x00\x00\x01\x00\x00\x00\x00\x00\x07\x00\x00\x00\x00\x00\x02\xff\xffcut"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		newChannels(io.Discard).receive(bytes.NewReader(stream), func(conn net.Conn) { conn.Close() })
	})
}
