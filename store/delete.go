package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"crucible/store/internal/chunks"
	"crucible/store/internal/tree"
)

// Delete removes a session that no process has open. Collect then frees the contents that it kept.
func (p Project) Delete(id string) error {
	s := &Session{ID: id, project: p, kept: p.newKept()}
	if err := s.lock(0); err != nil {
		return err
	}
	defer s.Close()
	return os.Rename(s.file.Name(), p.path(id+".deleted"))
}

// DeleteOlder deletes the sessions that were last used before a time, but for those that are open.
func (p Project) DeleteOlder(limit time.Time) (deleted, open []string, err error) {
	all, err := p.sessionFiles()
	for _, info := range all {
		if !info.Updated.Before(limit) {
			continue
		}
		switch failure := p.Delete(info.ID); {
		case failure == nil:
			deleted = append(deleted, info.ID)
		case errors.Is(failure, ErrSessionLocked):
			open = append(open, info.ID)
		case !errors.Is(failure, ErrUnknownSession): // another process was quicker
			err = errors.Join(err, failure)
		}
	}
	return deleted, open, err
}

// Collect frees all that only deleted sessions kept. It can be repeated after a failure or a kill.
func (p Project) Collect(ctx context.Context) error {
	if p.dir == "" || isMissing(p.dir) {
		return nil
	}
	store := &p.newKept().chunks
	if err := store.Use(ctx, func() error { return p.collect(ctx, store) }); err != nil {
		return fmt.Errorf("not all the room in %s is freed: %w. Mend the cause, and run crucible sessions prune", p.dir, err)
	}
	return nil
}

func (p Project) collect(ctx context.Context, store *chunks.Store) error {
	entries, err := os.ReadDir(p.dir)
	if err != nil {
		return err
	}
	inUse, released := map[chunks.Hash]bool{}, map[chunks.Hash]bool{}
	var deleted []string
	for _, entry := range entries {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if id, ok := strings.CutSuffix(entry.Name(), ".deleted"); ok {
			deleted = append(deleted, id)
			mark(store, p.path(entry.Name()), released)
		} else if !strings.HasSuffix(entry.Name(), ".jsonl") {
			continue
		} else if err := mark(store, p.path(entry.Name()), inUse); err != nil && !isAbsent(err) {
			return fmt.Errorf("cannot tell what %s still needs: %w", p.path(entry.Name()), err)
		}
	}
	// Format 1 kept displaced content among its snapshots, where no record names it.
	for hash := range released {
		if !inUse[hash] {
			os.Remove(p.blobPath(hash))
		}
	}
	if left, err := p.sessionFiles(); len(left) == 0 && err == nil {
		os.RemoveAll(p.path("snapshots"))
	}
	for _, id := range deleted {
		for _, suffix := range []string{".kept", ".state.json", ".state.json.saving", ".deleted"} {
			if err := os.RemoveAll(p.path(id + suffix)); err != nil {
				return err
			}
		}
	}
	if latest, _ := os.ReadFile(p.latestTreePath()); !inUse[chunks.ParseHash(string(latest))] {
		if err := os.Remove(p.latestTreePath()); err != nil && !isAbsent(err) {
			return err
		}
	}
	chunks.SyncFolder(p.dir) // after a power cut, no session may come back without its contents
	chunks.SyncFolder(store.Dir)
	return store.Sweep(ctx, inUse)
}

// mark adds the contents that a session file needs. Of its trees that is only the last one.
func mark(store *chunks.Store, path string, inUse map[chunks.Hash]bool) error {
	file, err := openRegular(path, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	trees := []string{""}
	if _, err := scan(file, 0, func(r record) {
		if r.File != nil {
			inUse[chunks.ParseHash(r.File.Hash)], inUse[chunks.ParseHash(r.File.Next)] = true, true
		} else if r.Type == "checkpoint" {
			trees = append(trees, r.Changes)
			trees[0] = r.Tree
		}
	}, "session", "snapshot", "written", "checkpoint"); err != nil {
		return err
	}
	for _, name := range trees {
		hash := chunks.ParseHash(name)
		top, err := tree.Load(store, hash)
		if errors.Is(err, chunks.ErrDamaged) {
			continue
		} else if err != nil {
			return err
		}
		inUse[hash] = true
		top.Each(func(n *tree.Node) { inUse[n.Hash] = true })
	}
	return nil
}
