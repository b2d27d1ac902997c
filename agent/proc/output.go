package proc

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"crucible/agent/term"
)

const (
	headSize  = 3_500
	tailSize  = 8_000
	textSize  = 12_000 // the two ends, and the note between them
	spillSize = 16 << 20
	minFolded = 5  // repeats in a row; fewer are kept as they are
	noteSize  = 50 // so are repeats that are shorter than a note
)

// ends keeps the start and the end of a stream. Up to textSize, tail is the whole stream.
type ends struct {
	head, tail []byte
	total      int64
}

func (e *ends) Write(data []byte) (int, error) {
	e.total += int64(len(data))
	e.head = append(e.head, data[:min(headSize-len(e.head), len(data))]...)
	last := data[max(len(data)-textSize, 0):]
	if size := len(e.tail) + len(last); size > 2*textSize || len(last) < len(data) { // the slack saves most of the moving
		e.tail = append(e.tail[:0], e.tail[size-textSize:]...)
	}
	e.tail = append(e.tail, last...)
	return len(data), nil
}

// An output keeps the ends of a stream in memory. One above textSize also goes to a file, up to spillSize.
type output struct {
	ends
	scratch *Scratch
	spill   *os.File
	spilled int64
}

func (o *output) write(data []byte) {
	if o.total+int64(len(data)) > textSize {
		o.startFile()
	}
	if o.spilled == o.total { // a file with a gap would no longer be a true start of the stream
		o.save(data)
	}
	o.ends.Write(data)
}

func (o *output) startFile() {
	if o.spill == nil && o.total <= textSize && o.scratch != nil {
		o.spill = o.scratch.create()
		o.save(o.tail)
	}
}

func (o *output) save(data []byte) {
	data = data[:min(int64(len(data)), spillSize-o.spilled)]
	if o.spill != nil && o.scratch.reserve(o.spill.Name(), len(data)) {
		n, _ := o.spill.Write(data)
		o.spilled += int64(n)
	}
}

// file returns the path of the file that holds the stream, or "", and reports whether that has all of it.
func (o *output) file() (path string, whole bool) {
	if o.startFile(); o.spill == nil || !o.scratch.reserve(o.spill.Name(), 0) {
		return "", false
	}
	return o.spill.Name(), o.spilled == o.total
}

// since returns what is kept of the stream from offset on.
func (o *output) since(offset int64) io.Reader {
	tailStart := o.total - int64(len(o.tail))
	tail := bytes.NewReader(o.tail[max(offset-tailStart, 0):])
	if saved := min(o.spilled, tailStart); offset < saved {
		return io.MultiReader(io.NewSectionReader(o.spill, offset, saved-offset), tail)
	}
	return tail
}

// text returns at most textSize bytes. Lines are folded only now, since a flood must not be slowed down.
func (o *output) text() string {
	if text := plain(o.tail); o.total <= textSize && len(text) <= textSize { // a byte that is not UTF-8 becomes three
		return text
	}
	kept, where := o.ends, "to see it all, send it to a file"
	if path, whole := o.file(); whole {
		kept, where = fold(o.since(0)), "the whole output is in "+path
	} else if path != "" {
		where = fmt.Sprintf("the first %d bytes of the output are in %s", o.spilled, path)
	}
	head, tail := plain(kept.head), plain(kept.tail)
	if kept.total == int64(len(kept.tail)) && len(tail) <= headSize+tailSize {
		return fmt.Sprintf("%s\n[output shortened from %d bytes; %s]", strings.TrimRight(tail, "\n"), o.total, where)
	}
	head, tail = head[:min(len(head), headSize)], tail[max(len(tail)-tailSize, 0):]
	if i := strings.LastIndexByte(head, '\n'); i > len(head)/2 {
		head = head[:i+1]
	}
	if i := strings.IndexByte(tail, '\n'); i < len(tail)/2 {
		tail = tail[i+1:]
	}
	return strings.ToValidUTF8(fmt.Sprintf("%s\n[output cut here, from %d bytes in all; %s]\n%s",
		bytes.TrimSuffix(fold(strings.NewReader(head)).tail, []byte("\n")), o.total, where, fold(strings.NewReader(tail)).tail), "")
}

// fold replaces each run of lines that only repeat the last few by a note, if that is shorter.
// The one line that differs is then not pushed out of view.
func fold(stream io.Reader) (folded ends) {
	var recent [4]string // the latest lines that were kept, the newest first
	var held []byte      // the start of the current run
	repeats, mixed := 0, false
	for lines := bufio.NewReader(stream); ; {
		line, err := lines.ReadSlice('\n')
		if i := slices.IndexFunc(recent[:], func(old string) bool { return old == string(line) }); i >= 0 && err == nil {
			if repeats, mixed = repeats+1, mixed || i > 0; repeats < minFolded || len(held) < noteSize {
				held = append(held, line...)
			}
			continue
		}
		switch {
		case repeats < minFolded || len(held) < noteSize:
			folded.Write(held)
		case mixed:
			fmt.Fprintf(&folded, "[%d more lines that repeat those above]\n", repeats)
		default:
			fmt.Fprintf(&folded, "[the line above is repeated %d more times]\n", repeats)
		}
		if folded.Write(line); err != nil && err != bufio.ErrBufferFull {
			return folded
		}
		recent = [4]string{string(line), recent[0], recent[1], recent[2]}
		held, repeats, mixed = held[:0], 0, false
	}
}

// plain removes terminal codes, and keeps only the last state of a line that was redrawn.
func plain(raw []byte) string {
	lines := strings.Split(string(raw), "\n")
	for i, line := range lines {
		lines[i] = ""
		for state := range strings.SplitSeq(line, "\r") {
			if state = term.Clean(state); state != "" {
				lines[i] = state
			}
		}
	}
	return strings.Join(lines, "\n")
}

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
func (s *Scratch) Remove() { os.RemoveAll(s.Dir()) }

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
	if err == nil {
		s.files = append(s.files, scratchFile{path: file.Name()})
	}
	return file
}

// reserve makes room for n more bytes in a file, and reports whether that file is still kept.
func (s *Scratch) reserve(path string, n int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := func(f scratchFile) bool { return f.path == path }
	for s.used+n > scratchSize && slices.ContainsFunc(s.files, kept) {
		os.Truncate(s.files[0].path, 0) // frees the space even while its writer has it open
		os.Remove(s.files[0].path)
		s.used, s.files = s.used-s.files[0].size, s.files[1:]
	}
	i := slices.IndexFunc(s.files, kept)
	if i >= 0 {
		s.files[i].size += n
		s.used += n
	}
	return i >= 0
}
