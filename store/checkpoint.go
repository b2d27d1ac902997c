package store

import (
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

// A checkpoint covers at most this much.
const (
	maxCoveredFiles = 50_000
	maxCoveredBytes = 512 << 20
)

// A Scope says what checkpoints cover. Its functions may be nil.
type Scope struct {
	Roots func() perm.Roots // the project and the added directories
	// Ignore is given the .gitignore text of each folder from a root down. Its result takes the
	// names that lead from that root to a file or a folder.
	Ignore func(texts []string) func(names []string, folder bool) bool
	Notice func(string)
}

// kept is what a session knows of its stored contents. A span is the time from a checkpoint that is
// open to the next one: what changes in it counts as the work of commands.
type kept struct {
	chunks chunks.Store

	mu         sync.Mutex // for the rest; it is taken before the lock of chunks
	scope      Scope
	watch      *Watch          // of the running turn
	appended   map[string]bool // the files whose last write was an append
	tree       *tree.Node      // of the last checkpoint; nil until it is needed
	hash       chunks.Hash     // of that tree
	open       bool
	until      time.Time    // when the open span should have been closed, if that failed or crucible was killed
	unfinished []*fileState // the snapshots of writes that a kill cut short
	told       bool         // the user knows what is not covered
}

func (p Project) newKept() *kept {
	return &kept{chunks: chunks.Store{Dir: p.path("packs")}, appended: map[string]bool{}}
}

// folders returns the roots that can be covered, but for those inside another, and the rest.
func (s *Session) folders() (covered, refused []string) {
	roots := perm.Roots{Project: s.project.Root}
	if s.kept.scope.Roots != nil {
		roots = s.kept.scope.Roots()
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
// change of the path written is left out, as its own records have it. The caller holds kept.mu.
func (s *Session) checkpoint(ctx context.Context, r record, written string) error {
	k := s.kept
	covered, refused := s.folders()
	return s.use(ctx, func() error {
		last, lastHash, err := s.lastTree()
		if err != nil {
			return err
		}
		ends := k.open && last != nil && lastHash == k.hash
		if ends && !r.Open { // the same folders as at its start
			covered = nil
			for _, root := range last.Children {
				covered = append(covered, root.Name)
			}
		}
		home, _ := perm.Roots{}.Resolve(filepath.Dir(filepath.Dir(s.project.dir)))
		scanner := tree.Scanner{Store: &k.chunks, MaxFiles: maxCoveredFiles, MaxBytes: maxCoveredBytes, Exclude: home, Ignore: k.scope.Ignore}
		now, err := scanner.Scan(ctx, covered, last)
		hash := lastHash
		if err == nil && now != last {
			hash, err = now.Save(&k.chunks)
		}
		if err == nil && ends {
			r.Changes, err = s.saveChanges(tree.Diff(last, now, written))
		} else if k.open {
			r.Changes = "lost" // with the tree at the start of the span
		}
		if err != nil {
			return err
		}
		over := slices.Concat(refused, now.Paths("", func(n *tree.Node) bool { return n.Skipped == tree.OverLimit }))
		r.Uncovered = append(refused, now.Paths("", func(n *tree.Node) bool { return n.Skipped > tree.Special })...)
		r.Uncovered = r.Uncovered[:min(len(r.Uncovered), 10)]
		r.Type, r.Tree, r.Until, r.Over = "checkpoint", hash.String(), k.until.UTC(), len(over) > 0
		if err := s.commit(r); err != nil {
			return err
		}
		if hash != lastHash {
			os.WriteFile(s.project.latestTreePath(), []byte(r.Tree), 0o600) // only to save time
		}
		if r.Over && !k.told && k.scope.Notice != nil {
			k.scope.Notice(fmt.Sprintf("rewind cannot undo what commands do in %s: checkpoints cover up to 50,000 files and 512 MB, "+
				"and never / or a home directory", listSome(over)))
		}
		k.tree, k.hash, k.open, k.until, k.told = now, hash, r.Open, time.Time{}, k.told || r.Over
		return nil
	})
}

func (s *Session) saveChanges(changes *tree.Node) (string, error) {
	if len(changes.Children) == 0 {
		return "", nil
	}
	hash, err := changes.Save(&s.kept.chunks)
	return hash.String(), err
}

func (p Project) latestTreePath() string { return p.path("packs", "latest") }

// lastTree returns the tree that spares a scan most of its reading: this session's last, or else the
// project's. A sweep keeps the first, and forgets the second unless it keeps it.
func (s *Session) lastTree() (*tree.Node, chunks.Hash, error) {
	k := s.kept
	if k.tree != nil && k.chunks.Has(k.hash) {
		return k.tree, k.hash, nil
	}
	hash := k.hash
	if !k.open {
		latest, _ := os.ReadFile(s.project.latestTreePath())
		hash = chunks.ParseHash(string(latest))
	}
	last, err := tree.Load(&k.chunks, hash)
	if errors.Is(err, chunks.ErrDamaged) {
		return nil, chunks.Hash{}, nil
	}
	return last, hash, err
}

// settle closes a span that was left open by a kill or a failure. The caller holds kept.mu.
func (s *Session) settle(ctx context.Context, written string) error {
	if s.kept.until.IsZero() {
		return nil
	}
	if err := s.checkpoint(ctx, record{}, written); err != nil {
		return fmt.Errorf("cannot record what the last commands changed: %w", err)
	}
	return nil
}

func (s *Session) lockAndSettle() error {
	if s.file == nil {
		return nil
	}
	s.kept.mu.Lock()
	defer s.kept.mu.Unlock()
	return s.settle(context.Background(), "")
}

func listSome(paths []string) string {
	if len(paths) > 5 {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:5], ", "), len(paths)-5)
	}
	return strings.Join(paths, ", ")
}
