package chunks

import (
	"bufio"
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"os"
	"slices"
)

const (
	minChunk = 4 << 10
	maxChunk = 64 << 10
)

// The forms in which bytes are stored. An index entry that a power cut zeroed has none of them.
const (
	plain    = 1
	deflated = 2
	list     = 3 // the hashes of the chunks of a longer content
)

// ErrDamaged means that a content is not in the store as it was put.
var ErrDamaged = errors.New("the stored copy is missing or damaged")

// A Hash is the SHA-256 of a content. The zero Hash names nothing.
type Hash [32]byte

// MarshalText returns the hash in hexadecimal.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText leaves h as it is if text is not a hash.
func (h *Hash) UnmarshalText(text []byte) error {
	if data, err := hex.AppendDecode(nil, text); err == nil && len(data) == len(h) {
		*h = Hash(data)
	}
	return nil
}

// Put stores a content and returns its hash and size. Chunks are compressed only if asked, as that
// makes them slower to read.
func (s *Store) Put(content io.Reader, compress bool) (hash Hash, size int64, err error) {
	if s.window == nil {
		s.window = bufio.NewReaderSize(nil, 4*maxChunk)
	}
	s.window.Reset(content)
	whole := sha256.New()
	var parts []byte
	for {
		data, err := s.window.Peek(maxChunk)
		if err != nil && err != io.EOF {
			return hash, 0, err
		} else if len(data) == 0 && parts != nil {
			break
		}
		chunk := data[:cut(data)]
		sum := sha256.Sum256(chunk)
		if err := s.putChunk(sum, chunk, compress); err != nil {
			return hash, 0, err
		}
		whole.Write(chunk)
		parts, size = append(parts, sum[:]...), size+int64(len(chunk))
		s.window.Discard(len(chunk))
	}
	if hash = Hash(whole.Sum(nil)); !s.Has(hash) {
		err = s.add(hash, parts, list)
	}
	return hash, size, err
}

// cut returns the length of the first chunk. It ends where a hash of the last 64 bytes starts with
// 14 zero bits, which is every 16 KB on average.
func cut(data []byte) int {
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
		var compressed bytes.Buffer
		s.compressor.Reset(&compressed)
		s.compressor.Write(chunk)
		if s.compressor.Close(); compressed.Len() < len(chunk) {
			return s.add(hash, compressed.Bytes(), deflated)
		}
	}
	return s.add(hash, chunk, plain)
}

// read returns bytes as they are stored, in the buffer if they fit.
func (at place) read(buffer []byte) ([]byte, error) {
	if at.pack == nil {
		return nil, ErrDamaged
	}
	file, err := os.Open(at.pack.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	stored := slices.Grow(buffer[:0], int(at.length))[:at.length]
	_, err = file.ReadAt(stored, int64(at.offset))
	return stored, err
}

// partsOf returns the chunks of a content.
func (s *Store) partsOf(hash Hash) (parts []Hash, err error) {
	if s.places[hash].form != list {
		return []Hash{hash}, nil
	}
	data, err := s.places[hash].read(nil)
	for ; len(data) >= len(hash); data = data[len(hash):] {
		parts = append(parts, Hash(data))
	}
	return parts, err
}

// Open returns a content, which may be read until Use returns. One that does not match its hash
// ends with ErrDamaged in place of io.EOF.
func (s *Store) Open(hash Hash) io.Reader {
	parts, err := s.partsOf(hash)
	return &reader{store: s, want: hash, sum: sha256.New(), parts: parts, err: err}
}

type reader struct {
	store  *Store
	want   Hash
	sum    hash.Hash
	parts  []Hash // the chunks yet to be loaded
	stored []byte // the last one
	chunk  []byte // what is left of its content
	err    error
}

func (r *reader) Read(p []byte) (int, error) {
	for ; r.err == nil && len(r.chunk) == 0 && len(r.parts) > 0; r.parts = r.parts[1:] {
		at := r.store.places[r.parts[0]]
		r.stored, r.err = at.read(r.stored)
		if r.chunk = r.stored; at.form == deflated {
			if r.store.decompressor == nil {
				r.store.decompressor = flate.NewReader(nil)
			}
			r.store.decompressor.(flate.Resetter).Reset(bytes.NewReader(r.stored), nil)
			r.chunk, _ = io.ReadAll(io.LimitReader(r.store.decompressor, maxChunk)) // the hash tells of a failure
		}
		r.sum.Write(r.chunk)
	}
	switch {
	case r.err != nil:
		return 0, r.err
	case len(r.chunk) > 0:
		n := copy(p, r.chunk)
		r.chunk = r.chunk[n:]
		return n, nil
	case Hash(r.sum.Sum(nil)) != r.want:
		return 0, ErrDamaged
	}
	return 0, io.EOF
}
