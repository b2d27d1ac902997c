package proc

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// scratchSize bounds all the files of a Scratch together.
const scratchSize = 64 << 20

// A Scratch is a private temporary folder for long output. It is made when first needed, and the
// oldest file goes when it is full. The zero value is ready to use.
type Scratch struct {
	mu    sync.Mutex
	dir   string
	files []scratchFile // oldest first
	used  int
}

type scratchFile struct {
	path string
	size int
}

// Dir returns the folder, or "" while there is none.
func (s *Scratch) Dir() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dir
}

// Remove deletes the folder.
func (s *Scratch) Remove() {
	os.RemoveAll(s.Dir()) // does nothing with ""
}

// TempDir makes a folder with a random name that only this user can enter, and returns its real path.
func TempDir() (string, error) {
	dir, err := os.MkdirTemp("", "crucible-")
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// create returns nil if no file can be made: the start and the end of the output are still shown.
func (s *Scratch) create() *os.File {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := os.Stat(s.dir); err != nil {
		if s.dir, err = TempDir(); err != nil {
			return nil
		}
	}
	file, err := os.CreateTemp(s.dir, "output-*.txt")
	if err != nil {
		return nil
	}
	s.files = append(s.files, scratchFile{path: file.Name()})
	return file
}

// reserve makes room for n more bytes in a file, and reports whether that file is still kept.
func (s *Scratch) reserve(path string, n int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.used+n > scratchSize && s.index(path) >= 0 {
		os.Truncate(s.files[0].path, 0) // frees the space even while its writer has it open
		os.Remove(s.files[0].path)
		s.used -= s.files[0].size
		s.files = s.files[1:]
	}
	i := s.index(path)
	if i < 0 {
		return false
	}
	s.files[i].size += n
	s.used += n
	return true
}

func (s *Scratch) holds(path string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.index(path) >= 0
}

func (s *Scratch) index(path string) int {
	return slices.IndexFunc(s.files, func(f scratchFile) bool { return f.path == path })
}
