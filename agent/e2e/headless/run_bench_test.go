//go:build bench

package headless

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func BenchmarkOneAnswer(b *testing.B) {
	w := harness.NewWorld(b, harness.Always(llmtest.Text("Hello.")))
	w.Run("-p", "go").Succeeded()
	body := w.LastRequest().Body
	harness.ReportLimit(b, "first request, with system message and tools", "bytes", float64(len(body)), 6500)
	w.Write("../request.json", string(body))
	w.Server.KeepNoRequests()
	curl := func() *exec.Cmd {
		return exec.Command("curl", "-sSf", "-H", "Content-Type: application/json", "-d", "@"+w.Path("../request.json"), w.Server.URL+"/v1/chat/completions")
	}
	times := harness.Compare(b, 60, w.Approved(), curl)
	harness.Report(b, "one answer", "ms", times[0], "curl", times[1], 1.5)
	harness.Report(b, "one answer, peak memory", "MB", harness.PeakMB(b, w.Approved()()), "curl", harness.PeakMB(b, curl()), 1)
	w.Sh("git init -q; git commit -q --allow-empty -m first")
	times = harness.Compare(b, 60, w.Approved(), curl)
	harness.Report(b, "one answer in a git repository", "ms", times[0], "curl", times[1], 1.5)
}

func BenchmarkFlood(b *testing.B) {
	flood := func(megabytes int) (*harness.World, string) {
		command := fmt.Sprintf("yes 'a line of a very long build log' | head -c %d", megabytes<<20)
		return harness.NewWorld(b, harness.CallsThenAnswer(1, func(int) llmtest.Reply { return harness.Shell(command) })), command
	}
	w, command := flood(200)
	times := harness.Compare(b, 7, w.Approved(), func() *exec.Cmd { return exec.Command("bash", "-c", command+" | cat >/dev/null") })
	harness.Report(b, "a command prints 200 MB", "ms", times[0], "piped to cat", times[1], 2)
	harness.ReportLimit(b, "a command prints 200 MB, peak memory", "MB", harness.PeakMB(b, w.Approved()()), 15)
	w, _ = flood(300)
	harness.ReportLimit(b, "a command prints 300 MB, peak memory", "MB", harness.PeakMB(b, w.Approved()()), 30)
}

func BenchmarkSteps(b *testing.B) {
	perStep := func(steps int) (millis, bytes float64) {
		w := harness.NewWorld(b, harness.CallsThenAnswer(steps, func(step int) llmtest.Reply { return harness.Shell(fmt.Sprint("echo step ", step)) }))
		millis = harness.Compare(b, 3, w.Approved("--max-turns", "1000"))[0] / float64(steps)
		for _, request := range w.Server.Requests() {
			bytes += float64(len(request.Body)) / float64(3*steps)
		}
		return millis, bytes
	}
	few, fewBytes := perStep(50)
	many, manyBytes := perStep(500)
	harness.Report(b, "a step of 500 (limit: the request's growth)", "ms", many, "a step of 50", few, float64(int(10*manyBytes/fewBytes))/10)
}

func BenchmarkResume(b *testing.B) {
	// resumer returns a command that resumes a session of so many messages, afresh each time.
	resumer := func(messages, length int, compacted bool) func() *exec.Cmd {
		w := harness.NewWorld(b, harness.Always(llmtest.Text("ok")))
		w.Server.KeepNoRequests()
		w.Config(`{"contextWindow": 100000000}`)
		w.Run("-p", "first").Succeeded()
		file, _ := os.OpenFile(w.SessionFile(), os.O_WRONLY|os.O_APPEND, 0)
		defer file.Close()
		out := bufio.NewWriter(file)
		defer out.Flush()
		for i := range messages {
			role := []string{"user", "assistant"}[i%2]
			if role == "user" {
				fmt.Fprintf(out, `{"type":"turn","turn":%d,"prompt":"more"}`+"\n", i/2+2)
			}
			fmt.Fprintf(out, `{"type":"message","message":{"role":%q,"content":%q}}`+"\n", role, strings.Repeat("word ", length/5))
		}
		if compacted {
			fmt.Fprintln(out, `{"type":"compaction","messages":[{"role":"user","content":"a summary"}]}`)
		}
		return w.Approved("--resume-session", strings.TrimSuffix(filepath.Base(file.Name()), ".jsonl"))
	}
	times := harness.Compare(b, 7, resumer(10_000, 200, false), resumer(1000, 200, false))
	harness.Report(b, "resuming 10,000 messages", "ms", times[0], "1,000", times[1], 12)
	harness.ReportLimit(b, "resuming a compacted 100 MB session, peak memory", "MB", harness.PeakMB(b, resumer(100_000, 1000, true)()), 40)
}

func BenchmarkSubagents(b *testing.B) {
	var started sync.WaitGroup
	started.Add(4)
	child := harness.CallsThenAnswer(20, func(step int) llmtest.Reply { return harness.Shell(fmt.Sprint("seq ", 2000+step)) })
	w := harness.NewWorld(b, func(r llmtest.Request) llmtest.Reply {
		switch {
		case r.Messages[1].Content == "go":
			return harness.CallsThenAnswer(1, func(int) llmtest.Reply { return llmtest.Call("spawn_subagents", `{"tasks":["a","b","c","d"]}`) })(r)
		case len(r.Messages) == 2:
			started.Done()
			started.Wait()
		}
		return child(r)
	})
	harness.ReportLimit(b, "four sub-agents of 20 steps each, peak memory", "MB", harness.PeakMB(b, w.Approved()()), 30)
}

func BenchmarkBinarySize(b *testing.B) {
	root := b.TempDir()
	if output, err := exec.Command("make", "-C", harness.Checkout(), "install", "PREFIX="+root).CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	info, err := os.Stat(root + "/bin/crucible")
	if err != nil {
		b.Fatal(err)
	}
	harness.ReportLimit(b, "the stripped binary", "MB", float64(info.Size())/1e6, 10)
}
