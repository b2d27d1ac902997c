package chunks

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// Sweep frees all but the contents in use. It removes a pack only after the chunks that stay have
// been committed to another, and takes the emptiest first, which needs the least room.
func (s *Store) Sweep(ctx context.Context, inUse map[Hash]bool) error {
	defer func() { s.packs = nil }()
	kept := maps.Clone(inUse)
	for hash := range inUse {
		if s.places[hash].form != list {
			continue
		}
		c, err := s.open(hash)
		if errors.Is(err, ErrDamaged) {
			continue
		} else if err != nil {
			return err
		}
		for _, part := range c.hashes {
			kept[part] = true
		}
	}
	staying, sizes := map[*pack][]Hash{}, map[*pack]int64{}
	for hash, at := range s.places {
		if kept[hash] {
			staying[at.pack], sizes[at.pack] = append(staying[at.pack], hash), sizes[at.pack]+int64(at.length)
		}
	}
	var retired []*pack
	for _, p := range s.packs {
		if info, err := os.Stat(p.path + ".pack"); err == nil && (info.Size() > sizes[p] || staying[p] == nil) {
			p.retired, retired = true, append(retired, p)
		}
	}
	slices.SortFunc(retired, func(a, b *pack) int { return cmp.Compare(sizes[a], sizes[b]) })
	for _, p := range retired {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := s.retire(p, staying[p]); err != nil {
			return err
		}
	}
	entries, err := os.ReadDir(s.Dir)
	for _, entry := range entries {
		if name := entry.Name(); filepath.Ext(name) == ".index" && s.packs[name[:len(name)-len(".index")]] == nil {
			os.Remove(filepath.Join(s.Dir, name)) // left by a sweep that was killed
		}
	}
	return err
}

func (s *Store) retire(p *pack, staying []Hash) error {
	slices.SortFunc(staying, func(a, b Hash) int { return cmp.Compare(s.places[a].offset, s.places[b].offset) })
	for _, hash := range staying {
		data, err := s.read(s.places[hash])
		if err == nil {
			err = s.add(hash, data, s.places[hash].form)
		}
		if err != nil {
			return err
		}
	}
	if err := s.Commit(); err != nil {
		return err
	}
	s.closePack()
	if err := os.Remove(p.path + ".pack"); err != nil {
		return err
	}
	os.Remove(p.path + ".index")
	return nil
}
