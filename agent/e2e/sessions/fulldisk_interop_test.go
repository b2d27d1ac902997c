//go:build interop && linux

package sessions

import (
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
	"crucible/store"
)

// TestInteropFullDisk fills a small disk in the middle of a turn.
func TestInteropFullDisk(t *testing.T) {
	if !hasOwnMounts(t) {
		return
	}
	original := strings.Repeat("precious\n", 5000) + "END\n"
	edit := llmtest.Call("edit_file", `{"path":"file.txt","old_string":"END","new_string":"`+strings.Repeat("longer ", 5000)+`"}`)
	for _, full := range []string{"home", "project"} {
		t.Run(full, func(t *testing.T) {
			var fill, makeRoom func()
			calls := 0
			w := harness.NewWorld(t, func(llmtest.Request) llmtest.Reply {
				if calls++; calls == 1 {
					fill()
				}
				if calls <= 2 {
					return edit
				}
				return llmtest.Text("edited")
			})
			fill, makeRoom = smallDisk(t, map[string]string{"home": w.Home, "project": w.Project}[full])
			w.Write("file.txt", original)

			harness.Contains(t, w.Stream("-p", "first prompt", "--auto-approve").FailedWith("storage").Message, "no space left")
			if w.Read("file.txt") != original {
				t.Fatal("the file was damaged")
			}
			makeRoom()
			w.Run("-p", "again", "--continue", "--auto-approve").Succeeded()
			harness.Contains(t, harness.Conversation(w.LastRequest()), "first prompt")
			harness.Contains(t, w.Read("file.txt"), "longer")
		})
	}
}

func TestInteropRewindOnAFullDisk(t *testing.T) {
	if !hasOwnMounts(t) {
		return
	}
	original := strings.Repeat("precious\n", 23_000) + "END\n"
	for _, line := range []string{"printf 0123456789 >f", "printf 0123456789 >g; mv g f"} {
		w := harness.NewWorld(t, harness.Parrot)
		fill, makeRoom := smallDisk(t, w.Project)
		w.Write("f", original)
		command(w, line)
		fill()
		if r := w.Run("rewind"); r.Code != 1 || w.Read("f") != "0123456789" || !strings.Contains(r.Stderr, "no space left") {
			t.Errorf("%s: f has %d bytes after %+v", line, len(w.Read("f")), r)
		}
		makeRoom()
		if w.Run("rewind").Succeeded(); w.Read("f") != original {
			t.Errorf("%s: the retry did not bring f back", line)
		}
	}
}

func TestInteropMountedConfigOnAFullDisk(t *testing.T) {
	if !hasOwnMounts(t) {
		return
	}
	w := harness.NewWorld(t, nil)
	fill, makeRoom := smallDisk(t, w.Project)
	original := `{"model": "a"}` + strings.Repeat(" ", 4000)
	w.Write("config.json", original)
	w.Config("")
	mount(t, "--bind", w.Path("config.json"), w.Home+"/config.json")
	longer := store.Setting{Key: "model", Value: strings.Repeat("b", 200)}
	fill()
	if err := store.Home(w.Home).SaveConfig(longer); err == nil || w.Read("config.json") != original {
		t.Errorf("%v, and the file has %d bytes", err, len(w.Read("config.json")))
	}
	makeRoom()
	if err := store.Home(w.Home).SaveConfig(longer); err != nil || !strings.Contains(w.Read("config.json"), "bbb") {
		t.Errorf("with room: %v", err)
	}
}
