package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

// writeAsTool does what dispatch does around a write.
func writeAsTool(t *testing.T, s *Session, path, text string, appending bool) {
	t.Helper()
	check(t, s.BeforeWrite(path, text, appending))
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	if old, _ := os.ReadFile(path); appending {
		text = string(old) + text
	}
	check(t, os.WriteFile(path, []byte(text), 0o644))
	check(t, s.Written(path))
}

// noise returns bytes that cannot be compressed.
func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func sizeOf(dir string) (size int64) {
	filepath.Walk(dir, func(_ string, info os.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return nil
	})
	return size
}

func filesIn(dir string) map[string]string {
	files := map[string]string{}
	for _, entry := range must(os.ReadDir(dir)) {
		files[entry.Name()] = string(must(os.ReadFile(filepath.Join(dir, entry.Name()))))
	}
	return files
}

// TestRewindAgainstAModel mixes writes, appends and all three kinds of rewind, and compares the
// folder with a copy taken before each turn.
func TestRewindAgainstAModel(t *testing.T) {
	for seed := range uint64(12) {
		random, p := rand.New(rand.NewPCG(seed, 0)), newProject(t)
		check(t, os.WriteFile(p.Root+"/0", []byte("there from the start"), 0o644))
		s := must(p.NewSession())
		var before []map[string]string
		for step := range 20 {
			if len(before) == 0 || random.IntN(3) > 0 {
				before = append(before, filesIn(p.Root))
				check(t, s.BeginTurn("turn"))
				for range random.IntN(4) {
					writeAsTool(t, s, fmt.Sprint(p.Root, "/", random.IntN(3)), fmt.Sprint("text", step%5), random.IntN(2) == 0)
				}
				continue
			}
			turn, kind := 1+random.IntN(len(before)), random.IntN(3)
			files, conversation := kind != 0, kind != 1
			plan := must(s.PlanRewind(turn))
			if files {
				check(t, plan.Restore())
				if !maps.Equal(filesIn(p.Root), before[turn-1]) {
					t.Fatalf("seed %d, step %d: got %v, want %v", seed, step, filesIn(p.Root), before[turn-1])
				}
				for later := turn; later < len(before); later++ {
					before[later] = before[turn-1]
				}
			}
			for _, file := range plan.Files {
				if file.Changed {
					t.Fatalf("seed %d, step %d: %s counts as changed by someone else", seed, step, file.Path)
				}
			}
			if must(plan.Record(files, conversation)); conversation {
				before = before[:turn-1]
			}
			if s.Turns() != len(before) {
				t.Fatalf("seed %d, step %d: %d turns, want %d", seed, step, s.Turns(), len(before))
			}
		}
		s.Close()
	}
}

func TestAChangeBetweenTwoWritesCountsAsSomeoneElses(t *testing.T) {
	p := newProject(t)
	s, path := must(p.NewSession()), p.Root+"/file"
	defer s.Close()
	check(t, s.BeginTurn("one"))
	writeAsTool(t, s, path, "ours", false)
	check(t, os.WriteFile(path, []byte("theirs"), 0o644))
	check(t, s.BeginTurn("two"))
	writeAsTool(t, s, path, " and ours", true)
	if !must(s.PlanRewind(1)).Files[0].Changed || must(s.PlanRewind(2)).Files[0].Changed {
		t.Error("only a rewind past their change loses it")
	}
}

func TestForcedRewindWritesThroughNoLink(t *testing.T) {
	p, victim := newProject(t), t.TempDir()+"/victim"
	s, path := must(p.NewSession()), p.Root+"/file"
	defer s.Close()
	check(t, os.WriteFile(path, []byte("old"), 0o644))
	check(t, os.WriteFile(victim, []byte("untouched"), 0o644))
	check(t, s.BeginTurn("one"))
	writeAsTool(t, s, path, "new", false)
	check(t, os.Remove(path))
	check(t, os.Symlink(victim, path))
	plan := must(s.PlanRewind(0))
	check(t, plan.Restore())
	if !plan.Files[0].Changed || string(must(os.ReadFile(victim))) != "untouched" || string(must(os.ReadFile(path))) != "old" {
		t.Errorf("plan: %+v", plan.Files)
	}
}

func TestAppendStoresNoContent(t *testing.T) {
	p := newProject(t)
	s := must(p.NewSession())
	defer s.Close()
	check(t, os.WriteFile(p.Root+"/log", noise(0, 100_000), 0o644))
	if writeAsTool(t, s, p.Root+"/log", "more", true); sizeOf(p.dir) > 10_000 {
		t.Error("the old content was stored")
	}
}

func TestRewindOfOddWrites(t *testing.T) {
	for name, c := range map[string]struct {
		appending, written, killed bool
		theirs, want               string
		fails, displaced           bool
	}{
		"refused, then installed by the user": {theirs: "new", want: "new"},
		"killed, then changed":                {killed: true, theirs: "theirs", want: "old", displaced: true},
		"appended to by both":                 {appending: true, written: true, theirs: "old new theirs", want: "old", displaced: true},
		"appended to, then rewritten":         {appending: true, written: true, theirs: "something else", want: "something else", fails: true},
	} {
		p := newProject(t)
		s, path := must(p.NewSession()), p.Root+"/file"
		check(t, os.WriteFile(path, []byte("old"), 0o644))
		check(t, s.BeginTurn("one"))
		if c.written {
			writeAsTool(t, s, path, " new", c.appending)
		} else if check(t, s.Snapshot(path, false)); !c.killed {
			check(t, s.Written(path))
		}
		check(t, os.WriteFile(path, []byte(c.theirs), 0o644))
		plan := must(s.PlanRewind(0))
		if err := plan.Restore(); (err != nil) != c.fails || string(must(os.ReadFile(path))) != c.want {
			t.Errorf("%s: %q, %v", name, must(os.ReadFile(path)), err)
		}
		if c.displaced && string(must(os.ReadFile(plan.Files[0].Displaced))) != c.theirs {
			t.Errorf("%s: their content was not kept", name)
		}
		s.Close()
	}
}
