package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"
)

// The servers that Client.Local recognises.
const ollama, llamaCpp, lmStudio = "Ollama", "llama.cpp", "LM Studio"

func statusRoutes() map[string]string {
	return map[string]string{ollama: "/api/ps", llamaCpp: "/props", lmStudio: "/api/v1/models"}
}

const (
	recogniseWait = 300 * time.Millisecond // for which a request is held up
	statusWait    = 10 * time.Second
	leastCut      = 1500 // the fewest tokens that a server leaves of a prompt: most of a 2,048-token window
)

// A Local is what a local server says about a model as it is running. It is zero for any other endpoint.
type Local struct {
	Server   string
	Window   int // 0 if unknown
	NoImages bool
}

// Cuts reports whether the server shortens a prompt that is too long, without an error.
func (l Local) Cuts() bool { return l.Server == ollama || l.Server == lmStudio }

// Advice names the setting that enlarges the window.
func (l Local) Advice() string {
	return map[string]string{
		ollama:   "start Ollama with a larger OLLAMA_CONTEXT_LENGTH, or raise num_ctx in the Modelfile",
		llamaCpp: "start llama-server with a larger --ctx-size (-c)",
		lmStudio: "load the model in LM Studio with a larger Context Length",
		"": "on a local server, raise OLLAMA_CONTEXT_LENGTH (Ollama), --ctx-size (llama.cpp), " +
			"--max-model-len (vLLM) or Context Length (LM Studio)",
	}[l.Server]
}

// A localStatus is the answer of a local server's own route.
type localStatus struct {
	Settings *struct {
		Window loose `json:"n_ctx"`
	} `json:"default_generation_settings"`
	Models []struct {
		Name, Key string
		Window    loose `json:"context_length"`
		Instances []struct {
			ID     string
			Config struct {
				Window loose `json:"context_length"`
			}
		} `json:"loaded_instances"`
	}
	Capabilities []string
}

func (s localStatus) window(model string) int {
	if s.Settings != nil {
		return s.Settings.Window.count()
	}
	for _, m := range s.Models {
		if strings.EqualFold(m.Name, model) || strings.EqualFold(m.Name, model+":latest") {
			return m.Window.count()
		}
		for _, instance := range m.Instances {
			if instance.ID == model || m.Key == model {
				return instance.Config.Window.count()
			}
		}
	}
	return 0
}

// KnownLocal returns the last answer of Local, and sends nothing.
func (c *Client) KnownLocal(model string) Local {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.locals[model]
}

func (c *Client) localServer() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.server
}

// Local asks a local server about a model. The first call for a model has Ollama load it, since only
// then is its window known. Any other endpoint is asked once, and holds up the caller only briefly.
func (c *Client) Local(ctx context.Context, model string) Local {
	<-c.Recognise()
	server, local := c.localServer(), c.KnownLocal(model)
	if server == "" {
		return local
	}
	if server == ollama && local.Server == "" {
		name, _ := json.Marshal(map[string]string{"model": model})
		c.askLocal(ctx, "/api/generate", name, cmp.Or(c.config.IdleTimeout, firstTokenWait))
		shown, _ := c.askLocal(ctx, "/api/show", name, statusWait)
		local.NoImages = shown.Capabilities != nil && !slices.Contains(shown.Capabilities, "vision")
	}
	status, _ := c.askLocal(ctx, statusRoutes()[server], nil, statusWait)
	local.Server, local.Window = server, cmp.Or(status.window(model), local.Window)
	if ctx.Err() == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.locals[model] = local
	}
	return local
}

// Recognise starts to find out whether the endpoint is a local server, unless that has been done.
// The channel is closed when it is known, or after 0.3 s.
func (c *Client) Recognise() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.recognised == nil {
		patience, done := context.WithTimeout(context.Background(), recogniseWait)
		c.recognised = patience.Done()
		go c.tryStatusRoutes(done)
	}
	return c.recognised
}

func (c *Client) tryStatusRoutes(done func()) {
	defer done()
	if c.isOpenAI() || c.isOpenRouter() {
		return
	}
	var tries sync.WaitGroup
	for server, route := range statusRoutes() {
		tries.Go(func() {
			status, err := c.askLocal(context.Background(), route, nil, statusWait)
			c.mu.Lock()
			defer c.mu.Unlock()
			if server == llamaCpp && status.Settings != nil || server != llamaCpp && status.Models != nil {
				c.server = server
			} else if e, ok := err.(*Error); ok && e.Temporary && (e.Status == 0 || e.busy) && c.server == "" {
				c.recognised = nil // the server may only be starting, so the next call asks again
			}
		})
	}
	tries.Wait()
}

func (c *Client) askLocal(ctx context.Context, route string, body []byte, limit time.Duration) (status localStatus, err error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	response, err := c.do(ctx, c.root()+route, body)
	if err != nil {
		return status, cmp.Or(ctx.Err(), err)
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(io.LimitReader(response.Body, maxReply))
	err = decode(data, &status)
	return status, err
}

// Tokens guesses how many tokens a text has. Hardly any tokenizer makes fewer than least, and few
// make more than most: numbers, code and most scripts other than Latin take far more than prose.
func Tokens(text string) (least, most int) {
	word, halves := 0, 0 // the length of the word so far, and most in half tokens
	for _, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			if word%10 == 0 {
				least++
			}
			word++
		} else {
			word = 0
		}
		switch {
		case r >= utf8.RuneSelf:
			halves += utf8.RuneLen(r)
		case r == ' ':
		case !unicode.IsLower(r) || word%3 == 1:
			halves += 2
		}
	}
	return min(least, len(text)/4), max(halves/2, len(text)/4)
}

// CheckPrompt returns an Overflow if the count in a reply shows that the server did not give the
// model the whole request. Local should have been asked after the reply.
func (r Request) CheckPrompt(reply Reply) *Error {
	counted, window := reply.Usage.Input, r.Local.Window
	cuts := r.Local.Cuts() && window > 0
	switch {
	case counted == 0 || cuts && r.size() < window: // no token is shorter than a byte
	case !cuts && counted >= r.size()/4: // as many as prose has
	case !cuts && counted < leastCut && counted%512 != 0: // some gateways make up a count; a real cut leaves much, or a whole window
	case cuts && counted >= window-window/32 || counted < r.leastTokens(cuts)*9/10:
		const text = "the server cut the prompt to %d tokens to fit its context window, so the model did not see all of it: %s"
		return &Error{Kind: Overflow, Window: window, text: fmt.Sprintf(text, counted, r.Local.Advice())}
	}
	return nil
}

// leastTokens is a lower bound on the tokens of the request. With anchored it builds on the
// server's counts of the earlier requests.
func (r Request) leastTokens(anchored bool) int {
	tokens, _ := Tokens(r.System)
	size, thought := Request{System: r.System, Tools: r.Tools}.size(), 0
	for _, m := range r.Messages {
		if anchored && m.Model == r.Model && m.Reasoning.promptSize == size {
			tokens = max(tokens, m.Reasoning.promptTokens-thought/2) // a template may drop earlier reasoning
		}
		least, _ := Tokens(m.Text())
		tokens += least
		thought += len(m.Reasoning.text) + len(m.Content) - len(m.Text())
		size += Request{Messages: []Message{m}}.size()
	}
	return tokens
}
