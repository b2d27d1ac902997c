package chunks

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/flate"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"os"
)

const (
	minChunk = 4 << 10
	maxChunk = 64 << 10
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

// Put stores a content and returns its hash and size. The level is flate.BestSpeed, or
// flate.NoCompression for what must be quick to read.
func (s *Store) Put(content io.Reader, level int) (hash Hash, size int64, err error) {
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
		if err := s.putChunk(sum, chunk, level); err != nil {
			return hash, 0, err
		}
		whole.Write(chunk)
		parts, size = append(parts, sum[:]...), size+int64(len(chunk))
		s.window.Discard(len(chunk))
	}
	if hash = Hash(whole.Sum(nil)); len(parts) > len(hash) && !s.has(hash, list) {
		err = s.add(hash, list, parts)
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

func (s *Store) putChunk(hash Hash, chunk []byte, level int) error {
	if s.has(hash, deflated) {
		return nil
	} else if s.compressors[level] == nil {
		s.compressors[level], _ = flate.NewWriter(nil, level)
	}
	var compressed bytes.Buffer
	s.compressors[level].Reset(&compressed)
	s.compressors[level].Write(chunk)
	s.compressors[level].Close()
	return s.add(hash, deflated, compressed.Bytes())
}

// partsOf returns the chunks of a content.
func (s *Store) partsOf(hash Hash) (parts []Hash, err error) {
	data, err := os.ReadFile(s.path(hash, list))
	if os.IsNotExist(err) {
		return []Hash{hash}, nil
	}
	for ; len(data) >= len(hash); data = data[len(hash):] {
		parts = append(parts, Hash(data))
	}
	return parts, err
}

// chunk returns what it can of a chunk that is missing or damaged, since the hash will tell.
func (s *Store) chunk(hash Hash) ([]byte, error) {
	data, err := os.ReadFile(s.path(hash, deflated))
	if err == nil {
		data, _ = io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(data)), maxChunk))
	} else if os.IsNotExist(err) {
		data, err = os.ReadFile(s.path(hash, plain))
	}
	if os.IsNotExist(err) {
		return nil, nil
	}
	return data, err
}

// Open returns a content that was committed. It needs no lock while a session names that content.
// One that does not match its hash ends with ErrDamaged in place of io.EOF.
func (s *Store) Open(hash Hash) io.Reader {
	parts, err := s.partsOf(hash)
	return &reader{store: s, want: hash, sum: sha256.New(), parts: parts, err: err}
}

type reader struct {
	store *Store
	want  Hash
	sum   hash.Hash
	parts []Hash // the chunks yet to be loaded
	chunk []byte // what is left of the last one
	err   error
}

func (r *reader) Read(p []byte) (int, error) {
	for ; r.err == nil && len(r.chunk) == 0 && len(r.parts) > 0; r.parts = r.parts[1:] {
		r.chunk, r.err = r.store.chunk(r.parts[0])
		r.sum.Write(r.chunk)
	}
	if len(r.chunk) == 0 && Hash(r.sum.Sum(nil)) != r.want {
		return 0, cmp.Or(r.err, ErrDamaged)
	} else if len(r.chunk) == 0 {
		return 0, io.EOF
	}
	n := copy(p, r.chunk)
	r.chunk = r.chunk[n:]
	return n, nil
}
