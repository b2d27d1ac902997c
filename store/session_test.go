package store

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"crucible/llm"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newProject(t *testing.T) Project {
	p := Home(t.TempDir()).Project(must(filepath.EvalSymlinks(t.TempDir())))
	check(t, os.MkdirAll(p.dir, 0o700))
	return p
}

func contents(messages []llm.Message) string {
	var parts []string
	for _, message := range messages {
		parts = append(parts, message.Content)
	}
	return strings.Join(parts, "|")
}

// TestFormat1 opens a home that release 1.5.0 wrote, for a project at /tmp/sample.
func TestFormat1(t *testing.T) {
	home := Home(t.TempDir())
	check(t, os.CopyFS(string(home), os.DirFS("testdata/v1/home")))
	p := home.Project("/tmp/sample")

	config, warnings, err := home.LoadConfig()
	if err != nil || warnings != nil || config.Model != "sample" {
		t.Errorf("config: %+v, %v, %v", config, warnings, err)
	}
	settings, _, err := Project{Root: "testdata/v1/project"}.LoadSettings()
	if err != nil || settings.Grants() == "" || !p.Trusts(settings) {
		t.Errorf("the trust does not hold for %+v: %v", settings, err)
	}
	if !bytes.Contains(home.PriceCache().Load("http://127.0.0.1:4000"), []byte("sample")) {
		t.Error("the prices are gone")
	}
	listed := must(p.Sessions(9))
	if len(listed) != 1 || listed[0].Prompt != "first" || home.Projects()[0] != p {
		t.Fatalf("sessions: %+v", listed)
	}
	s, past, err := p.OpenSession(listed[0].ID)
	check(t, err)
	defer s.Close()
	if got := contents(past.Messages); past.Damaged != 0 || s.Turns() != 3 || !strings.Contains(got, "SUMMARY") || !strings.HasSuffix(got, "**Next:** ship") || strings.Contains(got, "undone") {
		t.Errorf("%d turns, %d damaged: %s", s.Turns(), past.Damaged, got)
	}
	if entries, _, _ := p.Audit(s.ID); len(entries) != 3 || entries[1].Outcome != "refused" || s.State().Next != "ship" {
		t.Errorf("audit: %+v, state: %+v", entries, s.State())
	}
	plan := must(s.PlanRewind(1))
	if len(plan.Files) != 1 || string(must(os.ReadFile(p.blobPath(plan.Files[0].blob)))) != "old\n" {
		t.Errorf("rewind: %+v", plan)
	}
}

func TestProjectsNeverShareAFolder(t *testing.T) {
	home, seen := Home(t.TempDir()), map[string]bool{}
	long := "/" + strings.Repeat("long-name/", 30)
	for _, root := range []string{"/a-b", "/a/b", "/b", "/", "/ação", long + "x", long + "y", "/" + strings.Repeat("é", 127)} {
		p := home.Project(root)
		must(p.NewSession()).Close()
		if seen[p.dir] {
			t.Errorf("%s shares %s", root, p.dir)
		}
		seen[p.dir] = true
	}
}

func TestSessionWithoutATurnIsNeitherListedNorKept(t *testing.T) {
	p := newProject(t)
	s := must(p.NewSession())
	if listed := must(p.Sessions(9)); len(listed) != 0 {
		t.Errorf("listed: %v", listed)
	}
	if s.Discard(); len(must(os.ReadDir(p.dir))) != 0 {
		t.Error("the file was kept")
	}
}

func TestRecordsWithoutTheirFieldsAreDamage(t *testing.T) {
	p := newProject(t)
	s := must(p.NewSession())
	check(t, s.AddMessage(llm.Message{Role: llm.User, Content: "kept"}))
	must(s.file.WriteString(`{"type":"message","message":{}}` + "\n" + `{"type":"compaction"}` + "\n" +
		`{"message": {"role": "assistant", "content": "reformatted"}, "type": "message"}` + "\n"))
	s.Close()
	s, past, err := p.OpenSession(s.ID)
	check(t, err)
	if s.Close(); contents(past.Messages) != "kept|reformatted" || past.Damaged != 2 {
		t.Errorf("%+v", past)
	}
}

func TestRecentTokens(t *testing.T) {
	home, start := Home(t.TempDir()), time.Date(2026, 1, 1, 0, 30, 0, 0, time.UTC)
	for hour := range 20 {
		check(t, home.AddTokens(start.Add(time.Duration(hour)*time.Hour), 1))
	}
	got, files := home.RecentTokens(start.Add(19*time.Hour+time.Minute)), must(os.ReadDir(home.Path("tokens")))
	if got != 5 || len(files) > recentHours+1 {
		t.Errorf("%d tokens in %d files", got, len(files))
	}
}

func FuzzReadTimeline(f *testing.F) {
	f.Add(must(os.ReadFile(must(filepath.Glob("testdata/v1/home/projects/*/*.jsonl"))[0])))
	f.Add([]byte("{\"type\":\"rewind\",\"turn\":9}\n\x00\x00{\"type\":\"written\"}\n{\"type\":\"message\",\"x\":1}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		timeline, err := readTimeline(bytes.NewReader(data))
		if err != nil {
			return
		}
		if past, err := timeline.conversation(); err != nil || past.Unmeasured > len(past.Messages) {
			t.Errorf("%+v, %v", past, err)
		}
	})
}
