package tool

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"time"

	"crucible/agent/tool/charset"
	"crucible/agent/tool/search"
	"crucible/perm"
)

const (
	longLineShown = 2000 // bytes of a line that no result could hold
	// kernelPatience ends the wait on a file such as /proc/kmsg. Files on disk take no deadline.
	kernelPatience = 2 * time.Second
)

func (f *fileSet) readFile() Tool {
	type args struct {
		Path   string `json:"path"`
		Offset number `json:"offset"`
		Limit  number `json:"limit"`
	}
	return define("read_file", perm.Read,
		"Read a text file, up to 30 KB a call. Each line comes after its number and a tab. In a large file, grep first and read that part.",
		`{"type":"object","properties":{"path":{"type":"string"},"offset":{"type":"integer","description":"first line, from 1"},`+
			`"limit":{"type":"integer","description":"number of lines"}},"required":["path"]}`,
		func(a args) (Action, error) {
			if a.Path == "" {
				return Action{}, missing("path")
			}
			if a.Offset < 0 || a.Limit < 0 {
				return Action{}, errors.New("bad arguments: offset and limit cannot be negative; lines count from 1")
			}
			request, err := f.Roots.Request("read_file", perm.Read, a.Path)
			return Action{Request: request, Run: func(ctx context.Context) (Result, error) {
				result, err := f.read(ctx, request.Target, max(a.Offset.count(), 1), cmp.Or(a.Limit.count(), MaxResult))
				if err != nil {
					err = f.cannot("read", request.Target, err)
				}
				return result, err
			}}, err
		})
}

func (f *fileSet) read(ctx context.Context, path string, first, limit int) (Result, error) {
	file, info, err := f.open(path)
	if err != nil {
		return Result{}, err
	}
	defer file.Close()
	file.SetReadDeadline(time.Now().Add(kernelPatience))
	var sum maphash.Hash
	sum.SetSeed(f.seed)
	in := lineReader{Reader: bufio.NewReaderSize(io.TeeReader(search.Cancellable(ctx, file), &sum), 64<<10)}
	head, err := in.Peek(8000)
	if err != nil && !errors.Is(err, io.EOF) {
		return Result{}, err
	}
	if err := checkText(head, info.Size()); err != nil {
		return Result{}, err
	}
	if bytes.HasPrefix(head, []byte(charset.BOM)) {
		in.Discard(len(charset.BOM))
	}

	var out listing
	more, clipped := false, false
	for !more && in.next(in.number+1 >= first) {
		if in.number < first {
			continue
		}
		text := charset.Lenient(in.text)
		if len(text) > MaxResult-100 {
			text = fmt.Appendf(nil, "%s… [line cut: it has %d bytes. grep shows the text around a match in it]",
				charset.Lenient(charset.Cut(in.text, longLineShown)), in.size)
			clipped = true
		}
		more = out.lines == limit || !out.add(fmt.Sprintf("%d\t%s", in.number, text))
	}
	// A file that can be overwritten is read to its end, for its hash and its number of lines.
	total := fmt.Sprintf("a file of %d bytes", info.Size())
	if info.Size() <= maxRewritten {
		for in.next(false) {
		}
		total = fmt.Sprint(in.number)
	}
	if in.err != nil {
		return Result{}, in.err
	}
	f.seen.Store(path, sum.Sum64())

	switch last := first + out.lines - 1; {
	case in.number == 0:
		out.note("the file is empty")
	case out.lines == 0:
		return Result{}, fmt.Errorf("offset %d is past the end: it has %s", first, countOf(in.number, "line"))
	case more:
		out.note("cut: lines %d-%d of %s. Use offset=%d for more", first, last, total, last+1)
	}
	result := out.result()
	result.Partial = more || clipped || first > 1
	return result, nil
}

func checkText(head []byte, size int64) error {
	switch {
	case !charset.Binary(head):
		return nil
	case bytes.HasPrefix(head, []byte("\xFF\xFE")), bytes.HasPrefix(head, []byte("\xFE\xFF")):
		return errors.New("it is UTF-16, which counts as binary; iconv -f UTF-16 -t UTF-8 converts it")
	}
	return fmt.Errorf("it is a binary file of %s", countOf(size, "byte"))
}

// A lineReader holds no more of a line than its buffer does.
type lineReader struct {
	*bufio.Reader
	number int
	text   []byte // the start of the line, without a line end
	size   int64  // of the whole line, with its end
	err    error
}

// next reads one line, and sets text if keep is true.
func (r *lineReader) next(keep bool) bool {
	piece, err := r.ReadSlice('\n')
	if keep {
		r.text = append(r.text[:0], bytes.TrimSuffix(bytes.TrimSuffix(piece, []byte("\n")), []byte("\r"))...)
	}
	for r.size = int64(len(piece)); err == bufio.ErrBufferFull; r.size += int64(len(piece)) {
		piece, err = r.ReadSlice('\n')
	}
	if err != nil && err != io.EOF {
		r.err = err
	}
	if r.err != nil || r.size == 0 {
		return false
	}
	r.number++
	return true
}
