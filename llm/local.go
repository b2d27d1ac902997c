package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"sync"
	"time"
)

// The servers that Client.Local recognises.
const (
	ollama   = "Ollama"
	llamaCpp = "llama.cpp"
	lmStudio = "LM Studio"
)

const (
	recogniseWait = 300 * time.Millisecond // for which a request is held up
	localTimeout  = 10 * time.Second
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
	switch l.Server {
	case ollama:
		return "start Ollama with a larger OLLAMA_CONTEXT_LENGTH, or raise num_ctx in the Modelfile"
	case llamaCpp:
		return "start llama-server with a larger --ctx-size (-c)"
	case lmStudio:
		return "load the model in LM Studio with a larger Context Length"
	}
	return "on a local server, raise OLLAMA_CONTEXT_LENGTH (Ollama), --ctx-size (llama.cpp), --max-model-len (vLLM) or Context Length (LM Studio)"
}

// localState is guarded by Client.mu.
type localState struct {
	server   string
	patience context.Context // ends when the server is recognised, or a request has waited long enough; nil before a try
	models   map[string]Local
}

// A localStatus is the answer of a local server's own route.
type localStatus struct {
	Settings *struct {
		Window loose `json:"n_ctx"`
	} `json:"default_generation_settings"`
	Models *[]struct {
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

func statusRoutes() map[string]string {
	return map[string]string{ollama: "/api/ps", llamaCpp: "/props", lmStudio: "/api/v1/models"}
}

// KnownLocal returns the last answer of Local, and sends nothing.
func (c *Client) KnownLocal(model string) Local {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.local.models[model]
}

// Local asks a local server about a model. The first call for a model has Ollama load it, since only
// then is its window known. Any other endpoint is asked once, and holds up the caller only briefly.
func (c *Client) Local(ctx context.Context, model string) Local {
	server := c.recognise()
	if server == "" {
		return Local{}
	}
	local := c.KnownLocal(model)
	if server == ollama && local.Server == "" {
		name, _ := json.Marshal(map[string]string{"model": model})
		c.askLocal(ctx, "/api/generate", name)
		shown, _ := c.askLocal(ctx, "/api/show", name)
		local.NoImages = shown.Capabilities != nil && !slices.Contains(shown.Capabilities, "vision")
	}
	brief, cancel := context.WithTimeout(ctx, localTimeout)
	defer cancel()
	status, _ := c.askLocal(brief, statusRoutes()[server], nil)
	local.Server, local.Window = server, cmp.Or(status.window(model), local.Window)
	if ctx.Err() == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.local.models[model] = local
	}
	return local
}

func (s localStatus) window(model string) int {
	if s.Settings != nil {
		return s.Settings.Window.count()
	}
	if s.Models == nil {
		return 0
	}
	for _, m := range *s.Models {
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

// recognise returns the kind of server, as far as it is known within recogniseWait.
func (c *Client) recognise() string {
	if c.isOpenAI() || c.base.Hostname() == openRouterHost {
		return ""
	}
	c.mu.Lock()
	if c.local.patience == nil {
		patience, done := context.WithTimeout(context.Background(), recogniseWait)
		c.local = localState{patience: patience, models: map[string]Local{}}
		go c.tryStatusRoutes(done)
	}
	patience := c.local.patience
	c.mu.Unlock()
	<-patience.Done()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.local.server
}

func (c *Client) tryStatusRoutes(done func()) {
	defer done()
	ctx, cancel := context.WithTimeout(context.Background(), localTimeout)
	defer cancel()
	var tries sync.WaitGroup
	for server, route := range statusRoutes() {
		tries.Go(func() {
			status, err := c.askLocal(ctx, route, nil)
			c.mu.Lock()
			defer c.mu.Unlock()
			if server == llamaCpp && status.Settings != nil || server != llamaCpp && status.Models != nil {
				c.local.server = server
			} else if e, ok := err.(*Error); ok && e.Temporary && (e.Status == 0 || e.busy) && c.local.server == "" {
				c.local.patience = nil // the server may only be starting, so the next call asks again
			}
		})
	}
	tries.Wait()
}

func (c *Client) askLocal(ctx context.Context, route string, body []byte) (status localStatus, err error) {
	dog := c.watch(ctx, firstTokenWait)
	defer dog.stop()
	response, err := c.do(dog.ctx, c.root()+route, body)
	if err != nil {
		return status, dog.explain(err)
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(io.LimitReader(response.Body, maxReply))
	err = decode(data, &status)
	return status, err
}
