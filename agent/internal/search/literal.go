package search

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxNeedles = 32
	maxNeedle  = 64 // bytes
	// commonBytes lists the bytes of source code and logs, the most frequent first.
	commonBytes = " et\tr0nasio,lc.dpu)(fm1x/g2h=\"b_v:y-345w86k{}79*TSEARICMPDLONFV[]BU;'G<>&!HW+zXjqKY\\|%#$"
)

// A needle is text to look for before a regular expression is run.
type needle struct {
	text []byte
	fold bool // ASCII letters match in either case
	rare int  // the index of the byte that the search skips to
}

// A sieve is a set of needles of which every match holds at least one. Without needles it lets
// every line through.
type sieve struct {
	needles  []needle
	strength int // grows with the share of lines that it should hold back
}

func newNeedle(text string, fold bool) needle {
	n := needle{text: []byte(text[:min(len(text), maxNeedle)]), fold: fold}
	rarity := func(b byte) uint { return uint(strings.IndexByte(commonBytes, b)) } // absent is rarest
	for i, b := range n.text {
		if rarity(b) >= rarity(n.text[n.rare]) {
			n.rare = i
		}
	}
	return n
}

// required derives a sieve from a simplified expression.
func required(re *syntax.Regexp) sieve {
	var s sieve
	switch re.Op {
	case syntax.OpLiteral:
		return literalSieve(re.Rune, re.Flags&syntax.FoldCase != 0)
	case syntax.OpCharClass:
		var members []rune
		for i := 0; i < len(re.Rune); i += 2 {
			for r := re.Rune[i]; r <= re.Rune[i+1] && len(members) <= maxNeedles; r++ {
				members = append(members, r)
			}
		}
		return anyOf(members)
	case syntax.OpCapture, syntax.OpPlus, syntax.OpConcat:
		for _, sub := range re.Sub {
			s = stronger(s, required(sub))
		}
	case syntax.OpAlternate:
		s.strength = maxNeedle * maxNeedles
		for _, sub := range re.Sub {
			branch := required(sub)
			s = sieve{append(s.needles, branch.needles...), min(s.strength, branch.strength)}
			if branch.needles == nil || len(s.needles) > maxNeedles {
				return sieve{}
			}
		}
	}
	return s
}

func stronger(a, b sieve) sieve {
	if b.strength > a.strength {
		return b
	}
	return a
}

func anyOf(members []rune) sieve {
	// To regexp, every invalid byte is a U+FFFD.
	if len(members) == 0 || len(members) > maxNeedles || slices.Contains(members, utf8.RuneError) {
		return sieve{}
	}
	s := sieve{strength: 1}
	for _, r := range members {
		s.needles = append(s.needles, newNeedle(string(r), false))
	}
	return s
}

// literalSieve takes the longest stretch of a literal that can be compared byte by byte.
func literalSieve(runes []rune, fold bool) sieve {
	var best sieve
	start := 0
	for i := 0; i <= len(runes); i++ {
		if i < len(runes) {
			cases := []rune{runes[i]}
			for r := unicode.SimpleFold(runes[i]); fold && runes[i] >= utf8.RuneSelf && r != runes[i]; r = unicode.SimpleFold(r) {
				cases = append(cases, r)
			}
			if len(cases) == 1 && runes[i] != utf8.RuneError {
				continue
			}
			best = stronger(best, anyOf(cases))
		}
		if start < i {
			best = stronger(best, stretchSieve(string(runes[start:i]), fold))
		}
		start = i + 1
	}
	return best
}

func stretchSieve(text string, fold bool) sieve {
	if fold {
		text = strings.ToLower(text)
	}
	s := sieve{[]needle{newNeedle(text, fold)}, 2 * len(text)}
	// Two ASCII letters have a third case: the Kelvin sign and the long s.
	if fold && strings.Contains(text, "k") {
		s.needles = append(s.needles, newNeedle("\u212A", false))
	}
	if fold && strings.Contains(text, "s") {
		s.needles = append(s.needles, newNeedle("\u017F", false))
	}
	return s
}

// index returns where n first occurs in text at or after from, else len(text).
func (n *needle) index(text []byte, from int) int {
	b := n.text[n.rare]
	found := n.indexBy(b, text, from, len(text))
	if n.fold && 'a' <= b && b <= 'z' {
		found = n.indexBy(b-'a'+'A', text, from, found)
	}
	return found
}

// indexBy returns the first occurrence that has b as its rare byte, if it starts before limit.
func (n *needle) indexBy(b byte, text []byte, from, limit int) int {
	end := min(limit, len(text)-len(n.text)+1)
	for at := from; at < end; at++ {
		skip := bytes.IndexByte(text[at+n.rare:end+n.rare], b)
		if skip < 0 {
			break
		}
		if at += skip; n.starts(text[at:]) {
			return at
		}
	}
	return limit
}

func (n *needle) starts(text []byte) bool {
	for i, want := range n.text {
		if b := text[i]; b != want && !(n.fold && 'A' <= b && b <= 'Z' && b-'A'+'a' == want) {
			return false
		}
	}
	return true
}

// A cursor runs a sieve over one text. It remembers each needle's next place, so that a rare
// needle is not sought again for each occurrence of a common one.
type cursor struct {
	needles []needle
	text    []byte
	places  [maxNeedles]int // one more than the index; zero until sought
}

// next returns the first candidate at or after from, else len(text).
func (c *cursor) next(from int) int {
	if c.needles == nil {
		return from
	}
	first := len(c.text)
	for i := range c.needles {
		if c.places[i] <= from {
			c.places[i] = c.needles[i].index(c.text, from) + 1
		}
		first = min(first, c.places[i]-1)
	}
	return first
}
