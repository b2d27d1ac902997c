//go:build interop

package harness

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"crucible/llm/llmtest"
)

// The prices of gpt, claude, embed and the wildcard's models come from LiteLLM's own table.
const litellmConfig = `
model_list:
  - {model_name: cheap, litellm_params: {model: openai/cheap-x, OPENAI, input_cost_per_token: 0.0000001, output_cost_per_token: 0.0000004}}
  - {model_name: mid, litellm_params: {model: openai/mid-x, OPENAI, input_cost_per_token: 0.0000012, output_cost_per_token: 0.000005}}
  - {model_name: dear, litellm_params: {model: openai/dear-x, OPENAI, input_cost_per_token: 0.000015, output_cost_per_token: 0.000075}}
  - {model_name: gpt, litellm_params: {model: openai/gpt-4o, OPENAI}}
  - {model_name: claude, litellm_params: {model: anthropic/claude-sonnet-4-5, ANTHROPIC}}
  - {model_name: unpriced, litellm_params: {model: openai/homegrown, OPENAI}}
  - {model_name: embed, litellm_params: {model: openai/text-embedding-3-small, OPENAI}}
  - {model_name: "deepseek/*", litellm_params: {model: "deepseek/*", OPENAI}}
router_settings: {num_retries: 0, disable_cooldowns: true}
general_settings: {master_key: ` + Key + `}
`

// A LiteLLM is a real proxy with two upstreams behind it, which answer from one script.
type LiteLLM struct {
	URL string

	mu       sync.Mutex
	script   func(llmtest.Request) llmtest.Reply
	requests []llmtest.Request // as the upstreams got them
}

// StartLiteLLM returns once the proxy answers. That takes long, so cases should share one.
func StartLiteLLM(t *testing.T) *LiteLLM {
	p := &LiteLLM{}
	openAI := llmtest.Start(p.answerAsOpenAI)
	t.Cleanup(openAI.Close)
	anthropic := httptest.NewServer(anthropicUpstream(p.answer))
	t.Cleanup(anthropic.Close)

	dir := t.TempDir()
	config := strings.NewReplacer(
		"OPENAI", fmt.Sprintf("api_key: none, api_base: %q", openAI.URL+"/v1"),
		"ANTHROPIC", fmt.Sprintf("api_key: none, api_base: %q", anthropic.URL),
	).Replace(litellmConfig)
	if err := os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	p.URL = "http://" + listener.Addr().String()

	cmd := exec.CommandContext(t.Context(), Peer(t, "litellm/bin/litellm"), "--config", "config.yaml", "--host", host, "--port", port, "--telemetry", "False")
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	cmd.Env = []string{"HOME=" + dir, "LITELLM_LOCAL_MODEL_COST_MAP=True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True", "LITELLM_MODE=PRODUCTION"}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() { cmd.Wait(); close(exited) }()
	t.Cleanup(func() { <-exited })

	for deadline := time.After(5 * time.Minute); ; {
		if response, err := http.Get(p.URL + "/health/liveliness"); err == nil {
			response.Body.Close()
			return p
		}
		select {
		case <-time.After(200 * time.Millisecond):
			continue
		case <-exited:
		case <-deadline:
		}
		output, _ := os.ReadFile(log.Name())
		t.Fatalf("LiteLLM did not start:\n%s", output)
	}
}

// Use gives the upstreams a new script, and returns a world whose endpoint is the proxy.
func (p *LiteLLM) Use(t *testing.T, script func(llmtest.Request) llmtest.Reply) *World {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.script, p.requests = script, nil
	return p.NewWorld(t)
}

// NewWorld returns a world whose endpoint is the proxy, and keeps the script.
func (p *LiteLLM) NewWorld(t *testing.T) *World {
	w := NewWorld(t, nil)
	w.Env = append(w.Env, "CRUCIBLE_BASE_URL="+p.URL, "CRUCIBLE_API_KEY="+Key)
	return w
}

// Seen returns the requests that reached the upstreams since Use.
func (p *LiteLLM) Seen() []llmtest.Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.requests
}

func (p *LiteLLM) answer(r llmtest.Request) llmtest.Reply {
	p.mu.Lock()
	script := p.script
	p.requests = append(p.requests, r)
	p.mu.Unlock()
	return script(r)
}

// answerAsOpenAI adds the refusals of a strict OpenAI-compatible provider.
func (p *LiteLLM) answerAsOpenAI(r llmtest.Request) llmtest.Reply {
	for _, field := range []string{`"thinking_blocks"`, `"reasoning_content"`, `"cache_control"`} {
		if strings.Contains(string(r.Body), field) {
			return llmtest.Fail(http.StatusBadRequest, "the request has a field of another provider")
		}
	}
	for _, m := range r.Messages {
		if len(m.CallID) > 40 {
			return llmtest.Fail(http.StatusBadRequest, "an identifier is too long")
		}
	}
	if r.Model == "gpt-4o" && r.MaxTokens > 16384 {
		return llmtest.Fail(http.StatusBadRequest, fmt.Sprintf("max_tokens is too large: %d. This model supports at most 16384 completion tokens.", r.MaxTokens))
	}
	return p.answer(r)
}
