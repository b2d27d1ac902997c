package harness

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// A Run is a finished command.
type Run struct {
	t              testing.TB
	Stdout, Stderr string
	Code           int
}

// Run runs crucible in the project, and waits for it.
func (w *World) Run(args ...string) Run {
	w.T.Helper()
	return w.Start(w.Command(args...))()
}

// Stream is Run with stream-json output.
func (w *World) Stream(args ...string) Run {
	w.T.Helper()
	return w.Run(append([]string{"--output-format", "stream-json"}, args...)...)
}

// Start returns a function that waits for cmd. A command that hangs is killed, and fails the test.
func (w *World) Start(cmd *exec.Cmd) (wait func() Run) {
	w.T.Helper()
	var stdout, stderr bytes.Buffer
	if cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	cmd.Stderr = &stderr
	w.turns.Add(1)
	if err := cmd.Start(); err != nil {
		w.T.Fatal(err)
	}
	w.T.Cleanup(func() { cmd.Process.Kill() })
	return func() Run {
		w.T.Helper()
		hung := time.AfterFunc(3*time.Minute, func() { cmd.Process.Kill() })
		cmd.Wait()
		w.turns.Add(1)
		if !hung.Stop() {
			w.T.Errorf("%q hung; stderr: %s", cmd.Args, &stderr)
		}
		Lacks(w.T, stderr.String(), "DATA RACE", "panic: ")
		return Run{w.T, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	}
}

// Succeeded fails the test unless the exit status is 0.
func (r Run) Succeeded() Run {
	r.t.Helper()
	if r.Code != 0 {
		r.t.Fatalf("exit status %d\nstdout: %s\nstderr: %s", r.Code, r.Stdout, r.Stderr)
	}
	return r
}

// FailedWith fails the test unless a stream-json run ended with this error code.
func (r Run) FailedWith(code string) Event {
	r.t.Helper()
	result := r.Result()
	if r.Code != 1 || result.Subtype != "error" || result.ErrorCode != code {
		r.t.Fatalf("exit status %d, want 1 and the code %q\nstdout: %s\nstderr: %s", r.Code, code, r.Stdout, r.Stderr)
	}
	return result
}

// An Event is a line of stream-json.
type Event struct {
	Type, Subtype, SessionID, Model, Cwd string
	Text, Name, ID, Output               string
	Input                                json.RawMessage
	IsError                              bool
	OutputTokens, Turns                  int
	Usage                                struct{ InputTokens, OutputTokens int }
	CostUSD                              *float64
	ErrorCode, Message, StopReason       string
	Denied                               []struct{ Name, Target string }

	// Line is the event as it was printed.
	Line string `json:"-"`
}

// Decode reads the event into a struct of the caller, for the fields that Event lacks.
func (e Event) Decode(t testing.TB, into any) {
	t.Helper()
	if err := json.Unmarshal([]byte(e.Line), into); err != nil {
		t.Fatalf("cannot decode %q: %v", e.Line, err)
	}
}

// Events decodes stdout, and fails the test on a line that is not JSON.
func (r Run) Events() (events []Event) {
	r.t.Helper()
	for line := range strings.Lines(r.Stdout) {
		e := Event{Line: line}
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			r.t.Fatalf("stdout has a line that is not JSON: %q", line)
		}
		events = append(events, e)
	}
	return events
}

// Result returns the last event, which must be the result.
func (r Run) Result() Event {
	r.t.Helper()
	events := r.Events()
	if len(events) == 0 || events[len(events)-1].Type != "result" {
		r.t.Fatalf("stdout does not end with a result: %s\nstderr: %s", r.Stdout, r.Stderr)
	}
	return events[len(events)-1]
}

func (r Run) ToolResults() (results []Event) {
	r.t.Helper()
	for _, e := range r.Events() {
		if e.Type == "tool_result" {
			results = append(results, e)
		}
	}
	return results
}

// WantResults checks each tool result for a part of its text; "!" in front means an error.
func WantResults(t *testing.T, r Run, wants ...string) {
	t.Helper()
	results := r.Succeeded().ToolResults()
	if len(results) != len(wants) {
		t.Fatalf("got %d results, want %d:\n%s\n%s", len(results), len(wants), r.Stdout, r.Stderr)
	}
	for i, want := range wants {
		if part, isError := strings.CutPrefix(want, "!"); results[i].IsError != isError || !strings.Contains(results[i].Output, part) {
			t.Errorf("%s gave %.300q (error: %v), want %q\n%s", results[i].Name, results[i].Output, results[i].IsError, want, r.Stderr)
		}
	}
}

// WantOutcomes checks the results of a run, given as + for a success and - for an error, and returns them.
func WantOutcomes(r Run, want string) []Event {
	r.t.Helper()
	results, got := r.Succeeded().ToolResults(), ""
	for _, result := range results {
		got += map[bool]string{false: "+", true: "-"}[result.IsError]
	}
	if got != want {
		r.t.Fatalf("the results are %s, want %s\n%s%s", got, want, r.Stdout, r.Stderr)
	}
	return results
}
