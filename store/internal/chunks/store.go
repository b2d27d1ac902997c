// Package chunks stores contents under their SHA-256. A content is cut into chunks at places that
// its bytes decide, so two versions of a file share all that did not change.
//
// Each chunk is a file that never changes. It gets its name only once it is on disk, so a kill or a
// full disk leaves at most files that nothing names. Writers take turns under one lock.
package chunks

import (
	"bufio"
	"cmp"
	"compress/flate"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// The name of a file is a hash and one of these.
const (
	deflated = ".z"
	list     = ".list" // the hashes of the chunks of a longer content
	plain    = ""      // a whole content, as format 1 stored it
	unsynced = ".new"  // follows one of the others until Commit
)

// A Store is a folder of chunks. Put, Commit and Sweep may be called only inside Use, by one goroutine.
type Store struct {
	Dir string

	added map[file]bool // the files that Put has written, and that are not committed

	// These are costly to make, so each content uses them again.
	window      *bufio.Reader
	compressors [flate.BestSpeed + 1]*flate.Writer // by level
}

type file struct {
	hash Hash
	form string
}

func (s *Store) path(hash Hash, form string) string {
	return fmt.Sprintf("%s/%x%s", s.Dir, hash, form)
}

// Use runs work while no other process changes the store. What work does not commit is dropped.
// The wait for the lock has an end, since its holder may have been suspended.
func (s *Store) Use(ctx context.Context, work func() error) error {
	lock, err := os.OpenFile(s.Dir+".lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	for waits := 0; syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == syscall.EWOULDBLOCK; waits++ {
		if time.Sleep(2 * time.Millisecond); ctx.Err() != nil || waits > 60_000 {
			return cmp.Or(context.Cause(ctx), errors.New("another crucible has held "+lock.Name()+" for two minutes; resume or end it"))
		}
	}
	os.Mkdir(s.Dir, 0o700)
	s.added = map[file]bool{}
	err = work()
	for f := range s.added {
		os.Remove(s.path(f.hash, f.form+unsynced))
	}
	return err
}

// Has reports whether a content was put. After a sweep that was cut short, one that was not in use
// may lack some chunks.
func (s *Store) Has(hash Hash) bool { return s.has(hash, deflated) || s.has(hash, list) }

func (s *Store) has(hash Hash, form string) bool {
	return s.added[file{hash, form}] || syscall.Access(s.path(hash, form), syscall.F_OK) == nil
}

func (s *Store) add(hash Hash, form string, data []byte) error {
	s.added[file{hash, form}] = true
	return os.WriteFile(s.path(hash, form+unsynced), data, 0o600)
}

// Commit makes all that was put outlast a power cut. For many files, one sync of their disk is quicker.
func (s *Store) Commit() (err error) {
	many := len(s.added) > 100
	if len(s.added) == 0 {
		return nil
	} else if many {
		err = syncWith(syncDisk, s.Dir)
	}
	// Lists come last: one that lacks a chunk would hide the same content in plain form.
	for _, f := range slices.SortedFunc(maps.Keys(s.added), func(a, b file) int { return cmp.Compare(b.form, a.form) }) {
		path := s.path(f.hash, f.form)
		if !many {
			err = Sync(path + unsynced)
		}
		if err == nil {
			err = os.Rename(path+unsynced, path)
		}
		if err != nil {
			return err
		}
	}
	clear(s.added)
	Sync(s.Dir) // some file systems cannot sync a folder
	return nil
}

// Sweep frees all but the contents in use, and needs no room for that. A plain content goes only if it
// is among the released: format 1 also kept what a rewind had displaced, which no record names.
func (s *Store) Sweep(ctx context.Context, inUse, released map[Hash]bool) error {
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
	entries, _ := os.ReadDir(s.Dir)
	for _, entry := range entries {
		var hash Hash
		name, form := entry.Name(), filepath.Ext(entry.Name())
		hash.UnmarshalText([]byte(name[:len(name)-len(form)]))
		if needed[hash] && form != unsynced || form == plain && !released[hash] {
			continue
		} else if err := cmp.Or(os.Remove(filepath.Join(s.Dir, name)), context.Cause(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// Sync puts a file, or the names in a folder, on disk.
func Sync(path string) error { return syncWith((*os.File).Sync, path) }

func syncWith(sync func(*os.File) error, path string) error {
	file, err := os.Open(path)
	return cmp.Or(err, sync(file), file.Close())
}
