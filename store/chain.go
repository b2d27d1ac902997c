package store

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	"crucible/store/internal/chunks"
)

// sumKey starts the last field of a record, a short hash of the rest of its line. The chain alone
// could not show a change in the last record, or tell a changed record from a removed one.
const sumKey = `,"sum":"`

func ending(fields []byte) string { return sumKey + digest(fields)[:16] + `"}` }

// lastLine returns what readLine would for the last line of a file, or nothing for an empty one.
func lastLine(file *os.File) []byte {
	size, _ := file.Seek(0, io.SeekEnd)
	for length := int64(4 << 10); ; length *= 4 {
		end := make([]byte, min(length, size))
		file.ReadAt(end, size-int64(len(end)))
		if i := bytes.LastIndexAny(withoutBreak(end), "\n\x00"); i >= 0 || length >= min(size, maxRecord) {
			return end[i+1:]
		}
	}
}

func withoutBreak(line []byte) []byte { return bytes.TrimSuffix(line, []byte("\n")) }

// link appends a record that names the line before, even if that is torn. The head stays in memory,
// so that the session cannot come to vouch for a change that was made to its file meanwhile.
func (s *Session) link(r record) error {
	if endsInsideLine(s.file) {
		if _, err := s.file.WriteString("\n"); err != nil {
			return err
		}
	}
	r.Time, r.Previous = time.Now().UTC().Truncate(time.Millisecond), s.head
	fields := bytes.TrimSuffix(marshal(r), []byte("}\n"))
	line := append(fields, ending(fields)+"\n"...)
	n, err := s.file.Write(line)
	if n > 0 {
		s.head = sha256.Sum256(withoutBreak(line[:n]))
	}
	return err
}

// Head returns the hash of the last record, which stands for all of them, or "" if none is saved.
func (s *Session) Head() string {
	if s.file == nil {
		return ""
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprintf("%x", s.head)
}

// A Chain is what Verify has found in a session. Its numbers are those of lines, from 1.
type Chain struct {
	Lines     int
	Unchained int   // the last line of format 1
	Torn      []int // by a kill or a full disk
	Head      string
	Expected  int // the line that has the expected hash, or 0
}

// Verify follows the chain of a session, and fails at the first record that is not as it was written.
// Like Audit, it takes no lock.
func (p Project) Verify(id, expected string) (c Chain, err error) {
	file, err := p.openSessionFile(id, os.O_RDONLY)
	if err != nil {
		return c, err
	}
	defer file.Close()
	lineOf := map[chunks.Hash]int{{}: 0, sha256.Sum256(nil): 0} // the first record follows nothing
	var suspects []int                                          // the lines since the last sound record
	forged, ended := false, true                                // one of those is more than a fragment; the last line has its break
	for reader := bufio.NewReader(file); ; {
		line, length, err := readLine(reader, nil)
		if err != nil && err != io.EOF {
			return c, err
		} else if length == 0 {
			break
		}
		c.Lines, ended = c.Lines+1, err == nil
		whole, line := int64(len(line)) == length, withoutBreak(line)
		var r record
		json.Unmarshal(line, &r)
		hash, end := sha256.Sum256(line), max(0, bytes.LastIndex(line, []byte(sumKey)))
		previous, known := lineOf[r.Previous]
		switch sealed := whole && string(line[end:]) == ending(line[:end]); {
		case r.Version > formatVersion:
			return c, ErrNewerFormat
		case !sealed && c.Unchained == c.Lines-1 && r.Version < 2 && r.Previous == chunks.Hash{}:
			c.Unchained++
		case !sealed:
			suspects, forged = append(suspects, c.Lines), forged || json.Valid(line)
		case lineOf[hash] > 0:
			return c, broken(append(suspects, c.Lines)[0], "was inserted")
		case known && previous < c.Lines-1:
			return c, broken(previous+1, "was inserted")
		case suspects != nil && (forged || !known):
			return c, broken(suspects[0], "was changed")
		case !known:
			return c, broken(c.Lines, "does not follow the line before it: a record was removed or replaced there, or this one was inserted")
		default:
			c.Torn, suspects = append(c.Torn, suspects...), nil
		}
		if lineOf[hash], c.Head = c.Lines, digest(line); c.Head == expected {
			c.Expected = c.Lines
		}
	}
	if c.Torn = append(c.Torn, suspects...); suspects != nil && (forged || ended) {
		return c, broken(suspects[0], "was changed or inserted")
	} else if expected != "" && c.Expected == 0 {
		return c, fmt.Errorf("none of its %d records has the expected hash: its end was removed, or it was rewritten", c.Lines)
	}
	return c, nil
}

func broken(line int, how string) error { return fmt.Errorf("the record on line %d %s", line, how) }
