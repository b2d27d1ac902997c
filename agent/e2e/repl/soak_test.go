//go:build soak && linux

package repl

import (
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"crucible/agent/cli"
	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

const (
	soakTurns   = 1000
	soakSamples = 10 // the first is the baseline: by then every kind of turn has run
)

// soakUse is what the REPL's process holds at one moment. Pages of the executable are not counted.
type soakUse struct{ HeapKB, ResidentKB, Goroutines, Descriptors, Children int }

// The soak's crucible is cli.Main in a process that also reports its use, on descriptor 3 at each SIGUSR1.
func init() {
	if os.Getenv(harness.RoleVariable) != "soak" {
		return
	}
	syscall.CloseOnExec(3)
	asked, answers := make(chan os.Signal, 1), json.NewEncoder(os.NewFile(3, "use"))
	signal.Notify(asked, syscall.SIGUSR1)
	go func() {
		for range asked {
			answers.Encode(soakOwnUse())
		}
	}()
	os.Exit(cli.Main(os.Args, cli.Build{Version: "1.5.0"}))
}

func soakOwnUse() soakUse {
	runtime.GC() // a second collection follows, which empties the pools
	debug.FreeOSMemory()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	descriptors, _ := os.ReadDir("/proc/self/fd")
	use := soakUse{HeapKB: int(memory.HeapAlloc >> 10), Goroutines: runtime.NumGoroutine(), Descriptors: len(descriptors)}
	statuses, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range statuses {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), fmt.Sprintf("PPid:\t%d\n", os.Getpid())) {
			use.Children++
		}
	}
	status, _ := os.ReadFile("/proc/self/status")
	_, resident, _ := strings.Cut(string(status), "RssAnon:")
	fmt.Sscan(resident, &use.ResidentKB)
	return use
}

// soakScript acts on the first word of a prompt. The second is the turn's number.
func soakScript(request llmtest.Request, drops *atomic.Int64) llmtest.Reply {
	last := request.Last()
	kind, number, _ := strings.Cut(last.Content, " ")
	switch {
	case harness.IsSummaryRequest(request):
		return llmtest.Text("A summary of the work so far.")
	case last.Role == "tool":
		return llmtest.Text("**Done:** that step.\n**Next:** another.")
	}
	switch kind {
	case "command":
		return harness.Shell("seq 500")
	case "flood":
		return harness.Shell("seq 100000")
	case "task":
		return llmtest.Call("bash", `{"command": "seq 3", "background": true}`)
	case "sleep":
		return harness.Shell("sleep 300 | sleep 300")
	case "ask":
		return harness.Shell("true")
	case "write":
		return llmtest.Call("write_file", fmt.Sprintf(`{"path": "notes", "content": "old %s\n"}`, number))
	case "edit":
		return llmtest.Call("edit_file", `{"path": "notes", "old_string": "old", "new_string": "new"}`)
	case "search":
		return llmtest.Call("grep", `{"pattern": "new"}`)
	case "spawn":
		return llmtest.Call("spawn_subagents", `{"tasks": ["search here", "talk there"]}`)
	case "hang":
		return llmtest.Reply{Text: "so far", Hang: true}
	case "drop":
		return llmtest.Reply{Text: "so far", Drop: drops.Add(1)%2 == 1} // the retry gets through
	case "fail":
		return llmtest.Fail(500, "out of order")
	}
	return llmtest.Reply{Pieces: strings.SplitAfter(strings.Repeat("Some **words** of `prose`, and more. ", 60), " ")}
}

