package search

import (
	"context"
	"io"
	"regexp"
	"regexp/syntax"
	"runtime"
	"strings"
	"sync"
	"unicode/utf8"
)

const (
	batchFiles = 32 // handed to a worker at once
	maxWorkers = 16
	// batchBytes is the text after which a batch stops: more than a caller will show.
	batchBytes = 64 << 10
)

// A Query is what to look for in each line.
type Query struct {
	re      *regexp.Regexp
	needles []needle
	context int
	keepCR  bool // the pattern asks for carriage returns, which otherwise belong to the line end
	accents bool // the pattern is not ASCII, so Latin-1 text must be converted to match
}

// Compile reads an RE2 pattern. context is the number of lines to give on each side of a match.
func Compile(pattern string, ignoreCase bool, context int) (*Query, error) {
	if ignoreCase {
		pattern = "(?i)" + pattern
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	re, err := regexp.Compile(pattern)
	return &Query{
		re: re, needles: required(tree.Simplify()).needles, context: context,
		keepCR:  strings.Contains(pattern, `\r`) || strings.Contains(pattern, "\r"),
		accents: utf8.RuneCountInString(pattern) < len(pattern),
	}, err
}

// A Line is a match, or context for one. A long line is cut to a window, marked with ellipses.
type Line struct {
	Path   string
	Number int
	Text   string
	Match  bool
}

// A File is an open regular file.
type File interface {
	io.ReaderAt
	io.Closer
	Size() int64 // zero for the kernel's own files, which are read to their end
}

// A Source is a file to search. Its lines will carry its Path.
type Source struct {
	Path string
	Open func() (File, error)
}

// A Walker calls visit with each file to search, until ctx ends.
type Walker func(ctx context.Context, visit func(Source)) Skipped

type batch struct {
	sources    []Source
	lines      []Line
	unreadable int
	full       bool // there may be more than lines holds
	done       chan struct{}
}

// Grep searches on all cores, and calls visit with each line in order. When ctx ends it gives
// what was found so far. cut reports that lines were left out, because visit returned false or
// there were too many.
func Grep(ctx context.Context, walk Walker, q *Query, visit func(Line) bool) (skipped Skipped, cut bool) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	workers := min(runtime.GOMAXPROCS(0), maxWorkers)
	work, ordered := make(chan *batch, 64), make(chan *batch, 64)
	var running sync.WaitGroup
	running.Go(func() {
		defer close(work)
		defer close(ordered)
		var sources []Source
		send := func() {
			b := &batch{sources: sources, done: make(chan struct{})}
			ordered <- b
			work <- b
			sources = nil
		}
		skipped = walk(ctx, func(source Source) {
			if sources = append(sources, source); len(sources) == batchFiles {
				send()
			}
		})
		send()
	})
	for range workers {
		running.Go(func() {
			buffer := make([]byte, blockSize)
			for b := range work {
				q.searchBatch(ctx, b, buffer)
				close(b.done)
			}
		})
	}

	unreadable := 0
	for b := range ordered {
		<-b.done
		unreadable += b.unreadable
		for _, line := range b.lines {
			cut = cut || !visit(line)
		}
		if cut = cut || b.full; cut {
			stop()
		}
	}
	running.Wait()
	skipped.Unreadable += unreadable
	return skipped, cut
}

func (q *Query) searchBatch(ctx context.Context, b *batch, buffer []byte) {
	room := batchBytes
	for _, source := range b.sources {
		if ctx.Err() != nil || b.full {
			return
		}
		f, err := source.Open()
		if err != nil {
			b.unreadable++
			continue
		}
		s := scanner{Query: q, path: source.Path, file: f, buffer: buffer, lines: b.lines, room: room}
		if s.scan(ctx, f.Size()) != nil {
			b.unreadable++
		}
		f.Close()
		b.lines, room, b.full = s.lines, s.room, s.room < 0
	}
}
