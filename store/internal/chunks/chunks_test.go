package chunks

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

func use(t testing.TB, s *Store, work func() error) {
	t.Helper()
	if err := s.Use(context.Background(), work); err != nil {
		t.Fatal(err)
	}
}

func put(t testing.TB, s *Store, data []byte) (hash Hash) {
	t.Helper()
	use(t, s, func() (err error) {
		hash, _, err = s.Put(bytes.NewReader(data), true)
		return errors.Join(err, s.Commit())
	})
	return hash
}

func get(s *Store, hash Hash) (data []byte, err error) {
	err = s.Use(context.Background(), func() error {
		data, err = io.ReadAll(s.Open(hash))
		return err
	})
	return data, err
}

func TestTwoProcessesShareAStore(t *testing.T) {
	writer := &Store{Dir: t.TempDir()}
	sweeper := &Store{Dir: writer.Dir}
	noise := make([]byte, 600_000)
	rand.NewChaCha8([32]byte{}).Read(noise)
	for _, data := range [][]byte{{}, noise[:1], noise[:maxChunk], noise[:4*maxChunk], noise, make([]byte, 4*maxChunk), noise[1:]} {
		hash := put(t, writer, data)
		use(t, sweeper, func() error { return sweeper.Sweep(t.Context(), map[Hash]bool{hash: true}) })
		if got, err := get(writer, hash); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%d bytes came back as %d: %v", len(data), len(got), err)
		}
	}
}

func TestWhatIsNotCommittedTakesNoRoom(t *testing.T) {
	s := &Store{Dir: t.TempDir()}
	put(t, s, []byte("kept"))
	var hash Hash
	use(t, s, func() (err error) {
		hash, _, err = s.Put(bytes.NewReader([]byte("dropped")), true)
		return err
	})
	packs, _ := filepath.Glob(s.Dir + "/*.pack")
	data, _ := os.ReadFile(packs[0])
	if _, err := get(s, hash); !errors.Is(err, ErrDamaged) || string(data) != "kept" {
		t.Errorf("the pack holds %q: %v", data, err)
	}
}

// FuzzIndex checks that no index makes a chunk read as other bytes.
func FuzzIndex(f *testing.F) {
	s := &Store{Dir: f.TempDir()}
	want := bytes.Repeat([]byte("text "), 100)
	hash := put(f, s, want)
	paths, _ := filepath.Glob(s.Dir + "/*.index")
	index, _ := os.ReadFile(paths[0])
	f.Add(index[32:])
	f.Add([]byte{0, 0, 0, 1, 0, 0, 0, 9, deflated})
	f.Add([]byte{0, 0, 0, 0, 0, 0, 0, 9, list, 0})
	f.Fuzz(func(t *testing.T, entry []byte) {
		os.WriteFile(paths[0], append(hash[:], entry...), 0o600)
		if got, err := get(&Store{Dir: s.Dir}, hash); err == nil && !bytes.Equal(got, want) {
			t.Errorf("read %q", got)
		}
	})
}
