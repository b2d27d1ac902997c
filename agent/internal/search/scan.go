package search

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"unicode/utf8"

	"crucible/agent/tool/charset"
)

const (
	blockSize = 128 << 10
	maxShown  = 400 // bytes of one line
	lead      = 150 // of which so many come before the match
)

// A scanner searches one file, a block of whole lines at a time.
type scanner struct {
	*Query
	Found
	file   io.ReaderAt
	buffer []byte

	room   int    // bytes left for Lines; below zero, matches are only counted
	number int    // of the last line dealt with
	before []Line // the context that a match on the next line would get
	after  int    // lines still owed to the last match
}

// search opens and scans a file, unless ctx has ended.
func (s *scanner) search(ctx context.Context, source Source) {
	if ctx.Err() != nil {
		return
	}
	file, err := source.Open()
	if err != nil {
		s.skipped.Unreadable++
		return
	}
	defer file.Close()
	s.Path, s.file = source.Path, file
	s.skipped = s.scan(ctx, file.Size())
}

// scan searches the file's first size bytes, or all of it if size is zero.
func (s *scanner) scan(ctx context.Context, size int64) Skipped {
	for offset := int64(0); ctx.Err() == nil; {
		block, last := s.buffer, size > 0 && size-offset <= int64(len(s.buffer))
		if last {
			block = block[:max(size-offset, 0)]
		}
		n, err := s.file.ReadAt(block, offset)
		block, last = block[:n], last || err != nil
		switch {
		case err != nil && err != io.EOF:
			return Skipped{Unreadable: 1}
		case offset > 0:
		case charset.UTF16(block):
			return Skipped{UTF16: 1}
		case charset.Binary(block):
			return Skipped{Binary: 1}
		case bytes.HasPrefix(block, []byte(charset.BOM)):
			block, offset = block[len(charset.BOM):], int64(len(charset.BOM))
		}
		if last {
			s.block(block, true)
			break
		}
		if end := bytes.LastIndexByte(block, '\n') + 1; end > 0 {
			s.block(block[:end], false)
			offset += int64(end)
		} else {
			offset = s.longLine(ctx, offset)
		}
	}
	return Skipped{}
}

// block runs the expression on those lines of text that pass the sieve.
func (s *scanner) block(text []byte, last bool) {
	if s.accents {
		text = charset.Lenient(text)
	}
	next, done := s.sieve.candidates(text), 0
	for from, at := 0, next(0); at < len(text); at = next(from) {
		start := from + bytes.LastIndexByte(text[from:at], '\n') + 1
		line, rest := s.cutLine(text[start:])
		from = len(text) - len(rest)
		if !s.re.Match(line) {
			continue
		}
		if s.room < 0 && s.Matches >= FirstMatches {
			s.Matches, s.Cut = s.Matches+1, true
		} else {
			s.pass(text[done:start])
			s.hit(window(line, s.re.FindIndex(line)[0], false, false))
			done = from
		}
	}
	if !last || s.after > 0 {
		s.pass(text[done:])
	}
}

func (s *scanner) cutLine(text []byte) (line, rest []byte) {
	line, rest, _ = bytes.Cut(text, []byte("\n"))
	if !s.keepCR {
		line = bytes.TrimSuffix(line, []byte("\r"))
	}
	return line, rest
}

// pass counts whole lines that do not match, and keeps those that are or may become context.
func (s *scanner) pass(text []byte) {
	take := func() Line {
		var line []byte
		line, text = s.cutLine(text)
		s.number++
		return Line{s.Path, s.number, window(line, 0, false, false), false}
	}
	for ; s.after > 0 && len(text) > 0; s.after-- {
		s.emit(take())
	}
	tail := len(text)
	for k := 0; k < s.context && tail > 0; k++ {
		tail = bytes.LastIndexByte(text[:tail-1], '\n') + 1
	}
	s.number += bytes.Count(text[:tail], []byte("\n"))
	for text = text[tail:]; len(text) > 0; {
		s.before = append(s.before, take())
	}
	s.before = s.before[max(len(s.before)-s.context, 0):]
}

