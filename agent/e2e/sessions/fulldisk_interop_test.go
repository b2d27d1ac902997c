//go:build interop

package sessions

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// TestInteropFullDisk fills a small tmpfs in the middle of a turn. It runs itself again in a mount
// namespace of its own, so that the mount is seen by nobody else.
func TestInteropFullDisk(t *testing.T) {
	if os.Getenv("CRUCIBLE_TEST_MOUNTS") == "" {
		again := exec.Command("unshare", "-m", os.Args[0], "-test.run", "^TestInteropFullDisk$")
		again.Env = append(os.Environ(), "CRUCIBLE_TEST_MOUNTS=1")
		if output, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	original := strings.Repeat("precious\n", 5000) + "END\n"
	edit := llmtest.Call("edit_file", `{"path":"file.txt","old_string":"END","new_string":"`+strings.Repeat("longer ", 5000)+`"}`)
	for _, full := range []string{"home", "project"} {
		t.Run(full, func(t *testing.T) {
			var small string
			calls := 0
			w := harness.NewWorld(t, func(llmtest.Request) llmtest.Reply {
				if calls++; calls == 1 {
					os.WriteFile(small+"/filler", make([]byte, 2<<20), 0o600) // stops when the disk is full
				}
				if calls <= 2 {
					return edit
				}
				return llmtest.Text("edited")
			})
			small = map[string]string{"home": w.Home, "project": w.Project}[full]
			os.MkdirAll(small, 0o700)
			if output, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", small).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			defer exec.Command("umount", small).Run()
			w.Write("file.txt", original)

			harness.Contains(t, w.Stream("-p", "first prompt", "--auto-approve").FailedWith("storage").Message, "no space left")
			if w.Read("file.txt") != original {
				t.Fatal("the file was damaged")
			}
			os.Remove(small + "/filler")
			w.Run("-p", "again", "--continue", "--auto-approve").Succeeded()
			harness.Contains(t, harness.Conversation(w.LastRequest()), "first prompt")
			harness.Contains(t, w.Read("file.txt"), "longer")
		})
	}
}
