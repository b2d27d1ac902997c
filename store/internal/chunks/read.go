package chunks

import (
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
)

// ErrDamaged means that a content is not in the store as it was put.
var ErrDamaged = errors.New("the stored copy is missing or damaged")

// partSize is the length of a list's entry: a hash and a size.
const partSize = 32 + 4

// A reader holds the pack that was read last, and buffers that each read uses again.
type reader struct {
	openPack     *pack
	openFile     *os.File
	stored       []byte
	decompressor io.Reader
}

func (r *reader) closePack() {
	r.openFile.Close()
	r.openPack, r.openFile = nil, nil
}

// read returns bytes as they are stored. They are valid until the next call.
func (r *reader) read(at place) (_ []byte, err error) {
	if at.pack == nil {
		return nil, ErrDamaged
	}
	if at.pack != r.openPack {
		r.closePack()
		if r.openFile, err = os.Open(at.pack.path + ".pack"); err != nil {
			return nil, err
		}
		r.openPack = at.pack
	}
	r.stored = slices.Grow(r.stored[:0], int(at.length))[:at.length]
	_, err = r.openFile.ReadAt(r.stored, int64(at.offset))
	return r.stored, err
}

// A content reads its chunks as they are needed, and checks each against its hash.
type content struct {
	store  *Store
	hashes []Hash
	ends   []int64 // the offset at which each chunk ends
	loaded Hash
	chunk  bytes.Buffer
}

// Open returns a content, which may be read until Use returns.
func (s *Store) Open(hash Hash) (*io.SectionReader, error) {
	c, err := s.open(hash)
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(c, 0, c.ends[len(c.ends)-1]), nil
}

func (s *Store) open(hash Hash) (*content, error) {
	c := &content{store: s}
	if s.places[hash].form != list {
		err := c.load(hash)
		c.hashes, c.ends = []Hash{hash}, []int64{int64(c.chunk.Len())}
		return c, err
	}
	parts, err := s.read(s.places[hash])
	if err != nil {
		return nil, err
	}
	if len(parts) == 0 || len(parts)%partSize != 0 {
		return nil, ErrDamaged
	}
	var end int64
	for part := range slices.Chunk(parts, partSize) {
		end += int64(binary.BigEndian.Uint32(part[32:]))
		c.hashes, c.ends = append(c.hashes, Hash(part)), append(c.ends, end)
	}
	return c, nil
}

func (c *content) load(hash Hash) error {
	s := c.store
	if hash == c.loaded && s.Has(hash) {
		return nil
	}
	stored, err := s.read(s.places[hash])
	if err != nil {
		return err
	}
	c.loaded = Hash{}
	if c.chunk.Reset(); s.places[hash].form == deflated {
		if s.decompressor == nil {
			s.decompressor = flate.NewReader(nil)
		}
		s.decompressor.(flate.Resetter).Reset(bytes.NewReader(stored), nil)
		c.chunk.ReadFrom(io.LimitReader(s.decompressor, maxChunk)) // the hash tells of a failure
	} else {
		c.chunk.Write(stored)
	}
	if sha256.Sum256(c.chunk.Bytes()) != hash {
		return ErrDamaged
	}
	c.loaded = hash
	return nil
}

func (c *content) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		i, _ := slices.BinarySearch(c.ends, offset+1)
		if i == len(c.ends) {
			return n, io.EOF
		}
		if err := c.load(c.hashes[i]); err != nil {
			return n, err
		}
		skip := int64(c.chunk.Len()) - (c.ends[i] - offset)
		if skip < 0 {
			return n, ErrDamaged
		}
		copied := copy(p[n:], c.chunk.Bytes()[skip:])
		n, offset = n+copied, offset+int64(copied)
	}
	return n, nil
}
