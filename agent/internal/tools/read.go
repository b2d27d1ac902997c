package tools

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"math"

	"crucible/agent/internal/call"
	"crucible/agent/internal/search"
	"crucible/agent/tool/charset"
)

// longLineShown is how many bytes are shown of a line that no result could hold.
const longLineShown = 2000

func (f *Files) readFile() Tool {
	type args struct {
		Path   string `json:"path"`
		Offset number `json:"offset"`
		Limit  number `json:"limit"`
	}
	return define("read_file", call.Read,
		"Read a text file, up to 30 KB a call. Each line comes after its number and a tab. In a large file, grep first and read that part.",
		`{"type":"object","properties":{"path":{"type":"string"},"offset":{"type":"integer","description":"first line, from 1"},`+
			`"limit":{"type":"integer","description":"number of lines"}},"required":["path"]}`,
		func(a args) (call.Call, error) {
			if a.Path == "" {
				return call.Call{}, missing("path")
			}
			if a.Offset < 0 || a.Limit < 0 {
				return call.Call{}, errors.New("bad arguments: offset and limit cannot be negative; lines count from 1")
			}
			return call.Call{Target: a.Path, Run: func(ctx context.Context, grant call.Grant) (call.Result, error) {
				result, err := f.read(ctx, grant, max(a.Offset.count(), 1), cmp.Or(a.Limit.count(), call.MaxResult))
				if err != nil {
					err = cannot("read", grant, err)
				}
				return result, err
			}}, nil
		})
}

func (f *Files) read(ctx context.Context, grant call.Grant, first, limit int) (call.Result, error) {
	file, err := grant.Open()
	if err != nil {
		return call.Result{}, err
	}
	defer file.Close()
	content := search.Cancellable(ctx, io.NewSectionReader(file, 0, math.MaxInt64))
	var sum maphash.Hash
	sum.SetSeed(f.seed)
	in := lineReader{Reader: bufio.NewReaderSize(io.TeeReader(content, &sum), 64<<10)}
	head, err := in.Peek(8000)
	if err != nil && !errors.Is(err, io.EOF) {
		return call.Result{}, err
	}
	if err := checkText(head, file.Size()); err != nil {
		return call.Result{}, err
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
		if len(text) > call.MaxResult-100 {
			text = fmt.Appendf(nil, "%s… [line cut: it has %d bytes. grep shows the text around a match in it]",
				charset.Lenient(charset.Cut(in.text, longLineShown)), in.size)
			clipped = true
		}
		more = out.lines == limit || !out.add(fmt.Sprintf("%d\t%s", in.number, text))
	}
	// A file that can be overwritten is read to its end, for its hash and its number of lines.
	total := fmt.Sprintf("a file of %d bytes", file.Size())
	if file.Size() <= call.MaxRewritten {
		for in.next(false) {
		}
		total = fmt.Sprint(in.number)
	}
	if in.err != nil {
		return call.Result{}, in.err
	}
	path, _ := grant.Target()
	f.seen.Store(path, sum.Sum64())

	switch last := first + out.lines - 1; {
	case in.number == 0:
		out.note("the file is empty")
	case out.lines == 0:
		return call.Result{}, fmt.Errorf("offset %d is past the end: it has %s", first, countOf(in.number, "line"))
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
