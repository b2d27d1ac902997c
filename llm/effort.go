package llm

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Efforts lists the levels of reasoning effort, the lowest first. A model takes only some of them.
func Efforts() []string { return strings.Fields("none minimal low medium high xhigh max") }

// effort is the level to send, or "".
func (x *exchange) effort() string {
	switch {
	case x.quirks.noEffort && len(x.Tools) > 0 && !x.usesResponses():
		return "none"
	case x.Effort == x.quirks.effortRefused:
		return x.quirks.effortInstead
	}
	return x.Effort
}

func (x *exchange) addEffort(options map[string]json.RawMessage) {
	if x.effort() == "" {
		return
	}
	level, _ := json.Marshal(x.effort())
	if x.Traits.NestedEffort || x.client.base.Hostname() == openRouterHost {
		options["reasoning"] = fmt.Appendf(nil, `{"effort":%s}`, level)
		delete(options, "reasoning_effort")
		return
	}
	options["reasoning_effort"] = level
	if x.quirks.allowEffort {
		options["allowed_openai_params"] = []byte(`["reasoning_effort"]`)
	}
}

// changeEffort meets a refusal of the level: with the nearest common one, and then with none at all.
func (x *exchange) changeEffort(e *Error) bool {
	q, sent := &x.quirks, x.effort()
	if sent == "" || x.Effort == "" || q.noEffort || !containsAny(e.said, "effort", "reasoning value", "not support thinking", "not support reasoning") {
		return false
	}
	// LiteLLM passes the level on to a model that it does not know if told to, but garbles it for Claude.
	if strings.Contains(e.said, "allowed_openai_params") && !q.claude && !strings.Contains(e.said, "anthropic") && turnOn(&q.allowEffort) {
		return true
	}
	q.effortRefused, q.effortInstead = x.Effort, map[string]string{"minimal": "low", "xhigh": "high", "max": "high"}[sent]
	if q.effortInstead == "" {
		x.notice(fmt.Sprintf("%s does not take the effort %s, so none is set: %s", x.Model, sent, e.text))
	} else {
		x.notice(fmt.Sprintf("%s does not take the effort %s: retrying with %s", x.Model, sent, q.effortInstead))
	}
	return true
}
