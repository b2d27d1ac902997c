package store

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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
	if len(plan.Files) != 1 || string(must(io.ReadAll(s.chunks.Open(plan.Files[0].source)))) != "old\n" {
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

// TestFormat1Rewinds moves a session that release 1.5.0 wrote at /tmp/sample2, goes on in it, and rewinds both parts.
func TestFormat1Rewinds(t *testing.T) {
	p, sample := newProject(t), must(filepath.Glob("testdata/v1-rewind/home/projects/*"))[0]
	check(t, os.CopyFS(p.Root, os.DirFS("testdata/v1-rewind/project")))
	check(t, os.CopyFS(p.dir, os.DirFS(sample)))
	id := must(p.Sessions(1))[0].ID
	old := bytes.ReplaceAll(must(os.ReadFile(p.path(id+".jsonl"))), []byte("/tmp/sample2"), []byte(p.Root))
	check(t, os.WriteFile(p.path(id+".jsonl"), old, 0o600))
	s, _, err := p.OpenSession(id)
	check(t, err)
	defer s.Close()
	commandTurn(t, s, Scope{}, `echo later >>log.txt; rm -r a.txt new`)
	check(t, p.free(t.Context()))
	plan := must(s.PlanRewind(1))
	check(t, plan.Restore())
	if got := sh(t, p.Root, `ls; cat a.txt log.txt; test ! -x a.txt`); got != "a.txt\nlog.txt\none\nstart\n" || slices.ContainsFunc(plan.Files, func(u FileUndo) bool { return u.Changed }) {
		t.Errorf("%q after %+v", got, plan.Files)
	}
	if added, kept := bytes.CutPrefix(must(os.ReadFile(p.path(id+".jsonl"))), old); !kept || bytes.Count(added, []byte(`"version":2`)) != 1 {
		t.Errorf("the file goes on with %s", added)
	}
	s.Close()
	if check(t, p.Delete(t.Context(), id)); !isMissing(p.path("snapshots")) {
		t.Error("the snapshots outlive their session")
	}
}

func TestTheSessionUsedLastComesFirst(t *testing.T) {
	p, ahead := newProject(t), time.Now().Add(time.Hour)
	var paths []string
	for _, prompt := range []string{"older", "newer"} {
		s := must(p.NewSession())
		check(t, s.BeginTurn(prompt))
		check(t, s.AddMessage(llm.Message{Role: llm.User, Content: strings.Repeat("long ", 5000)}))
		s.Close()
		paths = append(paths, s.file.Name())
	}
	check(t, os.Chtimes(paths[0], ahead, ahead))
	if listed := must(p.Sessions(2)); listed[0].Prompt != "newer" || listed[1].Updated.After(time.Now()) {
		t.Errorf("with the file dated ahead: %+v", listed)
	}
	check(t, appendTo(paths[0], marshal(record{Type: "usage", Time: ahead}), 0o600))
	check(t, os.Chtimes(paths[0], ahead, ahead))
	if listed := must(p.Sessions(2)); listed[0].Prompt != "newer" {
		t.Errorf("with its records dated ahead too: %+v", listed)
	}
}

func TestSeenFollowsTheConversationAndUsageDoesNot(t *testing.T) {
	s := must(newProject(t).NewSession())
	defer s.Close()
	for _, hash := range []string{"first", "second"} {
		check(t, errors.Join(s.BeginTurn("turn"), s.AddSeen(Seen{"/f", hash, true}), s.AddUsage("m", llm.Usage{Input: 5}, true)))
	}
	must(must(s.PlanRewind(2)).Record(false, true))
	tokens := 0
	check(t, s.EachUsage(func(_ string, usage llm.Usage) { tokens += usage.Input }))
	if seen := must(s.Seen()); seen["/f"] != (Seen{"/f", "first", true}) || tokens != 10 {
		t.Errorf("%+v, %d tokens", seen, tokens)
	}
}

func TestAForkLeavesAnUnfinishedWriteAlone(t *testing.T) {
	s, root := openedIn(t, `echo old >f`)
	check(t, errors.Join(s.BeginTurn("turn"), s.BeforeWrite(root+"/f", "new", false)))
	if _, _, err := s.project.Fork(s.ID); !errors.Is(err, ErrSessionLocked) {
		t.Errorf("during the write: %v", err)
	}
	check(t, s.Written(root+"/f"))
	fork, _, err := s.project.Fork(s.ID)
	check(t, err)
	if fork.Discard(); len(must(s.project.Sessions(9))) != 1 {
		t.Error("a copy without a turn of its own was kept")
	}
}

func TestAForkThatOnlyRewoundIsKept(t *testing.T) {
	s, _ := openedIn(t, `echo old >f`)
	commandTurn(t, s, Scope{}, `echo new >f`)
	fork, _, err := s.project.Fork(s.ID)
	check(t, err)
	must(must(fork.PlanRewind(0)).Record(false, true))
	if fork.Discard(); isMissing(fork.file.Name()) {
		t.Error("the fork is gone, and the record of its rewind with it")
	}
}

// interrupting runs a function the first time that someone asks whether it has ended.
type interrupting struct {
	context.Context
	once func()
}

func (c interrupting) Err() error {
	c.once()
	return nil
}

func TestASweepSparesAForkOfASessionThatIsDeletedMeanwhile(t *testing.T) {
	s, root := openedIn(t, `echo old >f`)
	commandTurn(t, s, Scope{}, `echo new >f`)
	s.Close()
	p := s.project
	check(t, os.WriteFile(p.path("0-marked-first.jsonl"), nil, 0o600))
	var fork *Session
	check(t, p.free(interrupting{context.Background(), sync.OnceFunc(func() {
		var err error
		fork, _, err = p.Fork(s.ID)
		check(t, errors.Join(err, p.discard(s.ID)))
	})}))
	defer fork.Close()
	check(t, p.free(t.Context()))
	if check(t, must(fork.PlanRewind(0)).Restore()); string(must(os.ReadFile(root+"/f"))) != "old\n" {
		t.Error("the file is not back")
	}
}
