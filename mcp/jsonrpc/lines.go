package jsonrpc

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
)

// MaxMessage is the size in bytes of the largest message that is read.
const MaxMessage = 16 << 20

// ErrTooLarge reports a message above MaxMessage.
var ErrTooLarge = errors.New("a message was larger than the limit of 16 MB")

// A Reader reads lines.
type Reader struct {
	in       *bufio.Reader
	limit    int
	skipping bool // the rest of a line that was too large is still to come
}

// NewReader returns a Reader for r.
func NewReader(r io.Reader) *Reader {
	return &Reader{in: bufio.NewReader(r), limit: MaxMessage}
}

// Next returns the next line that is not blank. It reports ErrTooLarge as soon as a line passes
// the limit, and can then be called again for the line after it.
func (r *Reader) Next() ([]byte, error) {
	var parts [][]byte // joined once: growing one slice would copy a large line many times
	for size := 0; ; {
		part, err := r.in.ReadSlice('\n')
		if !r.skipping {
			parts, size = append(parts, bytes.Clone(part)), size+len(part)
		}
		if unfinished := err == bufio.ErrBufferFull; size > r.limit {
			r.skipping = unfinished
			return nil, ErrTooLarge
		} else if unfinished {
			continue
		}
		if line := bytes.TrimSpace(bytes.Join(parts, nil)); len(line) > 0 {
			return line, nil
		} else if err != nil {
			return nil, err
		}
		parts, size, r.skipping = nil, 0, false
	}
}

// A Writer writes each message as one whole line. It is safe for concurrent use.
type Writer struct {
	out  io.Writer
	turn chan struct{}
}

// NewWriter returns a Writer for w.
func NewWriter(w io.Writer) *Writer {
	return &Writer{out: w, turn: make(chan struct{}, 1)}
}

// Send writes m. It returns when ctx ends even if the peer has stopped reading; a line that was
// begun is still finished before the next.
func (w *Writer) Send(ctx context.Context, m Message) error {
	line, err := json.Marshal(m)
	if err != nil || ctx.Err() != nil {
		return cmp.Or(err, context.Cause(ctx))
	}
	select {
	case w.turn <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	written := make(chan error, 1)
	go func() {
		_, err := w.out.Write(append(line, '\n'))
		<-w.turn
		written <- err
	}()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
