package search

import (
	"context"
	"io"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
	"unicode/utf8"
)

const (
	batchFiles = 32 // searched by one goroutine
	maxBatches = 16 // under way at once
	// batchBytes is the text after which a batch keeps only FirstMatches: more than a caller will show.
	batchBytes = 64 << 10
	// FirstMatches is how many matches of each file are kept, however many there are in all.
	FirstMatches = 5
)

// A Query is what to look for in each line.
type Query struct {
	re      *regexp.Regexp
	sieve   sieve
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
		re: re, sieve: required(tree.Simplify()), context: context,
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
	Matches int     // lines, those that were left out included
	Cut     bool    // some were left out
	Foreign bool    // some of Lines were not UTF-8, and are given as Latin-1
	skipped Skipped // counts the file, if it was not searched to its end
}

// Grep searches on all cores, and calls visit with each file that has a match, in order, until it
// returns false. When ctx ends it gives what was found so far.
func Grep(ctx context.Context, walk Walker, q *Query, visit func(Found) bool) (skipped Skipped) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	buffers := sync.Pool{New: func() any { return new([blockSize]byte) }}
	batches := make(chan func() []Found, maxBatches) // each waits for its result
	start := func(sources []Source) {
		batch := sync.OnceValue(func() (found []Found) {
			buffer, room := buffers.Get().(*[blockSize]byte), batchBytes
			defer buffers.Put(buffer)
			for _, source := range sources {
				s := scanner{Query: q, buffer: buffer[:], room: room}
				s.search(ctx, source)
				found, room = append(found, s.Found), s.room
			}
			return found
		})
		batches <- batch
		go batch()
	}
	var walked Skipped
	go func() {
		defer close(batches)
		var sources []Source
		walked = walk(ctx, func(source Source) {
			if sources = append(sources, source); len(sources) == batchFiles {
				start(sources)
				sources = nil
			}
		})
		start(sources)
	}()

	wanted := true
	for batch := range batches {
		for _, found := range batch() {
			skipped.Unreadable += found.skipped.Unreadable
			skipped.UTF16 += found.skipped.UTF16
			skipped.Binary += found.skipped.Binary
			if wanted = wanted && (found.Matches == 0 || visit(found)); !wanted {
				stop()
			}
		}
	}
	skipped.Unreadable += walked.Unreadable
	skipped.Hidden, skipped.Ignored = walked.Hidden, walked.Ignored
	return skipped
}
