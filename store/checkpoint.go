package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"crucible/perm"
	"crucible/store/internal/chunks"
	"crucible/store/internal/tree"
)

const (
	latestTreeFile  = "latest-tree"
	maxCoveredFiles = 50_000
	maxCoveredBytes = 512 << 20
	// pulse is how long a span stays open after its last command. That is too short for a person to act
	// in, and spares a quick run of commands a scan each. It is also how often an open span touches the
	// session file, whose time then tells when crucible was killed.
	pulse = 100 * time.Millisecond
)

// A Scope says what checkpoints cover. Its functions may be nil.
type Scope struct {
	Roots func() perm.Roots // the project and the added directories
	// Ignore is given the .gitignore text of each folder from a root down. Its result takes the
	// names that lead from that root to a file or a folder.
	Ignore func(texts []string) func(names []string, folder bool) bool
	Notice func(string)
}

// A watch is the state of a session's checkpoints. A span is the time from a checkpoint that is open
// to the next one: what changes in it counts as the work of commands.
type watch struct {
	sync.Mutex // taken before the lock of the chunks
	scope      Scope
	ctx        context.Context // of the turn that is watched, or else nil
	running    int             // the commands that have not ended
	lastEnded  time.Time
	timer      *time.Timer // for tick

	tree   *tree.Node // of the last checkpoint; nil until it is needed
	hash   chunks.Hash
	opened time.Time // zero unless a span is open
	until  time.Time // when the open span should have been closed, if that failed or crucible was killed
	told   bool      // the user knows what is not covered
}

// Watch takes checkpoints around commands until EndWatch. When ctx ends, a checkpoint gets one more second.
func (s *Session) Watch(ctx context.Context, scope Scope) {
	if s.file == nil {
		return
	}
	longer, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, func() { cancel(context.Cause(ctx)) }) })
	s.watch.Lock()
	defer s.watch.Unlock()
	s.watch.scope, s.watch.ctx = scope, longer
}

// EndWatch records what the turn's last commands changed. If that fails, the next turn or rewind tries again.
func (s *Session) EndWatch() error {
	s.watch.Lock()
	defer s.watch.Unlock()
	err := s.closeSpan(false, "")
	s.watch.ctx, s.watch.running = nil, 0
	return err
}

// BeforeCommand makes what changes from now on count as the turn's work, until done is called or the
// turn ends. Call Sync before the command starts.
func (s *Session) BeforeCommand(context.Context) (done func(), err error) {
	w := s.watch
	w.Lock()
	defer w.Unlock()
	if w.ctx == nil {
		return func() {}, nil
	} else if err := s.openSpan(); err != nil {
		return nil, fmt.Errorf(`%w. With "checkpoints": false in config.json, commands run without that`, err)
	}
	w.running++
	return sync.OnceFunc(func() {
		w.Lock()
		defer w.Unlock()
		w.running, w.lastEnded = w.running-1, time.Now()
	}), nil
}

// watchesCommand reports whether checkpoints will surround a command that was allowed. One with a lone &
// may leave a process behind, so it counts as running until the turn ends.
func (s *Session) watchesCommand(line string) bool {
	s.watch.Lock()
	defer s.watch.Unlock()
	others := strings.NewReplacer("&&", "", ">&", "", "<&", "", "&>", "", "|&", "")
	if s.watch.ctx != nil && strings.Contains(others.Replace(line), "&") {
		s.watch.running++
	}
	return s.watch.ctx != nil
}

// Pause brackets a question to the user. What changes until resume is called is a person's work.
func (s *Session) Pause() (resume func()) {
	s.settle() // after a failure, the next checkpoint closes the span as of now
	return func() {
		s.watch.Lock()
		defer s.watch.Unlock()
		if s.watch.running > 0 {
			s.openSpan()
		}
	}
}

func (s *Session) tick() {
	w := s.watch
	w.Lock()
	defer w.Unlock()
	switch idle := time.Since(w.lastEnded); {
	case w.ctx == nil || w.opened.IsZero() || !w.until.IsZero():
	case w.running > 0:
		os.Chtimes(s.file.Name(), time.Time{}, time.Now())
		w.timer.Reset(pulse)
	case idle < pulse:
		w.timer.Reset(pulse - idle)
	default:
		s.closeSpan(false, "")
	}
}

// settle closes the span that is open, if any. Between turns that is one which a kill or a failure left.
func (s *Session) settle() error {
	s.watch.Lock()
	defer s.watch.Unlock()
	return s.closeSpan(false, "")
}

// openSpan does nothing if a span is open for the same folders. Like all below, it needs the watch locked.
func (s *Session) openSpan() error {
	w := s.watch
	if covered, _ := s.folders(); !w.opened.IsZero() && w.until.IsZero() && slices.Equal(covered, w.tree.Names()) {
		return nil
	}
	w.timer = time.AfterFunc(pulse, s.tick)
	return s.checkpoint(true, "")
}

