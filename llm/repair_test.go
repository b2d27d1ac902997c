package llm_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"crucible/llm"
	"crucible/llm/llmtest"
)

func sayHi(llmtest.Request) llmtest.Reply { return llmtest.Text("Hi") }

func startClient(t *testing.T, api string, script func(llmtest.Request) llmtest.Reply) (*llm.Client, *llmtest.Server) {
	server := llmtest.Start(script)
	t.Cleanup(server.Close)
	client, err := llm.New(llm.Config{BaseURL: server.URL, API: api})
	if err != nil {
		t.Fatal(err)
	}
	return client, server
}

func TestRepair(t *testing.T) {
	client, server := startClient(t, "", sayHi)
	_, err := client.Chat(t.Context(), llm.Request{Model: "m", Messages: []llm.Message{
		{Role: llm.ToolResult, CallID: "a", Content: "orphan"},
		{Role: llm.Assistant, Model: "m", Content: " \n"},
		{Role: llm.Assistant, Model: "m", Calls: []llm.Call{{ID: "a", Name: "read file"}, {ID: "b", Name: "ls"}, {ID: "c"}}},
		{Role: llm.ToolResult, CallID: "b", Content: "second"},
		{Role: llm.User, Content: "typed meanwhile"},
		{Role: llm.ToolResult, CallID: "b", Content: "repeat"},
		{Role: llm.ToolResult, CallID: "a"},
	}})
	want := "[{assistant  [{read_file {} a} {ls {} b} {unnamed {} c}]  } {tool (no output) [] a } {tool second [] b } " +
		"{tool Interrupted: this call has no result, and may or may not have run. [] c } {user typed meanwhile []  }]"
	if got := fmt.Sprint(server.Requests()[0].Messages); err != nil || got != want {
		t.Errorf("got  %s, %v\nwant %s", got, err, want)
	}
}

func TestAnyHistoryIsAccepted(t *testing.T) {
	client, _ := startClient(t, "", sayHi)
	responses, _ := startClient(t, llm.ResponsesAPI, sayHi)
	strict, _ := startClient(t, "", llmtest.Alternating(sayHi))
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 300 {
		history := []llm.Message{{Role: llm.User, Content: "hi"}}
		for range random.IntN(10) {
			m := llm.Message{Role: pick(llm.User, llm.Assistant, llm.ToolResult, "system"), Content: pick("", " ", "x\xff", "<think>x"), CallID: pick("", "a", "b"), Model: pick("m", "n")}
			for range random.IntN(3) {
				m.Calls = append(m.Calls, llm.Call{ID: pick("", "a", "b"), Name: pick("", "ls"), Arguments: []byte("{}")})
			}
			if m.Content == "x\xff" && random.IntN(2) == 0 {
				m.Images = []llm.Image{{MediaType: "image/png", Data: []byte("a")}}
			}
			history = append(history, m)
		}
		before, _ := json.Marshal(history)
		for _, client := range []*llm.Client{client, responses, strict} {
			_, err := client.Chat(t.Context(), llm.Request{Model: pick("m", "claude"), System: "rules", Messages: history})
			if after, _ := json.Marshal(history); err != nil || !slices.Equal(before, after) {
				t.Fatalf("%v\nbefore %s\nafter  %s", err, before, after)
			}
		}
	}
}

func TestScriptedEndpointRefusesBadHistories(t *testing.T) {
	call := `{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"ls","arguments":"{}"}}]}`
	result, user := `{"role":"tool","tool_call_id":"a","content":"x"}`, `{"role":"user","content":"x"}`
	for _, messages := range []string{"", call, result, call + "," + user + "," + result, call + "," + result + "," + result, `{"role":"user"}`} {
		if _, err := llmtest.ParseRequest([]byte(`{"messages":[` + messages + `]}`)); err == nil {
			t.Errorf("accepted %s", messages)
		}
	}
}
