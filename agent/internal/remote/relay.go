package remote

import (
	"bufio"
	"context"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"crucible/agent/internal/config"
	"crucible/agent/proc"
	"crucible/llm"
)

const (
	maxHead, maxBody = 16 << 10, 64 << 20 // of a request
	greetingPath     = "/crucible/greeting"
)

// A greeting is all that the laptop tells the server.
type greeting struct {
	Token    string   // the relay takes it in place of the key
	Args     [][]byte // since a JSON string cannot hold every argument
	Terminal bool
	config.Laptop
}

// An endpoint is reached with the key.
type endpoint interface {
	Forward(ctx context.Context, method, path string, body []byte) (*http.Response, *llm.Error)
	Secrets() []string
}

// A relay answers the server's requests on the laptop. It trusts nothing in them.
type relay struct {
	greeting
	client  endpoint
	greeted atomic.Bool
}

// serve answers one request.
func (r *relay) serve(conn net.Conn) {
	defer conn.Close()
	limited := &io.LimitedReader{R: conn, N: maxHead}
	request, err := http.ReadRequest(bufio.NewReader(limited))
	if err != nil {
		return
	}
	// The first greeting is for the agent that ssh has just started. If anything else takes it, that exits, which ends the link.
	first := request.URL.Path == greetingPath && r.greeted.CompareAndSwap(false, true)
	if !first && subtle.ConstantTimeCompare([]byte(request.Header.Get("Authorization")), []byte(r.Token)) == 0 {
		reply(conn, answer(http.StatusForbidden, "the relay is only for the crucible that it started"), nil)
		return
	}
	limited.N = maxBody
	body, err := io.ReadAll(request.Body)
	if err != nil {
		reply(conn, answer(http.StatusRequestEntityTooLarge, "the relay takes at most 64 MB"), nil)
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		io.Copy(io.Discard, conn) // until the server hangs up
		cancel()
	}()
	if request.URL.Path == greetingPath {
		encoded, _ := json.Marshal(r.greeting) // all of it is text, or has come from JSON
		reply(conn, answer(http.StatusOK, string(encoded)), r.client.Secrets())
	} else if response, failure := r.client.Forward(ctx, request.Method, request.URL.Path, body); failure != nil {
		reply(conn, answer(failure.Status, failure.Error()), nil)
	} else {
		reply(conn, response, r.client.Secrets())
	}
}

func answer(status int, body string) *http.Response {
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}
}

// reply sends a response with the secrets masked, wherever the reads may cut them.
// It goes in chunks, so that the server can tell if it breaks off.
func reply(conn io.Writer, response *http.Response, secrets []string) {
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK { // a model may well write a stand-in key, such as "ollama"
		secrets = slices.DeleteFunc(secrets, func(secret string) bool { return !proc.IsSecret(secret) })
	}
	var header strings.Builder
	response.Header.WriteSubset(&header, map[string]bool{"Set-Cookie": true, "Content-Length": true})
	fmt.Fprintf(conn, "HTTP/1.1 %d\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n%s\r\n", response.StatusCode, mask(header.String(), secrets))
	for held, buffer := "", make([]byte, 32<<10); ; {
		n, err := response.Body.Read(buffer)
		held = mask(held+string(buffer[:n]), secrets)
		sure := 0 // what follows may be the start of a secret
		for sure < len(held) && (err == io.EOF || !slices.ContainsFunc(secrets, func(s string) bool { return strings.HasPrefix(s, held[sure:]) })) {
			sure++
		}
		if sure > 0 {
			fmt.Fprintf(conn, "%x\r\n%s\r\n", sure, held[:sure])
		}
		if held = held[sure:]; err != nil {
			if err == io.EOF {
				fmt.Fprint(conn, "0\r\n\r\n")
			}
			return
		}
	}
}

func mask(text string, secrets []string) string {
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, "[key]")
	}
	return text
}
