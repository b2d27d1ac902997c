// Package chunks stores contents under their SHA-256. A content is cut into chunks at places that
// its bytes decide, so two versions of a file share all that did not change.
//
// Chunks are appended to packs, and each pack has an index. A chunk is on disk before its index
// names it, so a kill or a full disk leaves at most bytes that nothing names. Processes take turns
// under one lock.
package chunks

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A Hash is the SHA-256 of a content.
type Hash [32]byte

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// ParseHash returns the zero Hash, which names nothing, for text that is not a hash.
func ParseHash(text string) Hash {
	if data, err := hex.DecodeString(text); err == nil && len(data) == len(Hash{}) {
		return Hash(data)
	}
	return Hash{}
}

// The forms in which bytes are stored. An index entry that a power cut zeroed has none of them.
const (
	plain    = 1
	deflated = 2
	list     = 3 // the hash and the size of each chunk of a longer content
)

// entrySize is the length of an index entry: hash, offset, length and form.
const entrySize = 32 + 4 + 4 + 1

// A Store is a folder of packs. Its other methods may be called only inside Use.
type Store struct {
	Dir string

	mu     sync.Mutex
	packs  map[string]*pack
	places map[Hash]place
	writer
	reader
}

type pack struct {
	path    string // without the extension
	size    int64  // where its last chunk ends
	indexed int64  // how much of its index is known
	retired bool   // a sweep is about to remove it
}

type place struct {
	pack           *pack
	offset, length uint32
	form           byte
}

// Use runs work while no other goroutine or process uses the store. What work does not commit is dropped.
func (s *Store) Use(ctx context.Context, work func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	lock, err := os.OpenFile(filepath.Join(s.Dir, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := await(ctx, lock); err != nil {
		return err
	}
	defer s.closePack()
	defer s.rollBack()
	if err := s.refresh(); err != nil {
		return err
	}
	return work()
}

// await takes the lock. The wait has an end, since its holder may have been suspended.
func await(ctx context.Context, lock *os.File) error {
	ctx, cancel := context.WithTimeoutCause(ctx, 2*time.Minute,
		errors.New("another crucible has held "+lock.Name()+" for two minutes; resume or end it"))
	defer cancel()
	for syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == syscall.EWOULDBLOCK {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(2 * time.Millisecond):
		}
	}
	return nil
}

// refresh reads what other processes have added. If one has swept, it starts afresh.
func (s *Store) refresh() error {
	entries, err := os.ReadDir(s.Dir)
	if err != nil {
		return err
	}
	sizes := map[string]int64{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			sizes[entry.Name()] = info.Size()
		}
	}
	for name, p := range s.packs {
		if size, exists := sizes[name+".pack"]; !exists || size < p.size || sizes[name+".index"] < p.indexed {
			s.packs = nil
		}
	}
	if s.packs == nil {
		s.packs, s.places = map[string]*pack{}, map[Hash]place{}
	}
	for file, size := range sizes {
		name, isPack := strings.CutSuffix(file, ".pack")
		if !isPack {
			continue
		}
		if s.packs[name] == nil {
			s.packs[name] = &pack{path: filepath.Join(s.Dir, name)}
		}
		if p := s.packs[name]; sizes[name+".index"] > p.indexed {
			index, err := os.ReadFile(p.path + ".index")
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			s.learn(p, index, size)
		}
	}
	return nil
}

// learn takes in the new entries of an index, but for those that lie outside the pack.
func (s *Store) learn(p *pack, index []byte, packSize int64) {
	for ; p.indexed+entrySize <= int64(len(index)); p.indexed += entrySize {
		entry := index[p.indexed:]
		at := place{p, binary.BigEndian.Uint32(entry[32:]), binary.BigEndian.Uint32(entry[36:]), entry[40]}
		if end := int64(at.offset) + int64(at.length); at.form >= plain && at.form <= list && end <= packSize {
			s.places[Hash(entry)], p.size = at, max(p.size, end)
		}
	}
}

// Has reports whether a content was stored. After a sweep that was cut short, one that was not in
// use may lack some chunks.
func (s *Store) Has(hash Hash) bool { return s.places[hash].pack != nil }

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
