package agent

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"crucible/llm"
	"crucible/llm/llmtest"
)

// TestSessionCutAtEveryOffset records a real turn, then resumes each prefix of its file.
// The scripted endpoint refuses a request whose calls and results do not pair up.
func TestSessionCutAtEveryOffset(t *testing.T) {
	server := llmtest.Start(func(r llmtest.Request) llmtest.Reply {
		if r.Last().Content == "list, até já" {
			return llmtest.Reply{Calls: []llmtest.ToolCall{{Name: "ls", Arguments: "{}"}, {Name: "nope", Arguments: "{}"}}}
		}
		return llmtest.Text("ok")
	})
	defer server.Close()
	server.KeepNoRequests()
	home := t.TempDir()
	t.Setenv("CRUCIBLE_HOME", home)
	a, err := New(Options{Dir: t.TempDir(), Environ: []string{"CRUCIBLE_BASE_URL=" + server.URL}}, Front{})
	if err != nil || a.Start("") != nil {
		t.Fatal(err)
	}
	defer a.Close()
	if _, err := a.Turn(t.Context(), Prompt{Text: "list, até já"}); err != nil {
		t.Fatal(err)
	}
	client, _ := llm.New(llm.Config{BaseURL: server.URL})
	files, _ := filepath.Glob(home + "/projects/*/*.jsonl")
	whole, _ := os.ReadFile(files[0])

	for offset := range len(whole) + 1 {
		cut := filepath.Join(filepath.Dir(files[0]), "cut.jsonl")
		if err := os.WriteFile(cut, whole[:offset], 0o600); err != nil {
			t.Fatal(err)
		}
		if err := a.Resume("cut"); err != nil {
			t.Fatalf("offset %d: %v", offset, err)
		}
		want, got := 0, 0
		for line := range bytes.Lines(whole[:min(offset+1, len(whole))]) {
			if bytes.HasSuffix(line, []byte("\n")) && bytes.Contains(line, []byte(`"type":"message"`)) {
				want++
			}
		}
		history := a.sessions.Current().History.All()
		for _, message := range history {
			if message.Content != LostResult {
				got++
			}
		}
		if got != want {
			t.Fatalf("offset %d: %d messages loaded, want %d", offset, got, want)
		}
		request := llm.Request{Model: "m", Messages: append(history, llm.Message{Role: llm.User, Content: "on"})}
		if reply, err := client.Chat(t.Context(), request); err != nil || !strings.Contains(reply.Message.Content, "ok") {
			t.Fatalf("offset %d: %v", offset, err)
		}
		a.Clear()
		os.Remove(cut)
	}
}
