package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"crucible/perm"
)

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// commandTurn is a turn with one command.
func commandTurn(t *testing.T, s *Session, scope Scope, script string) {
	t.Helper()
	check(t, s.BeginTurn(script))
	s.Watch(context.Background(), scope)
	check(t, s.AddVerdict("id", Decision{Tool: "bash", Target: script, Verdict: "allow", Confined: "work"}))
	done := must(s.BeforeCommand(context.Background()))
	sh(t, s.project.Root, script)
	done()
	check(t, s.EndWatch())
}

func openedIn(t *testing.T, setup string) (*Session, string) {
	p := newProject(t)
	sh(t, p.Root, setup)
	s := must(p.NewSession())
	t.Cleanup(s.Close)
	return s, p.Root
}

func TestRewindUndoesCommands(t *testing.T) {
	t.Parallel()
	const setup = `mkdir -p d/e empty; echo one >a; echo two >d/b; echo three >d/e/c; ln -s a link; ln a twin; chmod 750 d`
	for _, script := range []string{
		`rm -r d empty link`,
		`mv d moved; mv a b`,
		`cp -p a .t; echo ONE >a; touch -r .t a; rm .t`,
		`chmod 0 a; chmod 555 d/e d`,
		`rm -r d; ln -s empty d; echo x >d/b`,
		`rm a; mkdir -p a/x; rm -r d; echo file >d`,
		`rm link; ln -s d link; rm twin`,
		`rm a twin`,
		`ln -f d/b a`,
		`mkdir -p new/deep; echo x >new/deep/f; chmod -R a-w new`,
		`echo x >"$(printf 'odd\nname')"; echo x >"$(printf 'caf\351')" || true`,
	} {
		s, root := openedIn(t, setup)
		before := pictureOf(root)
		commandTurn(t, s, Scope{}, script)
		plan := must(s.PlanRewind(0))
		check(t, plan.Restore())
		if got := pictureOf(root); !maps.Equal(got, before) || len(plan.Commands) != min(1, len(plan.Uncovered)) || slices.ContainsFunc(plan.Files, func(u FileUndo) bool { return u.Changed }) {
			t.Errorf("%s:\n got %q\nwant %q\nplan %+v", script, got, before, plan)
		}
		if !os.SameFile(must(os.Stat(root+"/a")), must(os.Stat(root+"/twin"))) {
			t.Errorf("%s: the hard link is gone", script)
		}
	}
}

func TestOwnersComeBack(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	s, root := openedIn(t, `mkdir d; echo x >d/f; echo y >g; chown -R 12:34 d; chmod 4755 d/f`)
	commandTurn(t, s, Scope{}, `rm -r d; chown 56 g`)
	check(t, must(s.PlanRewind(0)).Restore())
	if got := sh(t, root, `ls -ldn d d/f g | awk '{print $3}'; test -u d/f`); got != "12\n12\n0\n" {
		t.Errorf("the owners are %q", got)
	}
}

func TestWhatIsNotCoveredIsLeftAndNamed(t *testing.T) {
	t.Parallel()
	s, root := openedIn(t, `mkdir .git big small; echo x >.git/HEAD; echo x >small/f; echo secret >.env; echo x >.gitignore`)
	check(t, os.WriteFile(root+"/big/f", make([]byte, 3<<20), 0o644))
	scope := Scope{Ignore: func([]string) func([]string, bool) bool { return func([]string, bool) bool { return true } }}
	commandTurn(t, s, scope, `rm -r big small .env; echo y >.git/HEAD; mkdir -p clone/.git; echo x >clone/f`)
	plan := must(s.PlanRewind(0))
	check(t, plan.Restore())
	if got := sh(t, root, `cat .env small/f .git/HEAD; ls -A clone`); got != "secret\nx\ny\n.git\n" ||
		!slices.Equal(plan.Left, []string{root + "/big", root + "/clone/.git"}) || len(plan.Commands) != 1 {
		t.Errorf("%q after %+v", got, plan)
	}
}

func TestAHomeIsNotCoveredAndThatIsSaidOnce(t *testing.T) {
	t.Parallel()
	s, root := openedIn(t, `echo x >f`)
	added := must(filepath.EvalSymlinks(t.TempDir()))
	var notices []string
	scope := Scope{
		Roots:  func() perm.Roots { return perm.Roots{Project: root, UserHome: root, Added: []string{added}} },
		Notice: func(text string) { notices = append(notices, text) },
	}
	commandTurn(t, s, scope, `rm f; echo x >`+added+`/g`)
	commandTurn(t, s, scope, `true`)
	if plan := must(s.PlanRewind(1)); len(plan.Files) != 1 || plan.Files[0].Path != added+"/g" || len(notices) != 1 || !strings.Contains(notices[0], root) {
		t.Errorf("notices %q, plan %+v", notices, plan)
	}
}

