package sse

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

func readAll(r io.Reader) (events []Event, err error) {
	reader := NewReader(r)
	for err == nil {
		var event Event
		if event, err = reader.Next(); event != (Event{}) {
			events = append(events, event)
		}
	}
	return events, err
}

var streams = []struct {
	name, in string
	want     []Event
	end      error
}{
	{"plain", "data: a\n\ndata: b\n\n", []Event{{Data: "a"}, {Data: "b"}}, io.EOF},
	{"one space is dropped", "data:a\n\ndata:  b\n\n", []Event{{Data: "a"}, {Data: " b"}}, io.EOF},
	{"line ends", "data: a\r\ndata: b\r\n\r\ndata: c\r\r", []Event{{Data: "a\nb"}, {Data: "c"}}, io.EOF},
	{"byte order mark", "\ufeffdata: a\n\n", []Event{{Data: "a"}}, io.EOF},
	{"noise", ": ping\n\ndata:\n\n\nother: x\nretry: soon\n\ndata: a\n: inside\n\n: bye", []Event{{Data: "a"}}, io.EOF},
	{"fields", "event: e\nid: 7\nretry: 20\ndata: a\n\ndata: b\n\n", []Event{{"e", "7", "a", 20 * time.Millisecond}, {Data: "b"}}, io.EOF},
	{"id alone", "id: 1\ndata:\n\n", []Event{{ID: "1"}}, io.EOF},
	{"cut in a line", "data: a\n\ndata: b", []Event{{Data: "a"}, {Data: "b"}}, io.ErrUnexpectedEOF},
	{"cut after a line", "data: a\n", []Event{{Data: "a"}}, io.ErrUnexpectedEOF},
	{"empty", "", nil, io.EOF},
}

func TestStreams(t *testing.T) {
	for _, c := range streams {
		if got, err := readAll(strings.NewReader(c.in)); !slices.Equal(got, c.want) || err != c.end {
			t.Errorf("%s: got %v, %v; want %v, %v", c.name, got, err, c.want, c.end)
		}
	}
}

func TestSizeLimit(t *testing.T) {
	line := "data: " + strings.Repeat("x", 2<<20) + "\n"
	if got, _ := readAll(strings.NewReader(line + "\n")); len(got) != 1 || len(got[0].Data) != 2<<20 {
		t.Error("a 2 MB line was not read whole")
	}
	for _, in := range []string{strings.Repeat(line, 9), strings.Repeat("x", maxEvent+1)} {
		if _, err := readAll(strings.NewReader(in)); !errors.Is(err, ErrTooLarge) {
			t.Errorf("got %v, want ErrTooLarge", err)
		}
	}
}

func TestEventArrivesWithoutFurtherInput(t *testing.T) {
	in := io.MultiReader(strings.NewReader("data: a\r\r"), iotest.ErrReader(errors.New("read too far")))
	if event, err := NewReader(in).Next(); event.Data != "a" || err != nil {
		t.Errorf("got %v, %v", event, err)
	}
}

func FuzzSplitMakesNoDifference(f *testing.F) {
	for _, c := range streams {
		f.Add(c.in)
	}
	f.Fuzz(func(t *testing.T, in string) {
		whole, wholeErr := readAll(strings.NewReader(in))
		split, splitErr := readAll(iotest.OneByteReader(strings.NewReader(in)))
		if !slices.Equal(whole, split) || wholeErr != splitErr {
			t.Errorf("whole: %v, %v; byte by byte: %v, %v", whole, wholeErr, split, splitErr)
		}
	})
}
