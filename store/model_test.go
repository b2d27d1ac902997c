package store

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var seeds = flag.Uint64("seeds", 6, "how many seeds the model test tries")

// A picture is a folder as a map from each path to its mode and its content.
type picture map[string]string

func pictureOf(root string) picture {
	all := picture{}
	filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		content, _ := os.Readlink(path)
		if entry.Type().IsRegular() {
			content = string(must(os.ReadFile(path)))
		}
		all[path] = must(entry.Info()).Mode().String() + " " + content
		return nil
	})
	return all
}

// A delta is what one party did to one path.
type delta struct {
	turn         int // the turns that had begun
	person       bool
	path, before string
}

// A game plays the agent and a person against one session, and keeps a plain log of both.
type game struct {
	*testing.T
	*rand.Rand
	project Project
	session *Session
	log     []delta
	turns   int
	written int
	over    bool
}

func (g *game) logged(person bool, act func()) {
	before := pictureOf(g.project.Root)
	act()
	after := pictureOf(g.project.Root)
	for path := range after {
		before[path] += ""
	}
	for path, was := range before {
		if was != after[path] {
			g.log = append(g.log, delta{g.turns, person, path, was})
		}
	}
}

func (g *game) text() string {
	g.written++
	return fmt.Sprintf("text %03d", g.written) + strings.Repeat(".", g.IntN(2)*g.IntN(20))
}

// file picks a name that is never a folder. The person has one in each folder to themself.
func (g *game) file(names ...string) string {
	return filepath.Join(g.project.Root, []string{"", "", "d", "d/e"}[g.IntN(4)], names[g.IntN(len(names))])
}

func isRegular(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}

// disturb does what a command or a person might.
func (g *game) disturb(kinds int, names ...string) {
	path := g.file(names...)
	os.MkdirAll(filepath.Dir(path), 0o755)
	switch kind := g.IntN(kinds); {
	case kind == 0 || !isRegular(path): // as sed -i does
		check(g.T, os.WriteFile(path+"~", []byte(g.text()), 0o644))
		check(g.T, os.Rename(path+"~", path))
	case kind == 1:
		info := must(os.Stat(path))
		check(g.T, os.WriteFile(path, []byte(g.text()), 0))
		check(g.T, os.Chtimes(path, info.ModTime(), info.ModTime()))
	case kind == 2:
		check(g.T, os.Remove(path))
	case kind == 3:
		check(g.T, os.Chmod(path, must(os.Stat(path)).Mode()^0o110))
	case kind == 4:
		check(g.T, os.Remove(path))
		check(g.T, os.Symlink(g.text(), path))
	case kind == 5:
		os.Rename(path, g.file(names...))
	default:
		check(g.T, os.RemoveAll(filepath.Join(g.project.Root, "d")))
	}
}

func (g *game) reopen() {
	g.session.Close()
	var err error
	g.session, _, err = g.project.OpenSession(g.session.ID)
	check(g.T, err)
	must(g.session.Recover(Scope{}))
}

func (g *game) playTurn() {
	s := g.session
	check(g.T, s.BeginTurn("turn"))
	g.turns++
	s.Watch(context.Background(), Scope{})
	background := g.IntN(4) == 0
	if background {
		must(s.BeforeCommand(context.Background()))
	}
	for range g.IntN(6) {
		switch path, appending := g.file("a", "b"), g.IntN(3) == 0; g.IntN(12) {
		case 0, 1, 2:
			if isRegular(path) || isMissing(path) {
				g.logged(false, func() { writeAsTool(g.T, s, path, g.text(), appending) })
			}
		case 3:
			resume := s.Pause()
			g.logged(true, func() { g.disturb(3, "own", "own", "a") })
			resume()
		case 4: // killed during a write, which the resume must take back
			if isRegular(path) {
				before, text := pictureOf(g.project.Root), g.text()+" and more"
				check(g.T, s.BeforeWrite(path, text, false))
				file := must(os.OpenFile(path, os.O_WRONLY, 0))
				must(file.WriteString(text[:8]))
				file.Close()
				if g.reopen(); !maps.Equal(before, pictureOf(g.project.Root)) {
					g.Fatalf("%s was not mended", path)
				}
				return
			}
		default:
			done := must(s.BeforeCommand(context.Background()))
			check(g.T, s.AddVerdict("id", Decision{Tool: "bash", Verdict: "allow"}))
			if g.logged(false, func() { g.disturb(7, "a", "b") }); g.IntN(10) == 0 {
				g.reopen() // killed during the command
				return
			}
			check(g.T, s.AddOutcome("id", "ok", false))
			done()
		}
	}
	check(g.T, s.EndWatch())
}

