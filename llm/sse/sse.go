// Package sse reads a stream of server-sent events.
//
// It accepts what servers really send: any of the three line ends, a byte order
// mark, comments, and fields with no space after the colon.
package sse

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"time"
)

const maxEvent = 16 << 20

// ErrTooLarge ends a stream in which one event exceeds the limit.
var ErrTooLarge = errors.New("an event of the stream is larger than 16 MB")

// An Event holds the fields that were sent in one block; none carries over from an earlier one.
type Event struct {
	Name, ID, Data string
	Retry          time.Duration
}

// A Reader splits a stream into events.
type Reader struct {
	in      *bufio.Reader
	line    []byte
	data    []byte
	afterCR bool // a line feed that comes next belongs to the line just read
}

// NewReader returns a Reader of r.
func NewReader(r io.Reader) *Reader { return &Reader{in: bufio.NewReader(r)} }

// Next returns the next event that has any field set, so Data may be empty. At the end of
// the stream it returns io.EOF. If the stream ends inside an event, it returns what there
// is of it together with io.ErrUnexpectedEOF.
func (r *Reader) Next() (Event, error) {
	var event Event
	for r.data = r.data[:0]; ; {
		line, err := r.readLine()
		if err != nil && err != io.EOF {
			return Event{}, err
		}
		name, value, _ := bytes.Cut(bytes.TrimPrefix(line, []byte("\ufeff")), []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(name) {
		case "data":
			r.data = append(append(r.data, value...), '\n')
		case "event":
			event.Name = string(value)
		case "id":
			event.ID = string(value)
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 32); err == nil {
				event.Retry = time.Duration(ms) * time.Millisecond
			}
		}
		if len(line) > 0 && err == nil {
			continue
		}
		event.Data = string(bytes.TrimSuffix(r.data, []byte("\n")))
		r.data = r.data[:0]
		switch empty := event == (Event{}); {
		case !empty && err != nil:
			return event, io.ErrUnexpectedEOF
		case !empty || err != nil:
			return event, err
		}
	}
}

// readLine returns a line as soon as its end arrives, without waiting to see whether LF follows CR.
func (r *Reader) readLine() ([]byte, error) {
	for r.line = r.line[:0]; len(r.data)+len(r.line) <= maxEvent; {
		b, err := r.in.ReadByte()
		if err != nil || b == '\r' || b == '\n' && !r.afterCR {
			r.afterCR = b == '\r'
			return r.line, err
		}
		if r.afterCR = false; b != '\n' {
			r.line = append(r.line, b)
		}
	}
	return nil, ErrTooLarge
}