func TestAFileThatWasMovedInIsKept(t *testing.T) {
	t.Parallel()
	s, _ := openedIn(t, `echo precious >../outside; echo x >a; touch -t 202001010000 ../outside a`)
	commandTurn(t, s, Scope{}, `mv ../outside .; mv a b`)
	plan := must(s.PlanRewind(0))
	check(t, plan.Restore())
	for _, file := range plan.Files {
		if kept, _ := os.ReadFile(file.Displaced); (string(kept) == "precious\n") != strings.HasSuffix(file.Path, "outside") || string(kept) == "x\n" {
			t.Errorf("%s: kept %q", file.Path, kept)
		}
	}
}

func TestWhatChangesWhileTheModelThinksIsSpared(t *testing.T) {
	t.Parallel()
	s, root := openedIn(t, `true`)
	check(t, s.BeginTurn("turn"))
	s.Watch(context.Background(), Scope{})
	done := must(s.BeforeCommand(context.Background()))
	sh(t, root, `echo x >ours`)
	for done(); must(s.timeline()).checkpoint.Open; {
		time.Sleep(pulse / 4)
	}
	sh(t, root, `echo x >theirs`)
	check(t, s.EndWatch())
	if changes := must(s.Changes(0)); len(changes) != 1 || changes[0].Path != root+"/ours" {
		t.Errorf("%+v", changes)
	}
}

func TestWhatChangesAfterAKillIsSpared(t *testing.T) {
	t.Parallel()
	s, root := openedIn(t, `echo old >a; echo old >b`)
	check(t, s.BeginTurn("turn"))
	s.Watch(context.Background(), Scope{})
	must(s.BeforeCommand(context.Background()))
	sh(t, root, `echo ours >a`)
	check(t, s.AddOutcome("id", "ok", false))
	s.Close()
	for died := must(os.Stat(s.file.Name())).ModTime(); !must(os.Stat(root + "/b")).ModTime().After(died); {
		sh(t, root, `echo theirs >b`)
	}
	sh(t, root, `echo theirs >new`)
	s, _, err := s.project.OpenSession(s.ID)
	check(t, err)
	defer s.Close()
	if plan := must(s.PlanRewind(0)); len(plan.Files) != 2 || plan.Files[0].Changed || !plan.Files[1].Changed || !slices.Equal(plan.Left, []string{root + "/new"}) {
		t.Errorf("%+v", plan)
	}
}

func TestChanges(t *testing.T) {
	t.Parallel()
	s, root := openedIn(t, `echo old >edited; echo old >gone; echo old >log; echo same >mode`)
	commandTurn(t, s, Scope{}, `echo new >edited; rm gone; mkdir d; ln -s ../log d/link; chmod +x mode`)
	writeAsTool(t, s, root+"/log", "more\n", true)
	writeAsTool(t, s, root+"/made", "made\n", false)
	commandTurn(t, s, Scope{}, `echo later >made`)
	var got []string
	for _, change := range must(s.Changes(1)) {
		before, after, err := change.Contents(100)
		got = append(got, fmt.Sprintf("%s %s %q %q %v", change.Path[len(root):], change.Kind, before, after, err))
	}
	if want := []string{`/d/link created "" "../log" <nil>`, `/edited changed "old\n" "new\n" <nil>`, `/gone removed "old\n" "" <nil>`,
		`/log changed "old\n" "old\nmore\n" <nil>`, `/made created "" "made\n" <nil>`, `/mode changed "same\n" "same\n" <nil>`}; !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
	if _, _, err := must(s.Changes(0))[0].Contents(3); err == nil {
		t.Error("the limit was not kept")
	}
}

func TestRecoverAfterAKillDuringAWrite(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		old, text         string
		appending         bool
		found, want, says string
	}{
		{"old text", "new words here", false, "old text", "old text", "is as it was"},
		{"old text", "new words here", false, "new texts here", "old text", "was half written"},
		{"old text", "new", false, "new text", "old text", "was half written"},
		{"old text", "new", false, "new", "new", "is whole"},
		{"old text", "new", false, "a person's", "a person's", "left as it is"},
		{"old", " and more", true, "old and", "old", "was half written"},
		{"old", " and more", true, "old and more", "old and more", "is whole"},
		{"old", " and more", true, "old, theirs", "old, theirs", "left as it is"},
		{"", "created", false, "crea", "", "was half written"},
	} {
		p := newProject(t)
		s, path := must(p.NewSession()), p.Root+"/f"
		if c.old != "" {
			check(t, os.WriteFile(path, []byte(c.old), 0o644))
		}
		check(t, errors.Join(s.BeginTurn("turn"), s.BeforeWrite(path, c.text, c.appending), os.WriteFile(path, []byte(c.found), 0o644)))
		s.Close()
		s, _, err := p.OpenSession(s.ID)
		check(t, err)
		report := must(s.Recover(Scope{}))
		if got, _ := os.ReadFile(path); string(got) != c.want || !strings.Contains(report, c.says) {
			t.Errorf("%+v: the file holds %q, and the report is %q", c, got, report)
		}
		s.Close()
	}
}