// rewind checks that each path which only the agent changed comes back, that each which only the
// person changed stays, and that what a person left is never overwritten unannounced or unkept.
func (g *game) rewind() {
	turn, start := 1+g.IntN(g.turns), pictureOf(g.project.Root)
	want, both, lastByPerson := maps.Clone(start), map[string]bool{}, map[string]bool{}
	mine := map[string]bool{}
	for _, d := range g.log {
		switch {
		case d.turn < turn:
		case d.person:
			both[d.path], lastByPerson[d.path] = mine[d.path], true
		case !mine[d.path]:
			mine[d.path], want[d.path] = true, d.before
			fallthrough
		default:
			lastByPerson[d.path] = false
		}
	}
	plan := must(g.session.PlanRewind(turn))
	if err := plan.Restore(); err != nil {
		// An append keeps no copy, so it cannot be undone once a person has rewritten the file.
		path, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "cannot restore "), ": crucible only appended")
		if !both[path] || pictureOf(g.project.Root)[path] != start[path] {
			g.Fatal(err)
		}
		g.over = true
		return
	}
	for _, file := range plan.Files {
		_, content, _ := strings.Cut(start[file.Path], " ")
		if file.Changed && !both[file.Path] {
			g.Fatalf("%s counts as changed by someone else", file.Path)
		}
		if theirs := lastByPerson[file.Path] && strings.HasPrefix(start[file.Path], "-") && !strings.HasSuffix(want[file.Path], " "+content); theirs &&
			(!file.Changed || string(must(os.ReadFile(file.Displaced))) != content) {
			g.Fatalf("the person's %s is lost", file.Path)
		}
	}
	got := pictureOf(g.project.Root)
	for path := range got {
		want[path] += ""
	}
	for path := range want {
		holdsFiles := slices.ContainsFunc(slices.Collect(maps.Keys(got)), func(p string) bool { return strings.HasPrefix(p, path+"/") })
		// Where the agent's part came to nothing, the person's version is the one to stay or to come back.
		spared := both[path] && (got[path] == start[path] ||
			slices.ContainsFunc(g.log, func(d delta) bool { return d.path == path && d.before == got[path] }))
		if got[path] != want[path] && !spared && !holdsFiles {
			g.Fatalf("after a rewind to turn %d, %s is %q, want %q\nlog: %+v", turn, path, got[path], want[path], g.log)
		}
	}
	conversation := g.IntN(2) == 0
	must(plan.Record(true, conversation))
	undone := map[string]bool{} // from the agent's first change on, a person's went too
	g.log = slices.DeleteFunc(g.log, func(d delta) bool {
		undone[d.path] = undone[d.path] || d.turn >= turn && !d.person
		return undone[d.path]
	})
	for path := range got { // a folder that stays for the person's sake is now theirs
		if got[path] != want[path] {
			g.log = append(g.log, delta{g.turns, true, path, want[path]})
		}
	}
	if conversation {
		g.turns = turn - 1
	}
	for i := range g.log {
		g.log[i].turn = min(g.log[i].turn, g.turns)
	}
}

// TestNothingIsLost mixes edits, commands, a person's changes, kills, prunes and rewinds.
func TestNothingIsLost(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			g := &game{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), project: newProject(t)}
			g.session = must(g.project.NewSession())
			defer func() { g.session.Close() }()
			for range 16 {
				switch move := g.IntN(10); {
				case g.over:
					return
				case move < 2:
					g.logged(true, func() { g.disturb(3, "own", "a", "b") })
				case move == 2:
					check(t, g.project.free(t.Context()))
				case move < 8 || g.turns == 0:
					g.playTurn()
				default:
					g.rewind()
				}
			}
			if g.turns > 0 && !g.over {
				g.rewind()
			}
		})
	}
}
