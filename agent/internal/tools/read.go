package tools

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"unicode/utf8"

	"crucible/agent/internal/call"
	"crucible/agent/internal/search"
	"crucible/agent/tool/charset"
)

// longLineShown is how many bytes are shown of a line that no result could hold.
const longLineShown = 2000

func (f *Files) readFile() Tool {
	type args struct {
		Path   string  `json:"path" also:"file_path file file_name target_file absolute_path"`
		Offset float64 `json:"offset" also:"start_line"`
		Limit  float64 `json:"limit" also:"max_lines num_lines"`
	}
	return define("read_file", call.Read,
		"Read a text file, up to 30 KB a call, or an image. Each line comes after its number and a tab. In a large file, grep first.",
		`{"type":"object","properties":{"path":{"type":"string"},"offset":{"type":"integer","description":"first line, from 1; -20 gives the last 20"},`+
			`"limit":{"type":"integer","description":"number of lines"}},"required":["path"]}`,
		func(a args) (call.Call, error) {
			return call.Call{Target: a.Path, Run: func(ctx context.Context, grant call.Grant) (call.Result, error) {
				result, err := f.read(ctx, grant, whole(a.Offset), cmp.Or(whole(a.Limit), call.MaxResult))
				return result, cannot("read", grant, err)
			}}, refuseIf(a.Limit < 0, "bad arguments: limit cannot be negative", "; a negative offset reads the end")
		})
}

// read gives limit lines from first on. A negative first counts from the end.
func (f *Files) read(ctx context.Context, grant call.Grant, first, limit int) (call.Result, error) {
	file, err := grant.Open()
	if err != nil {
		return call.Result{}, err
	}
	defer file.Close()
	content := func() io.Reader { return search.Cancellable(ctx, io.NewSectionReader(file, 0, math.MaxInt64)) }
	// A file that can be overwritten is read to its end, for its hash and its number of lines.
	sum, source, rewritable := sha256.New(), content(), file.Size() <= call.MaxRewritten
	if rewritable {
		source = io.TeeReader(source, sum)
	}
	in := bufio.NewReaderSize(source, 64<<10)
	head, err := in.Peek(8000)
	if err != nil && !errors.Is(err, io.EOF) {
		return call.Result{}, err
	}
	if f.ImageType != nil && f.ImageType(head) != "" {
		return f.readImage(f.ImageType(head), in, file.Size())
	}
	if err := checkText(head, file.Size()); err != nil {
		return call.Result{}, err
	}
	if bytes.HasPrefix(head, []byte(charset.BOM)) {
		in.Discard(len(charset.BOM))
	}
	if first < 0 {
		count, _ := eachLine(content(), func(int, []byte, int64) bool { return true })
		first += count + 1
	}
	first = max(first, 1)

	var out listing
	seen, count, more, err := out.addLines(in, first, limit, rewritable)
	total := fmt.Sprintf("a file of %d bytes", file.Size())
	if rewritable {
		total = fmt.Sprint(count)
	}
	switch last := first + out.lines - 1; {
	case err != nil:
		return call.Result{}, err
	case count == 0:
		out.note("the file is empty", "")
	case out.lines == 0:
		return call.Result{}, fmt.Errorf("offset %d is past the end: it has %s", first, countOf(count, "line"))
	case more:
		out.note(fmt.Sprintf("cut: lines %d-%d of %s", first, last, total), fmt.Sprintf(". Use offset=%d for more", last+1))
	}
	result := out.result()
	result.Partial = more || len(seen) < count
	if path, _ := grant.Target(); rewritable {
		f.sawLines(path, fmt.Sprintf("%x", sum.Sum(nil)), count, seen)
	}
	return result, nil
}