func TestVersionsShareTheirBytesUntilDeleted(t *testing.T) {
	t.Parallel()
	s, root := openedIn(t, `true`)
	p, content := s.project, noise(1, 1<<20)
	check(t, os.WriteFile(root+"/f", content, 0o644))
	check(t, s.BeginTurn("turn"))
	for i := range 10 {
		writeAsTool(t, s, root+"/f", string(slices.Insert(bytes.Clone(content), i*100_000, 'x')), false)
	}
	other := must(p.NewSession())
	check(t, os.WriteFile(root+"/g", noise(2, 1<<20), 0o644))
	commandTurn(t, other, Scope{}, `rm g`)
	if size := sizeOf(p.dir); size > 2<<20+600_000 {
		t.Errorf("the store has %d bytes", size)
	}
	if err := p.Delete(t.Context(), other.ID); !errors.Is(err, ErrSessionLocked) {
		t.Errorf("deleting an open session: %v", err)
	}
	other.Close()
	check(t, errors.Join(p.Delete(t.Context(), other.ID), must(s.PlanRewind(1)).Restore()))
	if size := sizeOf(p.dir); size > 1<<20+600_000 || !bytes.Equal(must(os.ReadFile(root+"/f")), content) {
		t.Errorf("the store has %d bytes, or the file did not come back", size)
	}
	s.Close()
	if check(t, p.Delete(t.Context(), s.ID)); sizeOf(p.dir) > 100 {
		t.Errorf("%d bytes are left", sizeOf(p.dir))
	}
}

func TestWithoutItsCopiesARewindLosesNothing(t *testing.T) {
	t.Parallel()
	s, root := openedIn(t, `echo only >a`)
	commandTurn(t, s, Scope{}, `mv a b; echo more >>b`)
	chunk := s.project.path("snapshots", digest([]byte("only\n"))+".z")
	check(t, os.WriteFile(chunk, bytes.Replace(must(os.ReadFile(chunk)), []byte("only"), []byte("ONLY"), 1), 0o600))
	plan := must(s.PlanRewind(0))
	if err := plan.Restore(); err == nil || !isMissing(root+"/a") || string(must(os.ReadFile(plan.Files[1].Displaced))) != "only\nmore\n" {
		t.Errorf("%v, %+v", err, plan.Files)
	}
	check(t, os.RemoveAll(s.project.path("snapshots")))
	if must(s.PlanRewind(0)).Restore() == nil {
		t.Error("a rewind without the record of the command succeeded")
	}
	commandTurn(t, s, Scope{}, `echo x >c`)
	if check(t, must(s.PlanRewind(0)).Restore()); !isMissing(root + "/c") {
		t.Error("a later turn cannot be rewound")
	}
}

func TestWhatAnotherRunMayHaveWrittenIsKept(t *testing.T) {
	t.Parallel()
	s, root := openedIn(t, `true`)
	other := must(s.project.NewSession())
	defer other.Close()
	check(t, errors.Join(s.BeginTurn("turn"), other.BeginTurn("turn")))
	s.Watch(context.Background(), Scope{})
	must(s.BeforeCommand(context.Background()))
	for began := time.Now(); !must(os.Stat(other.file.Name())).ModTime().After(began); {
		writeAsTool(t, other, root+"/theirs", "another run's", false)
	}
	check(t, s.EndWatch())
	plan := must(s.PlanRewind(0))
	if check(t, plan.Restore()); string(must(os.ReadFile(plan.Files[0].Displaced))) != "another run's" {
		t.Errorf("%+v", plan.Files)
	}
}

func TestAPruneFinishesAnInterruptedDelete(t *testing.T) {
	t.Parallel()
	s, root := openedIn(t, `true`)
	check(t, os.WriteFile(root+"/f", noise(1, 100_000), 0o644))
	commandTurn(t, s, Scope{}, `rm f`)
	s.Close()
	check(t, s.project.discard(s.ID))
	if deleted, _, err := s.project.Prune(t.Context(), time.Time{}); err != nil || deleted != nil || sizeOf(s.project.dir) > 100 {
		t.Errorf("%v, %v, and %d bytes are left", deleted, err, sizeOf(s.project.dir))
	}
}

func TestDeletingASessionOfFormat1KeepsWhatNoRecordNames(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	check(t, os.CopyFS(p.dir, os.DirFS(must(filepath.Glob("testdata/v1-rewind/home/projects/*"))[0])))
	displaced, old := p.path("snapshots", digest([]byte("theirs"))), must(p.Sessions(1))[0].ID
	check(t, os.WriteFile(displaced, []byte("theirs"), 0o600))
	must(p.NewSession()).Close()
	if check(t, p.Delete(t.Context(), old)); !slices.Equal(must(filepath.Glob(p.path("snapshots", "*"))), []string{displaced}) {
		t.Errorf("these are left: %v", must(filepath.Glob(p.path("snapshots", "*"))))
	}
}
