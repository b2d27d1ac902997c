// Package chunks stores contents under their SHA-256. A content is cut into chunks at places that
// its bytes decide, so two versions of a file share all that did not change.
//
// Chunks are appended to packs, and each pack has an index. A chunk is on disk before its index
// names it, so a kill or a full disk leaves at most bytes that nothing names. Processes take turns
// under one lock.
package chunks

import (
	"bufio"
	"cmp"
	"compress/flate"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	entrySize = 32 + 4 + 4 + 1 // of an index entry: hash, offset, length and form
	fullPack  = 8 << 20        // bounds the room that a sweep needs in order to rewrite a pack
)

// A Store is a folder of packs. Its other methods may be called only inside Use.
type Store struct {
	Dir string

	mu      sync.Mutex
	packs   map[string]*pack // by path; nil if they must be read afresh
	places  map[Hash]place
	growing []*pack // those with chunks that are not committed

	// These are costly to make, so each content uses them again.
	window       *bufio.Reader
	compressor   *flate.Writer
	decompressor io.Reader
}

type pack struct {
	path    string
	size    int64 // where its last chunk ends
	indexed int64 // how much of its index is known
	retired bool  // a sweep is about to remove it

	// These are set while it grows.
	file    *os.File
	from    int64
	entries []byte
}

func (p *pack) indexPath() string { return p.path + ".index" }

type place struct {
	pack           *pack
	offset, length uint32
	form           byte
}

// Use runs work while no other goroutine or process uses the store. What work does not commit is
// dropped. The wait for the lock has an end, since its holder may have been suspended.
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
	for waits := 0; syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == syscall.EWOULDBLOCK; waits++ {
		if time.Sleep(2 * time.Millisecond); ctx.Err() != nil || waits > 60_000 {
			return cmp.Or(context.Cause(ctx), errors.New("another crucible has held "+lock.Name()+" for two minutes; resume or end it"))
		}
	}
	defer s.rollBack()
	if err := s.refresh(); err != nil {
		return err
	}
	return work()
}

// refresh reads what other processes have added. If one has swept, it starts afresh.
func (s *Store) refresh() error {
	for _, p := range s.packs {
		if sizeOf(p.path) < p.size || sizeOf(p.indexPath()) < p.indexed {
			s.packs = nil
		}
	}
	if s.packs == nil {
		s.packs, s.places = map[string]*pack{}, map[Hash]place{}
	}
	names, _ := fs.Glob(os.DirFS(s.Dir), "*.pack")
	for _, name := range names {
		p := s.packNamed(name)
		if sizeOf(p.indexPath()) == p.indexed {
			continue
		}
		index, err := os.ReadFile(p.indexPath())
		if err != nil {
			return err
		}
		for size := sizeOf(p.path); p.indexed+entrySize <= int64(len(index)); p.indexed += entrySize {
			entry := index[p.indexed:]
			at := place{p, binary.BigEndian.Uint32(entry[32:]), binary.BigEndian.Uint32(entry[36:]), entry[40]}
			if end := int64(at.offset) + int64(at.length); at.form >= plain && at.form <= list && end <= size {
				s.places[Hash(entry)], p.size = at, max(p.size, end)
			}
		}
	}
	return nil
}

func (s *Store) packNamed(name string) *pack {
	path := filepath.Join(s.Dir, name)
	s.packs[path] = cmp.Or(s.packs[path], &pack{path: path})
	return s.packs[path]
}

// sizeOf returns 0 for a missing file.
func sizeOf(path string) int64 {
	var stat syscall.Stat_t
	for syscall.Stat(path, &stat) == syscall.EINTR {
	}
	return stat.Size
}

// Has reports whether a content was stored. After a sweep that was cut short, one that was not in
// use may lack some chunks.
func (s *Store) Has(hash Hash) bool { return s.places[hash].pack != nil }

func (s *Store) add(hash Hash, data []byte, form byte) error {
	if len(s.growing) == 0 || s.growing[len(s.growing)-1].size >= fullPack {
		if err := s.growAnother(); err != nil {
			return err
		}
	}
	p := s.growing[len(s.growing)-1]
	if _, err := p.file.WriteAt(data, p.size); err != nil {
		return err
	}
	at := place{p, uint32(p.size), uint32(len(data)), form}
	p.entries = binary.BigEndian.AppendUint32(append(p.entries, hash[:]...), at.offset)
	p.entries = append(binary.BigEndian.AppendUint32(p.entries, at.length), form)
	s.places[hash], p.size = at, p.size+int64(len(data))
	return nil
}

// growAnother opens a pack that has room, or a new one. One without an index is the remains of a kill.
func (s *Store) growAnother() (err error) {
	name := rand.Text() + ".pack"
	for _, p := range s.packs {
		if p.size < fullPack && p.indexed > 0 && !p.retired {
			name = filepath.Base(p.path)
		}
	}
	p := s.packNamed(name)
	if p.file, err = os.OpenFile(p.path, os.O_WRONLY|os.O_CREATE, 0o600); err != nil {
		return err
	}
	s.growing, p.from = append(s.growing, p), p.size
	return p.file.Truncate(p.size)
}

// Commit makes all that was put outlast a power cut. It costs two syncs for each pack that grew.
func (s *Store) Commit() error {
	for ; len(s.growing) > 0; s.growing = s.growing[1:] {
		p := s.growing[0]
		if err := p.file.Sync(); err != nil {
			return err
		}
		index, err := os.OpenFile(p.indexPath(), os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		_, err = index.WriteAt(p.entries, p.indexed)
		if err = errors.Join(err, index.Sync(), index.Close()); err != nil {
			return err
		}
		if p.indexed == 0 {
			Sync(s.Dir)
		}
		p.file.Close()
		p.indexed, p.entries = p.indexed+int64(len(p.entries)), nil
	}
	return nil
}

// rollBack gives back the room of all that was not committed.
func (s *Store) rollBack() {
	for _, p := range s.growing {
		os.Truncate(p.indexPath(), p.indexed)
		p.file.Truncate(p.from)
		p.file.Close()
		s.packs = nil
	}
	s.growing = nil
}

// Sweep frees all but the contents in use. It removes a pack only after the chunks that stay have
// been committed to another, and takes the emptiest first, which needs the least room.
func (s *Store) Sweep(ctx context.Context, inUse map[Hash]bool) error {
	defer func() { s.packs = nil }()
	needed := maps.Clone(inUse)
	for hash := range inUse {
		parts, err := s.partsOf(hash)
		if err != nil {
			return err
		}
		for _, part := range parts {
			needed[part] = true
		}
	}
	staying, sizes := map[*pack][]Hash{}, map[*pack]int64{}
	for hash, at := range s.places {
		if needed[hash] {
			staying[at.pack], sizes[at.pack] = append(staying[at.pack], hash), sizes[at.pack]+int64(at.length)
		}
	}
	var retired []*pack
	for _, p := range s.packs {
		if p.retired = sizeOf(p.path) > sizes[p] || staying[p] == nil; p.retired {
			retired = append(retired, p)
		}
	}
	slices.SortFunc(retired, func(a, b *pack) int { return cmp.Compare(sizes[a], sizes[b]) })
	for _, p := range retired {
		if err := cmp.Or(s.retire(p, staying[p]), context.Cause(ctx)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) retire(p *pack, staying []Hash) error {
	for _, hash := range staying {
		data, err := s.places[hash].read(nil)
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
	os.Remove(p.indexPath())
	return os.Remove(p.path)
}

// Sync puts a file, or the names in a folder, on disk where the file system lets it.
func Sync(path string) {
	if file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
		file.Sync()
		file.Close()
	}
}
