// Package llmtest is a scripted OpenAI-compatible endpoint on loopback, for tests,
// benchmarks and the demo. Like a provider, it refuses a history in which calls and
// results do not pair up.
package llmtest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// A Server answers chat requests from a script, which it may call concurrently.
type Server struct {
	URL string

	script  func(Request) Reply
	server  *httptest.Server
	closing chan struct{}
	calls   atomic.Int64 // numbers the tool calls

	mu        sync.Mutex
	requests  []Request
	forget    bool
	catalogue Catalogue
}

// A Catalogue is what the server says about its models.
type Catalogue struct {
	Models    []Model
	Forbidden bool // /model/info answers 403, so that prices show only in the cost header
	Status    int  // if set, /model/info answers with it
	Hang      bool // neither list ever answers

	Routes map[string]string // bodies by path, for a list in another form or a local server's own routes
}

// A Model is an entry of a Catalogue. A zero field is reported as unknown.
type Model struct {
	ID                                   string
	Input, Output, CacheRead, CacheWrite float64 // USD per token
	Window, MaxOutput                    int
	Mode, Provider                       string
}

// Start starts a server with an empty catalogue.
func Start(script func(Request) Reply) *Server {
	s := &Server{script: script, closing: make(chan struct{})}
	s.server = httptest.NewServer(http.HandlerFunc(s.serve))
	s.URL = s.server.URL
	return s
}

// Close ends any reply that hangs and stops the server. It may be called twice.
func (s *Server) Close() {
	s.mu.Lock()
	select {
	case <-s.closing:
	default:
		close(s.closing)
	}
	s.mu.Unlock()
	s.server.CloseClientConnections()
	s.server.Close()
}

// Requests returns the chat requests so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// KeepNoRequests stops the recording of requests, for long runs.
func (s *Server) KeepNoRequests() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forget = true
}

// SetCatalogue replaces the catalogue.
func (s *Server) SetCatalogue(c Catalogue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catalogue = c
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	catalogue := s.catalogue
	s.mu.Unlock()
	switch path := strings.TrimPrefix(r.URL.Path, "/v1"); {
	case catalogue.Routes[r.URL.Path] != "":
		io.WriteString(w, catalogue.Routes[r.URL.Path])
	case path == "/chat/completions" || path == "/responses":
		s.chat(w, r, catalogue)
	case path != "/models" && path != "/model/info":
		http.NotFound(w, r)
	case catalogue.Hang:
		s.wait(r, nil)
	case path == "/model/info" && catalogue.Forbidden:
		http.Error(w, `{"detail":"This key may not call this route."}`, http.StatusForbidden)
	case path == "/model/info" && catalogue.Status != 0:
		w.WriteHeader(catalogue.Status)
	default:
		w.Header().Set("Content-Type", "application/json")
		rows := make([]string, len(catalogue.Models))
		for i, m := range catalogue.Models {
			rows[i] = `{"id":` + marshal(m.ID) + `}`
			if path == "/model/info" {
				rows[i] = infoRow(m)
			}
		}
		fmt.Fprintf(w, `{"data":[%s]}`, strings.Join(rows, ","))
	}
}

func (s *Server) chat(w http.ResponseWriter, r *http.Request, catalogue Catalogue) {
	body, _ := io.ReadAll(r.Body)
	parse := ParseRequest
	if strings.HasSuffix(r.URL.Path, "/responses") {
		parse = parseResponses
	}
	request, err := parse(body)
	request.Header = r.Header
	s.mu.Lock()
	if !s.forget {
		s.requests = append(s.requests, request)
	}
	s.mu.Unlock()

	var reply Reply
	if err != nil {
		reply = Fail(http.StatusBadRequest, err.Error())
	} else {
		reply = s.complete(request, s.script(request))
	}
	for name, values := range reply.Header {
		w.Header()[http.CanonicalHeaderKey(name)] = values
	}
	switch {
	case reply.Status != 0:
		w.WriteHeader(reply.Status)
		io.WriteString(w, reply.Body)
	case request.Responses:
		s.streamResponses(w, r, reply)
	case request.Stream:
		s.stream(w, r, reply)
	default:
		s.pause(r, reply)
		for _, m := range catalogue.Models {
			if cost := m.Input*float64(reply.Usage.Input) + m.Output*float64(reply.Usage.Output); m.ID == request.Model && cost > 0 {
				w.Header().Set("X-Litellm-Response-Cost", fmt.Sprint(cost))
			}
		}
		writeWhole(w, reply)
	}
}

// pause carries out a reply's Wait, Hang and Drop.
func (s *Server) pause(r *http.Request, reply Reply) {
	if reply.Wait != nil || reply.Hang {
		s.wait(r, reply.Wait)
	}
	if reply.Drop {
		panic(http.ErrAbortHandler)
	}
}

// wait returns when release does, and abandons the reply if the client or the server goes first.
func (s *Server) wait(r *http.Request, release <-chan struct{}) {
	select {
	case <-release:
		return
	case <-r.Context().Done():
	case <-s.closing:
	}
	panic(http.ErrAbortHandler)
}
