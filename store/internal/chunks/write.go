package chunks

import (
	"bytes"
	"compress/flate"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
)

const (
	minChunk = 4 << 10
	maxChunk = 64 << 10
	// fullPack bounds the room that a sweep needs in order to rewrite a pack.
	fullPack = 8 << 20
)

// A writer holds what is not yet committed, and buffers that each Put uses again.
type writer struct {
	growing    []*growth
	window     []byte
	compressor *flate.Writer
	compressed bytes.Buffer
}

// A growth is the end of a pack that its index does not name yet.
type growth struct {
	*pack
	file    *os.File
	from    int64
	entries []byte
}

// Put stores a content and returns its hash and size. Chunks are compressed only if asked, as that
// makes them slower to read.
func (s *Store) Put(content io.Reader, compress bool) (hash Hash, size int64, err error) {
	if s.window == nil {
		s.window = make([]byte, 4*maxChunk)
	}
	whole := sha256.New()
	var parts, rest []byte
	for ended := false; !ended; {
		kept := copy(s.window, rest)
		n, err := io.ReadFull(content, s.window[kept:])
		if ended = err == io.EOF || err == io.ErrUnexpectedEOF; err != nil && !ended {
			return hash, 0, err
		}
		rest, size = s.window[:kept+n], size+int64(n)
		whole.Write(rest[kept:])
		for len(rest) >= maxChunk || ended && (len(rest) > 0 || parts == nil) {
			chunk := rest[:cut(rest)]
			sum := sha256.Sum256(chunk)
			if err := s.putChunk(sum, chunk, compress); err != nil {
				return hash, 0, err
			}
			parts, rest = binary.BigEndian.AppendUint32(append(parts, sum[:]...), uint32(len(chunk))), rest[len(chunk):]
		}
	}
	if hash = Hash(whole.Sum(nil)); !s.Has(hash) {
		err = s.add(hash, parts, list)
	}
	return hash, size, err
}

// cut returns the length of the first chunk. It ends where a hash of the last 64 bytes starts with
// 14 zero bits, which is every 16 KB on average.
func cut(data []byte) int {
	data = data[:min(len(data), maxChunk)]
	const scatter = 0x9e3779b97f4a7c15 // 2⁶⁴ divided by the golden ratio
	var rolling uint64
	for i := minChunk; i < len(data); i++ {
		if rolling = rolling<<1 + (uint64(data[i])+1)*scatter; rolling>>50 == 0 {
			return i + 1
		}
	}
	return len(data)
}

func (s *Store) putChunk(hash Hash, chunk []byte, compress bool) error {
	if s.Has(hash) {
		return nil
	}
	if compress && len(chunk) >= 256 {
		if s.compressor == nil {
			s.compressor, _ = flate.NewWriter(nil, flate.BestSpeed)
		}
		s.compressed.Reset()
		s.compressor.Reset(&s.compressed)
		s.compressor.Write(chunk)
		if s.compressor.Close(); s.compressed.Len() < len(chunk) {
			return s.add(hash, s.compressed.Bytes(), deflated)
		}
	}
	return s.add(hash, chunk, plain)
}

func (s *Store) add(hash Hash, data []byte, form byte) error {
	if len(s.growing) == 0 || s.growing[len(s.growing)-1].size >= fullPack {
		if err := s.growAnother(); err != nil {
			return err
		}
	}
	g := s.growing[len(s.growing)-1]
	if _, err := g.file.WriteAt(data, g.size); err != nil {
		return err
	}
	at := place{g.pack, uint32(g.size), uint32(len(data)), form}
	g.entries = binary.BigEndian.AppendUint32(append(g.entries, hash[:]...), at.offset)
	g.entries = append(binary.BigEndian.AppendUint32(g.entries, at.length), form)
	s.places[hash], g.size = at, g.size+int64(len(data))
	return nil
}

// growAnother opens a pack that has room, or a new one.
func (s *Store) growAnother() error {
	name := rand.Text()
	for other, p := range s.packs {
		if p.size < fullPack && !p.retired {
			name = other
		}
	}
	if s.packs[name] == nil {
		s.packs[name] = &pack{path: filepath.Join(s.Dir, name)}
	}
	p := s.packs[name]
	file, err := os.OpenFile(p.path+".pack", os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	s.growing = append(s.growing, &growth{pack: p, file: file, from: p.size})
	return file.Truncate(p.size)
}

// Commit makes all that was put outlast a power cut. It costs two syncs for each pack that grew.
func (s *Store) Commit() error {
	for len(s.growing) > 0 {
		g := s.growing[0]
		if err := g.file.Sync(); err != nil {
			return err
		}
		index, err := os.OpenFile(g.path+".index", os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		_, err = index.WriteAt(g.entries, g.indexed)
		if err = errors.Join(err, index.Sync(), index.Close()); err != nil {
			return err
		}
		if g.indexed == 0 {
			SyncFolder(s.Dir)
		}
		g.file.Close()
		g.indexed, s.growing = g.indexed+int64(len(g.entries)), s.growing[1:]
	}
	return nil
}

// rollBack gives back the room of all that was not committed.
func (s *Store) rollBack() {
	for _, g := range s.growing {
		os.Truncate(g.path+".index", g.indexed)
		g.file.Truncate(g.from)
		g.file.Close()
		s.packs = nil
	}
	s.growing = nil
}

// SyncFolder puts the names in a folder on disk, where the file system lets it.
func SyncFolder(dir string) {
	if folder, err := os.Open(dir); err == nil {
		folder.Sync()
		folder.Close()
	}
}