// soakTurn runs one turn, checks that it did its work, and returns what it printed.
func soakTurn(t *testing.T, term *harness.Terminal, number int) string {
	kinds := []struct{ prompt, cancelAt, shows string }{
		{prompt: "talk", shows: "words of prose"},
		{prompt: "command", shows: "  500\n"},
		{prompt: "write", shows: "+ old"},
		{prompt: "edit", shows: "+ new"},
		{prompt: "sleep", cancelAt: "↳ $ sleep", shows: "Cancelled."},
		{prompt: "search", shows: "notes:1:new"},
		{prompt: "fail", shows: "gave up"},
		{prompt: "flood", shows: "  100000\n"},
		{prompt: "hang", cancelAt: "so far", shows: "Cancelled."},
		{prompt: "task", shows: "Runs in the background"},
		{prompt: "spawn", shows: "[2/2] done"},
		{prompt: "drop", shows: "retry 1"},
	}
	kind := kinds[number%len(kinds)]
	term.Forget()
	if term.Enter(fmt.Sprint(kind.prompt, " ", number)); kind.cancelAt != "" {
		term.Await(kind.cancelAt)
		term.Send("\x03")
	}
	printed := term.AwaitPrompt()
	if harness.Contains(t, printed, kind.shows); t.Failed() {
		t.FailNow()
	}
	return printed
}

func TestSoak(t *testing.T) {
	var drops atomic.Int64
	w := harness.NewWorld(t, func(request llmtest.Request) llmtest.Reply { return soakScript(request, &drops) })
	w.Server.KeepNoRequests()
	w.Config(`{"contextWindow": 32000, "allow": ["bash(seq:*)", "bash(sleep:*)", "write(notes)", "spawn"],
		"hooks": {"post-write": [{"command": "true"}], "post-turn": [{"command": "true"}]}}`)
	answers, answer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer answers.Close()
	cmd := w.StandIn("soak")
	cmd.ExtraFiles = []*os.File{answer}
	term := harness.StartOnTerminal(t, cmd, 80, 24)
	answer.Close()
	term.AwaitPrompt()

	// Hooks and connections take a moment to wind down, so each count is the least of several.
	decoder := json.NewDecoder(answers)
	sample := func() (least soakUse) {
		for i := range 10 {
			time.Sleep(100 * time.Millisecond)
			var use soakUse
			cmd.Process.Signal(syscall.SIGUSR1)
			if err := decoder.Decode(&use); err != nil {
				t.Fatal(err)
			}
			if i == 0 {
				least = use
			}
			least = soakUse{min(least.HeapKB, use.HeapKB), min(least.ResidentKB, use.ResidentKB),
				min(least.Goroutines, use.Goroutines), min(least.Descriptors, use.Descriptors), min(least.Children, use.Children)}
		}
		return least
	}

	var first soakUse
	compactions := 0
	for number := range soakTurns {
		compactions += strings.Count(soakTurn(t, term, number), "compacted the conversation")
		if (number+1)%(soakTurns/soakSamples) != 0 {
			continue
		}
		term.Enter("ask once")
		term.Answer("y\r")
		term.AwaitPrompt()
		term.Run("!true")
		harness.Contains(t, term.Run("/compact"), "compacted the conversation")
		use := sample()
		if t.Logf("after %4d turns: %+v", number+1, use); first == (soakUse{}) {
			first = use
		}
		// The slack is for what a session rightly keeps of each turn, and for a few idle connections.
		// The one child is the shell that would end running commands if crucible were killed.
		if use.HeapKB > first.HeapKB+1024 || use.ResidentKB > first.ResidentKB+4096 ||
			use.Goroutines > first.Goroutines+4 || use.Descriptors > first.Descriptors+2 || use.Children > 1 {
			t.Fatalf("the use has grown from %+v", first)
		}
	}
	if t.Logf("%d automatic compactions", compactions); compactions == 0 {
		t.Error("the window never filled")
	}
	if term.Send("\x04"); term.Wait() != 0 || len(term.Unknown()) > 0 {
		t.Errorf("the REPL did not end cleanly; unexpected codes: %q", term.Unknown())
	}
	if left, _ := os.ReadDir(w.Tmp); len(left) > 1 { // the state's copy from before a compaction stays
		t.Errorf("left in the temp folder: %v", left)
	}
}