func (s *scanner) hit(text string) {
	for _, line := range s.before {
		s.emit(line)
	}
	s.number++
	s.Matches++
	s.emit(Line{s.Path, s.number, text, true})
	s.before, s.after = nil, s.context
}

func (s *scanner) emit(line Line) {
	if s.room < 0 && (!line.Match || s.Matches > FirstMatches) {
		s.Cut = true
		return
	}
	if !utf8.ValidString(line.Text) {
		line.Text, s.Foreign = string(charset.Lenient([]byte(line.Text))), true
	}
	s.Lines = append(s.Lines, line)
	s.room -= len(line.Text) + len("f:1:\n")
}

// window shows the part of text around at. The flags say that the line goes on beyond text.
func window(text []byte, at int, moreBefore, moreAfter bool) string {
	if len(text) > maxShown && at > lead {
		text, moreBefore = text[len(charset.Cut(text, at-lead)):], true
	}
	shown := string(charset.Cut(text, maxShown))
	if moreBefore {
		shown = "…" + shown
	}
	if moreAfter || len(text) > maxShown {
		shown += "…"
	}
	return shown
}

// longLine searches a line that does not fit the buffer, and returns the offset of the next.
func (s *scanner) longLine(ctx context.Context, start int64) int64 {
	next, candidate := s.sift(ctx, start)
	end := next
	if n, _ := s.file.ReadAt(s.buffer[:2], end-2); n == 2 {
		kept, _ := s.cutLine(s.buffer[:2])
		end -= int64(2 - len(kept))
	}
	line := io.NewSectionReader(s.file, start, end-start)
	at := int64(-1)
	if candidate >= 0 {
		at = s.locate(ctx, line, candidate-start)
	}
	from := max(at-2*lead, 0)
	n, _ := line.ReadAt(s.buffer[:2*maxShown], from)
	if at < 0 {
		s.pass(append(s.buffer[:n], '\n'))
	} else {
		s.hit(window(s.buffer[:n], int(at-from), from > 0, from+int64(n) < line.Size()))
	}
	return next
}

// sift reads to the end of a line. It returns the offset after it, and that of the first needle or -1.
func (s *scanner) sift(ctx context.Context, offset int64) (next, candidate int64) {
	for candidate = -1; ; offset += int64(len(s.buffer) - maxNeedle) {
		n, err := s.file.ReadAt(s.buffer, offset)
		newline := bytes.IndexByte(s.buffer[:n], '\n')
		if newline >= 0 {
			n = newline + 1
		}
		if candidate < 0 {
			if at := s.sieve.candidates(s.buffer[:n])(0); at < n {
				candidate = offset + int64(at)
			}
		}
		if newline >= 0 || err != nil || ctx.Err() != nil {
			return offset + int64(n), candidate
		}
	}
}

// locate returns the offset of a match in a long line, or -1. It tries the neighbourhood of the
// candidate first, because matching on a stream is slow.
func (s *scanner) locate(ctx context.Context, line *io.SectionReader, candidate int64) int64 {
	const radius, edge = 1024, 8 // at a false edge, anchors and split characters could mislead
	from := max(candidate-radius, 0)
	near := s.buffer[:min(2*radius, len(s.buffer))]
	n, _ := line.ReadAt(near, from)
	if m := s.re.FindIndex(near[:n]); m != nil && (from == 0 || m[0] >= edge) && (from+int64(n) == line.Size() || m[1] <= n-edge) {
		return from + int64(m[0])
	}
	if m := s.re.FindReaderIndex(bufio.NewReader(Cancellable(ctx, line))); m != nil && ctx.Err() == nil {
		return int64(m[0])
	}
	return -1
}

// Cancellable returns a reader that fails once ctx has ended.
func Cancellable(ctx context.Context, r io.Reader) io.Reader { return cancellable{ctx, r} }

type cancellable struct {
	ctx context.Context
	io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.Reader.Read(p)
}
