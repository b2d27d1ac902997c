//go:build soak && linux

package sessions

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func picture(root string) map[string]string {
	all := map[string]string{}
	filepath.Walk(root, func(path string, info fs.FileInfo, _ error) error {
		content, _ := os.ReadFile(path)
		target, _ := os.Readlink(path)
		all[path] = fmt.Sprint(info.Mode(), target, string(content))
		return nil
	})
	return all
}

// TestSoakFaults kills crucible, or fills its disk, just before each system call by which a turn with
// checkpoints, a rewind or a prune changes a file. Every session must then resume, and rewind to
// the files that it started from.
func TestSoakFaults(t *testing.T) {
	if !hasOwnMounts(t) {
		return
	}
	for _, work := range []string{"turn", "rewind", "prune"} {
		for _, fault := range []string{"kill", "full disk"} {
			t.Run(work+", "+fault, func(t *testing.T) {
				step := 1
				for reached := true; reached && !t.Failed(); step++ {
					reached = false
					t.Run(fmt.Sprint(step), func(t *testing.T) { reached = survives(t, work, fault, step) })
				}
				if t.Logf("%d steps", step-2); step < 10 {
					t.Error("too few steps were found")
				}
			})
		}
	}
}

func survives(t *testing.T, work, fault string, step int) (reached bool) {
	turn := harness.CallsInOrder(
		`bash {"command":"rm -r d link && mkdir -p new/deep && echo x >new/deep/f && ln -s new d && chmod 700 script && echo short >shrinks"}`,
		`edit_file {"path":"text","old_string":"first","new_string":"`+strings.Repeat("longer ", 2000)+`"}`,
		`write_file {"path":"log","content":"more","append":true}`,
		`bash {"command":"mv text moved"}`)
	w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
		if strings.HasSuffix(harness.Conversation(r), "just talk") || strings.HasPrefix(r.Messages[1].Content, "$ ") {
			return harness.Parrot(r)
		}
		return turn(r)
	})
	disk := w.Path("../disk")
	fill, makeRoom := smallDisk(t, disk)
	w.Project, w.Home = disk+"/project", disk+"/home"
	w.Env = append(w.Env, "CRUCIBLE_HOME="+w.Home)
	noise := make([]byte, 160_000)
	rand.NewChaCha8([32]byte{}).Read(noise)
	for name, content := range map[string]string{"d/e/f": "f", "script": "s", "log": "log", "shrinks": string(noise[:80_000]),
		"text": "first\n" + strings.Repeat("line\n", 9000), "unused": string(noise[80_000:])} {
		w.Write(name, content)
	}
	w.Link("link", "log")
	doomed := w.Stream("-p", "$ rm unused; echo x >>log", "--auto-approve").Succeeded().Result().SessionID
	os.Chtimes(w.SessionFile(), time.Time{}, time.Now().AddDate(0, 0, -31))
	before := picture(w.Project)

	args := map[string][]string{"turn": {"-p", "go", "--auto-approve"}, "rewind": {"rewind", "--only", "files"}, "prune": {"sessions", "prune", "--older-than", "30d"}}
	if work != "turn" {
		w.Run(args["turn"]...).Succeeded()
	}
	reached = runUntilStep(t, w.Command(args[work]...), step, func(pid int) {
		if fault == "kill" {
			syscall.Kill(pid, syscall.SIGKILL)
		} else {
			fill()
		}
	})
	makeRoom()

	if work == "prune" && step%2 == 0 {
		w.Run(args["prune"]...).Succeeded()
	}
	for line := range strings.Lines(w.Run("sessions", "list").Succeeded().Stdout) {
		id, _, _ := strings.Cut(line, " ")
		if id == doomed || !strings.HasPrefix(id, "2") {
			continue
		}
		if work != "rewind" {
			w.Run("-p", "just talk", "--resume", id).Succeeded()
		}
		if r := w.Run("rewind", id, "--turn", "1"); r.Code != 0 && !strings.Contains(r.Stderr, "no turn") {
			t.Fatalf("%+v", r)
		}
	}
	if after := picture(w.Project); !maps.Equal(after, before) {
		maps.DeleteFunc(after, func(path, content string) bool { return before[path] == content })
		t.Fatalf("%d paths before, and these differ: %.60q", len(before), after)
	}
	if paths, _ := filepath.Glob(w.Home + "/projects/*/" + doomed + ".jsonl"); paths != nil {
		if w.Run("rewind", doomed).Succeeded(); w.Read("unused") != string(noise[80_000:]) {
			t.Error("the older session does not rewind")
		}
		return reached
	}
	w.Run(args["prune"]...).Succeeded()
	for path, content := range picture(w.Home) {
		if strings.Contains(content, string(noise[100_000:100_032])) {
			t.Errorf("%s still holds what only the pruned session kept", path)
		}
	}
	return reached
}
