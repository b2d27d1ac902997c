package search

import (
	"context"
	"io"
	"regexp"
	"regexp/syntax"
	"runtime"
	"strings"
	"unicode/utf8"
)

const (
	batchFiles = 32 // handed to a worker at once
	maxWorkers = 16
	// batchBytes is the text after which a batch keeps only FirstMatches: more than a caller will show.
	batchBytes = 64 << 10
	// FirstMatches is how many matches of each file are kept, however many there are in all.
	FirstMatches = 5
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

// Found is what one file holds.
type Found struct {
	Path    string
	Lines   []Line
	Matches int  // lines, those that were left out included
	Cut     bool // some were left out
	Foreign bool // some of Lines were not UTF-8, and are given as Latin-1
}

type batch struct {
	sources []Source
	found   []Found
	skipped Skipped
	done    chan struct{}
}

// Grep searches on all cores, and calls visit with each file that has a match, in order, until it
// returns false. When ctx ends it gives what was found so far.
func Grep(ctx context.Context, walk Walker, q *Query, visit func(Found) bool) (skipped Skipped) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	work, ordered := make(chan *batch, 64), make(chan *batch, 64)
	go func() {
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
	}()
	for range min(runtime.GOMAXPROCS(0), maxWorkers) {
		go func() {
			buffer := make([]byte, blockSize)
			for b := range work {
				q.searchBatch(ctx, b, buffer)
				close(b.done)
			}
		}()
	}

	var inFiles Skipped
	wanted := true
	for b := range ordered {
		<-b.done
		inFiles.Unreadable += b.skipped.Unreadable
		inFiles.Binary += b.skipped.Binary
		inFiles.UTF16 += b.skipped.UTF16
		for _, found := range b.found {
			if wanted = wanted && visit(found); !wanted {
				stop()
			}
		}
	}
	skipped.Unreadable += inFiles.Unreadable
	skipped.Binary, skipped.UTF16 = inFiles.Binary, inFiles.UTF16
	return skipped
}

func (q *Query) searchBatch(ctx context.Context, b *batch, buffer []byte) {
	room := batchBytes
	for _, source := range b.sources {
		if ctx.Err() != nil {
			return
		}
		f, err := source.Open()
		if err != nil {
			b.skipped.Unreadable++
			continue
		}
		s := scanner{Query: q, Found: Found{Path: source.Path}, file: f, buffer: buffer, room: room, skipped: &b.skipped}
		if s.scan(ctx, f.Size()) != nil {
			b.skipped.Unreadable++
		}
		f.Close()
		if room = s.room; s.Matches > 0 {
			b.found = append(b.found, s.Found)
		}
	}
}