// closeSpan also comes on each side of a file tool's write, so that the changes of a file are recorded
// in order and once each. A command that is running then gets a new span, by reopen.
func (s *Session) closeSpan(reopen bool, written string) error {
	if now := time.Now(); s.watch.opened.IsZero() {
		return nil
	} else if err := s.checkpoint(reopen, written); err != nil {
		s.watch.until = cmp.Or(s.watch.until, now)
		return fmt.Errorf("cannot record what the last commands changed: %w", err)
	}
	return nil
}

// folders returns the roots that can be covered, but for those inside another, and the rest.
func (s *Session) folders() (covered, refused []string) {
	roots := perm.Roots{Project: s.project.Root}
	if s.watch.scope.Roots != nil {
		roots = s.watch.scope.Roots()
	}
	userHome, _ := roots.Resolve("~") // empty if there is none
	for _, root := range slices.Sorted(slices.Values(append([]string{roots.Project}, roots.Added...))) {
		switch parent := filepath.Dir(root); {
		case slices.Contains([]string{"/", "/root", "/home", "/Users", userHome}, root), parent == "/home", parent == "/Users":
			refused = append(refused, root)
		case !slices.ContainsFunc(covered, func(other string) bool { return perm.Within(other, root) }):
			covered = append(covered, root)
		}
	}
	return covered, refused
}

// checkpoint records the folders as they are, with what changed in the span that this ends. The
// change of the path written is left out, as its own records have it.
func (s *Session) checkpoint(open bool, written string) error {
	w, ctx := s.watch, cmp.Or(s.watch.ctx, context.Background())
	r := record{Type: "checkpoint", Open: open, Running: !open && w.running > 0, Until: w.until.UTC()}
	covered, refused := s.folders()
	return s.chunks.Use(ctx, func() error {
		last, lastHash, err := s.lastTree()
		if err != nil {
			return err
		}
		ends := !w.opened.IsZero()
		if ends && last != nil && !open { // the same folders as at its start
			covered = last.Names()
		}
		home, _ := perm.Roots{}.Resolve(filepath.Dir(filepath.Dir(s.project.dir)))
		scanner := tree.Scanner{Store: s.chunks, MaxFiles: maxCoveredFiles, MaxBytes: maxCoveredBytes, Exclude: home, Ignore: w.scope.Ignore}
		now, err := scanner.Scan(ctx, covered, last)
		if r.Tree = lastHash; err == nil && now != last {
			if r.Tree, err = now.Save(s.chunks); err == nil && ends && last != nil {
				r.Changes, err = tree.Diff(last, now, written).Save(s.chunks)
				r.Shared = s.othersWroteSince(w.opened)
			}
		}
		over := slices.Concat(refused, now.LeftOut(tree.OverLimit))
		uncovered := append(now.LeftOut(tree.Ignored, tree.Unreadable), over...)
		r.Uncovered, r.Over, r.Lost = uncovered[:min(len(uncovered), 10)], len(over) > 0, ends && last == nil
		if err == nil {
			err = s.commit(r)
		}
		if err != nil {
			return err
		}
		if r.Tree != lastHash {
			os.WriteFile(s.project.path(latestTreeFile), r.Tree[:], 0o600) // only to save time
		}
		if r.Over && !w.told && w.scope.Notice != nil {
			w.scope.Notice(fmt.Sprintf("rewind cannot undo what commands do in %s: checkpoints cover up to 50,000 files and 512 MB, "+
				"and never / or a home directory", strings.Join(firstOf(over, 5), ", ")))
		}
		w.tree, w.hash, w.told = now, r.Tree, w.told || r.Over
		if w.opened, w.until = (time.Time{}), (time.Time{}); open {
			w.opened = time.Now()
		}
		return nil
	})
}

// othersWroteSince reports whether another run was busy in the project, and so may have made a change.
func (s *Session) othersWroteSince(moment time.Time) bool {
	ids, _ := s.project.ids(".jsonl")
	return slices.ContainsFunc(ids, func(id string) bool {
		other, _ := tree.Lstat(s.project.path(id + ".jsonl"))
		return id != s.ID && other.Changed > moment.UnixNano()
	})
}

func (p Project) latestTree() (hash chunks.Hash) {
	data, _ := os.ReadFile(p.path(latestTreeFile))
	copy(hash[:], data)
	return hash
}

// lastTree returns the tree that spares a scan most of its reading: this session's last, or else the
// project's, or nil. A sweep keeps the first, and forgets the second unless it keeps it.
func (s *Session) lastTree() (*tree.Node, chunks.Hash, error) {
	hash := s.watch.hash
	if s.watch.tree != nil && s.chunks.Has(hash) {
		return s.watch.tree, hash, nil
	} else if s.watch.opened.IsZero() {
		hash = s.project.latestTree()
	}
	last, err := tree.Load(s.chunks, hash)
	if errors.Is(err, chunks.ErrDamaged) {
		return nil, chunks.Hash{}, nil
	}
	return last, hash, err
}

// commit puts contents on disk, and then writes the record that names them. It runs inside Use, so
// that no sweep comes between the two.
func (s *Session) commit(r record) error {
	if err := s.chunks.Commit(); err != nil {
		return err
	}
	return s.write(r)
}
