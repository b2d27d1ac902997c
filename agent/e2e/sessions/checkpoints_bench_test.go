//go:build bench

package sessions

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// withoutCheckpoints returns the same run with a home of its own, in which they are off.
func withoutCheckpoints(w *harness.World, flags ...string) func() *exec.Cmd {
	w.Write("../off/config.json", `{"checkpoints": false}`)
	return func() *exec.Cmd {
		cmd := w.Approved(flags...)()
		cmd.Env = append(cmd.Environ(), "CRUCIBLE_HOME="+w.Path("../off"))
		return cmd
	}
}

func BenchmarkLaterCheckpoint(b *testing.B) {
	w := harness.NewWorld(b, harness.CallsThenAnswer(1, func(int) llmtest.Reply { return harness.Shell("true") }))
	for i := range 20_000 {
		w.Write(fmt.Sprintf("src/%d/%d/file%d.go", i/400, i/20, i), strings.Repeat(fmt.Sprintln("line of file", i), 50))
	}
	// The repository lies apart, so that the run's own calls of git are not part of the figure.
	w.Sh("export GIT_DIR=../git GIT_WORK_TREE=.; git init -q; git add .; git -c gc.auto=0 commit -qm all; sleep 1; git status")
	status := func() *exec.Cmd {
		return exec.Command("git", "-C", w.Project, "--git-dir=../git", "--work-tree=.", "status")
	}
	harness.ReportLimit(b, "the first checkpoint of 20,000 files, peak memory", "MB", harness.PeakMB(b, w.Approved()()), 40)
	times := harness.Compare(b, 15, w.Approved(), withoutCheckpoints(w), status)
	harness.Report(b, "both checkpoints of a later turn, 20,000 files", "ms", times[0]-times[1], "git status", times[2], 2)
	harness.ReportLimit(b, "that turn, peak memory", "MB", harness.PeakMB(b, w.Approved()()), 30)
}

func BenchmarkStepsWithCheckpoints(b *testing.B) {
	w := harness.NewWorld(b, harness.CallsThenAnswer(50, func(step int) llmtest.Reply { return harness.Shell(fmt.Sprint("echo ", step, " >>log")) }))
	w.Server.KeepNoRequests()
	for i := range 100 {
		w.Write(fmt.Sprintf("src/%d/file%d.go", i/10, i), fmt.Sprint(i))
	}
	times := harness.Compare(b, 15, w.Approved("--max-turns", "99"), withoutCheckpoints(w, "--max-turns", "99"))
	harness.Report(b, "50 shell steps with checkpoints", "ms", times[0], "without", times[1], 1.15)
}

func BenchmarkStoreSize(b *testing.B) {
	random := rand.NewChaCha8([32]byte{})
	var text strings.Builder
	for i := 0; text.Len() < 1<<20; i++ {
		fmt.Fprintf(&text, "line %d: %x%x\n", i, random.Uint64(), random.Uint64())
	}
	w := harness.NewWorld(b, harness.CallsThenAnswer(200, func(step int) llmtest.Reply {
		return harness.CallWith("edit_file", "path", "f", "old_string", fmt.Sprintf("line %d:", step*100), "new_string", "edited line:")
	}))
	w.Write("f", text.String())
	w.Run("-p", "go", "--auto-approve", "--max-turns", "300").Succeeded()
	if strings.Count(w.Read("f"), "edited") != 200 {
		b.Fatal("not all edits were made")
	}
	harness.ReportLimit(b, "the store after 200 edits of a 1 MB file", "MB", megabytesOnDisk(b, w.Home), 25)

	w = harness.NewWorld(b, harness.Parrot)
	w.Sh("head -c 1048576 /dev/urandom >f")
	for turn := range 40 {
		command(w, fmt.Sprintf("{ head -c %d f; echo a new line; tail -c +%d f; } >g; mv g f", turn*25_000, turn*25_000+5))
	}
	harness.ReportLimit(b, "the store after 40 turns on 1 MB of noise", "MB", megabytesOnDisk(b, w.Home), 6)
}

// megabytesOnDisk counts whole blocks, as du does, since the store has many small files.
func megabytesOnDisk(b *testing.B, dir string) (size float64) {
	err := filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += float64(info.Sys().(*syscall.Stat_t).Blocks) * 512 / 1e6
		}
		return err
	})
	if err != nil {
		b.Fatal(err)
	}
	return size
}
