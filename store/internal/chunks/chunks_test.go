package chunks

import (
	"bytes"
	"compress/flate"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"math/rand/v2"
	"os"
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
		hash, _, err = s.Put(bytes.NewReader(data), flate.BestSpeed)
		return errors.Join(err, s.Commit())
	})
	return hash
}

func get(s *Store, hash Hash) ([]byte, error) { return io.ReadAll(s.Open(hash)) }

func TestTwoProcessesShareAStore(t *testing.T) {
	writer := &Store{Dir: t.TempDir() + "/store"}
	sweeper := &Store{Dir: writer.Dir}
	noise := make([]byte, 600_000)
	rand.NewChaCha8([32]byte{}).Read(noise)
	for _, data := range [][]byte{{}, noise[:1], noise[:maxChunk], noise[:4*maxChunk], noise, make([]byte, 4*maxChunk), noise[1:]} {
		hash := put(t, writer, data)
		use(t, sweeper, func() error { return sweeper.Sweep(t.Context(), map[Hash]bool{hash: true}, nil) })
		if got, err := get(writer, hash); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%d bytes came back as %d: %v", len(data), len(got), err)
		}
	}
}

func TestWhatIsNotCommittedTakesNoRoom(t *testing.T) {
	s := &Store{Dir: t.TempDir() + "/store"}
	put(t, s, []byte("kept"))
	var hash Hash
	use(t, s, func() (err error) {
		hash, _, err = s.Put(bytes.NewReader([]byte("dropped")), flate.BestSpeed)
		return err
	})
	files, _ := os.ReadDir(s.Dir)
	if _, err := get(s, hash); !errors.Is(err, ErrDamaged) || len(files) != 1 {
		t.Errorf("the store holds %v: %v", files, err)
	}
}

func TestACommitThatFailsHidesNoContentOfFormat1(t *testing.T) {
	s := &Store{Dir: t.TempDir() + "/store"}
	noise := make([]byte, 4*maxChunk)
	for seed := range byte(8) {
		rand.NewChaCha8([32]byte{seed}).Read(noise)
		hash := Hash(sha256.Sum256(noise))
		err := s.Use(t.Context(), func() error {
			os.WriteFile(s.path(hash, plain), noise, 0o600)
			s.Put(bytes.NewReader(noise), flate.BestSpeed)
			os.Remove(s.path(sha256.Sum256(noise[:cut(noise)]), deflated+unsynced))
			return s.Commit()
		})
		if got, failure := get(s, hash); err == nil || !bytes.Equal(got, noise) {
			t.Fatalf("the commit: %v; the content: %v", err, failure)
		}
	}
}

// FuzzDamage checks that no file makes a content read as other bytes.
func FuzzDamage(f *testing.F) {
	want := bytes.Repeat([]byte("text "), 100)
	f.Add([]byte{}, false)
	f.Add([]byte("\x01\x04\x00\xfb\xfftext"), false)
	f.Add(make([]byte, 40), true)
	f.Fuzz(func(t *testing.T, data []byte, asList bool) {
		s, form := &Store{Dir: t.TempDir() + "/store"}, deflated
		hash := put(t, s, want)
		if asList {
			form = list
		}
		os.WriteFile(s.path(hash, form), data, 0o600)
		if got, err := get(s, hash); !errors.Is(err, ErrDamaged) && !bytes.Equal(got, want) {
			t.Errorf("read %q: %v", got, err)
		}
	})
}
