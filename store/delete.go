package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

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

// Collect frees all that only deleted sessions kept. It can be repeated after a failure or a kill.
func (p Project) Collect() error {
	if p.dir == "" || isMissing(p.dir) {
		return nil
	}
	store := &p.newKept().chunks
	return store.Use(context.Background(), func() error {
		entries, err := os.ReadDir(p.dir)
		if err != nil {
			return err
		}
		inUse, released := map[chunks.Hash]bool{}, map[chunks.Hash]bool{}
		var deleted []string
		for _, entry := range entries {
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
		if left, err := p.Sessions(1); len(left) == 0 && err == nil {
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
		return store.Sweep(inUse)
	})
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