// addLines lists up to limit lines from first on. It returns those that it gave whole, how many it
// read, and whether more follow. With toEnd it reads those too.
func (l *listing) addLines(in io.Reader, first, limit int, toEnd bool) (seen map[int]bool, count int, more bool, err error) {
	seen, foreign := map[int]bool{}, false
	count, err = eachLine(in, func(number int, line []byte, size int64) bool {
		if number < first || more {
			return true
		}
		line, note := bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r")), ""
		if len(charset.Lenient(line)) > call.MaxResult-100 {
			line, note = charset.Cut(line, longLineShown), fmt.Sprintf("… [line cut: it has %d bytes]", size)
		}
		if more = l.lines == limit || !l.add(fmt.Sprintf("%d\t%s%s", number, charset.Lenient(line), note)); more {
			return toEnd
		}
		if foreign = foreign || !utf8.Valid(line); note == "" {
			seen[number] = true
		}
		return true
	})
	if len(seen) < l.lines {
		l.note("long lines are cut", ". grep shows the text around a match in one")
	}
	if foreign {
		l.note("the file is not UTF-8, and its encoding is unknown: it is shown as Latin-1, which may be wrong", "")
	}
	return seen, count, more, err
}

func checkText(head []byte, size int64) error {
	return cmp.Or(refuseIf(charset.UTF16(head), "it is UTF-16, which counts as binary", "; iconv -f UTF-16 -t UTF-8 converts it"),
		refuseIf(charset.Binary(head), "it is a binary file of "+countOf(size, "byte"), ""))
}

// eachLine calls visit until that returns false, and counts the lines. Of a line that exceeds the
// buffer, visit gets only the start. size is that of the whole line, with its end.
func eachLine(source io.Reader, visit func(number int, line []byte, size int64) bool) (count int, _ error) {
	for in := bufio.NewReaderSize(source, 64<<10); ; {
		line, err := in.ReadSlice('\n')
		size := int64(len(line))
		if err == bufio.ErrBufferFull {
			line = bytes.Clone(line)
		}
		for rest := line; err == bufio.ErrBufferFull; size += int64(len(rest)) {
			rest, err = in.ReadSlice('\n')
		}
		if err != nil && err != io.EOF {
			return count, err
		} else if size == 0 {
			return count, nil
		} else if count++; !visit(count, line, size) {
			return count, nil
		}
	}
}

// readImage gives a file of an image's media type as an image.
func (f *Files) readImage(mediaType string, file io.Reader, size int64) (call.Result, error) {
	if size > f.MaxImage {
		tooLarge := fmt.Sprintf("it is an image of %d bytes, above the limit of %g MiB", size, float64(f.MaxImage)/(1<<20))
		return call.Result{}, advise(tooLarge, "; scale it down or crop it")
	}
	data, err := io.ReadAll(io.LimitReader(file, f.MaxImage))
	return call.Result{Text: fmt.Sprintf("[an image, %s, %s]", mediaType, countOf(len(data), "byte")), Images: [][]byte{data}}, err
}

func ls() Tool {
	type args struct {
		Path string `json:"path" also:"dir directory folder dir_path file_path"`
	}
	return define("ls", call.Read, "List a folder, by default the project root. Files have their size in bytes.",
		`{"type":"object","properties":{"path":{"type":"string"}}}`,
		func(a args) (call.Call, error) { return call.Call{Target: a.Path, Run: list}, nil })
}

func list(_ context.Context, grant call.Grant) (call.Result, error) {
	if info, err := grant.Stat(); err == nil && !info.IsDir() {
		_, name := grant.Target()
		return call.Result{Text: fmt.Sprintf("%s is not a folder: %s, %s", oneLine(name), info.Mode(), countOf(info.Size(), "byte"))}, nil
	}
	entries, skipped, err := grant.List()
	if err != nil {
		return call.Result{}, cannot("list", grant, err)
	}
	var out listing
	for i, entry := range entries {
		name := oneLine(entry.Name)
		if entry.Mode.IsDir() {
			name += "/"
		} else if entry.Link != "" {
			name += " -> " + oneLine(entry.Link)
		} else if entry.Mode.IsRegular() {
			name += fmt.Sprintf("\t%d", entry.Size)
		}
		if !out.add(name) {
			out.note(fmt.Sprintf("cut: %d more entries", len(entries)-i), fmt.Sprintf(". glob with a pattern such as %.1s* lists a part of them", name))
			break
		}
	}
	if len(entries)+skipped.Hidden == 0 {
		out.note("the folder is empty", "")
	}
	out.noteSkipped(skipped)
	return out.result(), nil
}
