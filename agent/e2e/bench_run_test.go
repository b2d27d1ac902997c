//go:build bench

package e2e

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"crucible/llm/llmtest"
)

func (w *world) approved(args ...string) func() *exec.Cmd {
	return func() *exec.Cmd { return w.command(append([]string{"-p", "go", "--auto-approve"}, args...)...) }
}

// callsThenAnswer is a script that makes n calls, one at a time.
func callsThenAnswer(n int, call func(step int) llmtest.Reply) func(llmtest.Request) llmtest.Reply {
	return func(r llmtest.Request) llmtest.Reply {
		if step := len(r.Messages)/2 - 1; step < n {
			return call(step)
		}
		return llmtest.Text("finished")
	}
}

func BenchmarkOneAnswer(b *testing.B) {
	w := newWorld(b, always(llmtest.Text("Hello.")))
	w.run("-p", "go").succeeded()
	body := w.lastRequest().Body
	reportLimit(b, "first request, with system message and tools", "bytes", float64(len(body)), 8000)
	w.write("../request.json", string(body))
	w.Server.KeepNoRequests()
	curl := func() *exec.Cmd {
		return exec.Command("curl", "-sSf", "-H", "Content-Type: application/json", "-d", "@"+w.path("../request.json"), w.Server.URL+"/v1/chat/completions")
	}
	times := compare(b, 60, w.approved(), curl)
	report(b, "one answer", "ms", times[0], "curl", times[1], 1.5)
	report(b, "one answer, peak memory", "MB", peakMB(b, w.approved()()), "curl", peakMB(b, curl()), 1)
	w.sh("git init -q; git commit -q --allow-empty -m first")
	times = compare(b, 60, w.approved(), curl)
	report(b, "one answer in a git repository", "ms", times[0], "curl", times[1], 1.5)
}

func BenchmarkFlood(b *testing.B) {
	flood := func(megabytes int) (*world, string) {
		command := fmt.Sprintf("yes 'a line of a very long build log' | head -c %d", megabytes<<20)
		return newWorld(b, callsThenAnswer(1, func(int) llmtest.Reply { return shell(command) })), command
	}
	w, command := flood(200)
	times := compare(b, 7, w.approved(), func() *exec.Cmd { return exec.Command("bash", "-c", command+" | cat >/dev/null") })
	report(b, "a command prints 200 MB", "ms", times[0], "piped to cat", times[1], 2)
	reportLimit(b, "a command prints 200 MB, peak memory", "MB", peakMB(b, w.approved()()), 15)
	w, _ = flood(300)
	reportLimit(b, "a command prints 300 MB, peak memory", "MB", peakMB(b, w.approved()()), 30)
}

func BenchmarkSteps(b *testing.B) {
	perStep := func(steps int) (millis, bytes float64) {
		w := newWorld(b, callsThenAnswer(steps, func(step int) llmtest.Reply { return shell(fmt.Sprint("echo step ", step)) }))
		millis = compare(b, 3, w.approved("--max-turns", "1000"))[0] / float64(steps)
		for _, request := range w.Server.Requests() {
			bytes += float64(len(request.Body)) / float64(3*steps)
		}
		return millis, bytes
	}
	few, fewBytes := perStep(50)
	many, manyBytes := perStep(500)
	report(b, "a step of 500 (limit: the request's growth)", "ms", many, "a step of 50", few, float64(int(10*manyBytes/fewBytes))/10)
}

func BenchmarkResume(b *testing.B) {
	// resumer returns a command that resumes a session of so many messages, afresh each time.
	resumer := func(messages, length int, compacted bool) func() *exec.Cmd {
		w := newWorld(b, always(llmtest.Text("ok")))
		w.Server.KeepNoRequests()
		w.config(`{"contextWindow": 100000000}`)
		w.run("-p", "first").succeeded()
		file, _ := os.OpenFile(w.sessionFile(), os.O_WRONLY|os.O_APPEND, 0)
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
		return w.approved("--resume-session", strings.TrimSuffix(filepath.Base(file.Name()), ".jsonl"))
	}
	times := compare(b, 7, resumer(10_000, 200, false), resumer(1000, 200, false))
	report(b, "resuming 10,000 messages", "ms", times[0], "1,000", times[1], 12)
	reportLimit(b, "resuming a compacted 100 MB session, peak memory", "MB", peakMB(b, resumer(100_000, 1000, true)()), 40)
}

func BenchmarkSubagents(b *testing.B) {
	var started sync.WaitGroup
	started.Add(4)
	child := callsThenAnswer(20, func(step int) llmtest.Reply { return shell(fmt.Sprint("seq ", 2000+step)) })
	w := newWorld(b, func(r llmtest.Request) llmtest.Reply {
		switch {
		case r.Messages[1].Content == "go":
			return callsThenAnswer(1, func(int) llmtest.Reply { return llmtest.Call("spawn_subagents", `{"tasks":["a","b","c","d"]}`) })(r)
		case len(r.Messages) == 2:
			started.Done()
			started.Wait()
		}
		return child(r)
	})
	reportLimit(b, "four sub-agents of 20 steps each, peak memory", "MB", peakMB(b, w.approved()()), 30)
}

func BenchmarkBinarySize(b *testing.B) {
	root := b.TempDir()
	if output, err := exec.Command("make", "-C", "../..", "install", "PREFIX="+root).CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	info, err := os.Stat(root + "/bin/crucible")
	if err != nil {
		b.Fatal(err)
	}
	reportLimit(b, "the stripped binary", "MB", float64(info.Size())/1e6, 9)
}
