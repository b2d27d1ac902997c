package search

import (
	"bytes"
	"regexp/syntax"
	"strings"
	"unicode"
	"unicode/utf8"

	"crucible/agent/tool/charset"
)

const (
	maxNeedles = 48
	maxNeedle  = 64 // bytes
	// commonBytes lists the bytes of source code and logs, the most frequent first.
	commonBytes = " et\tr0nasio,lc.dpu)(fm1x/g2h=\"b_v:y-345w86k{}79*TSEARICMPDLONFV[]BU;'G<>&!HW+zXjqKY\\|%#$"
)

// A needle is text to look for before a regular expression is run. The search skips from one rare
// byte to the next, and there compares the text in either case.
type needle struct {
	text   []byte
	rare   byte
	rareAt int
}

// A sieve is a set of needles of which every match holds at least one. Without needles it lets
// every line through.
type sieve struct {
	needles  []needle
	strength int // grows with the share of lines that it should hold back
}

// required derives a sieve from a simplified expression.
func required(re *syntax.Regexp) (s sieve) {
	switch re.Op {
	case syntax.OpLiteral:
		for stretch := range strings.SplitSeq(string(re.Rune), "\uFFFD") { // to regexp, every invalid byte is a U+FFFD
			s = stronger(s, literalSieve(charset.Cut(stretch, maxNeedle), re.Flags&syntax.FoldCase != 0))
		}
	case syntax.OpCharClass:
		var members []*syntax.Regexp
		for i := 0; i < len(re.Rune); i += 2 {
			for r := re.Rune[i]; r <= re.Rune[i+1] && len(members) <= maxNeedles; r++ {
				members = append(members, &syntax.Regexp{Op: syntax.OpLiteral, Rune: []rune{r}})
			}
		}
		s = required(&syntax.Regexp{Op: syntax.OpAlternate, Sub: members})
		s.strength = min(s.strength, 1) // less than any literal
	case syntax.OpCapture, syntax.OpPlus, syntax.OpConcat:
		for _, sub := range re.Sub {
			s = stronger(s, required(sub))
		}
	case syntax.OpAlternate:
		s.strength = 2 * maxNeedle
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

// literalSieve has a needle for each case of the rarest character of text. A case that has another
// length in UTF-8, as the Kelvin sign is to k, would shift the text, and so is a needle by itself.
func literalSieve(text string, fold bool) sieve {
	rarest, rarity := 0, uint(0)
	for i, r := range text {
		if fold {
			r = unicode.ToLower(r)
		}
		if rank := uint(strings.IndexRune(commonBytes, r)); rank > rarity { // absent is rarest
			rarest, rarity = i, rank
		}
	}
	s := sieve{strength: 2 * len(text)}
	for i, r := range text {
		cases := []rune{r}
		for other := unicode.SimpleFold(r); fold && other != r; other = unicode.SimpleFold(other) {
			cases = append(cases, other)
		}
		for _, c := range cases {
			encoded, last := []byte(string(c)), utf8.RuneLen(c)-1
			if len(encoded) != utf8.RuneLen(r) && i == strings.IndexRune(text, r) {
				s.needles = append(s.needles, needle{encoded, encoded[last], last})
			} else if len(encoded) == utf8.RuneLen(r) && i == rarest {
				s.needles = append(s.needles, needle{[]byte(text), encoded[last], i + last})
			}
		}
	}
	return s
}

// index returns where n first occurs in text at or after from, else len(text).
func (n *needle) index(text []byte, from int) int {
	for at, end := from, len(text)-len(n.text)+1; at < end; at++ {
		skip := bytes.IndexByte(text[at+n.rareAt:end+n.rareAt], n.rare)
		if skip < 0 {
			break
		}
		if at += skip; bytes.EqualFold(text[at:at+len(n.text)], n.text) {
			return at
		}
	}
	return len(text)
}

// candidates returns a function that gives the first candidate in text at or after from, else len(text).
// It remembers each needle's next place, so that a rare one is not sought again for each place of a common one.
func (s sieve) candidates(text []byte) func(from int) int {
	places := make([]int, len(s.needles)) // one more than the index; zero until sought
	return func(from int) int {
		if s.needles == nil {
			return from
		}
		first := len(text)
		for i := range places {
			if places[i] <= from {
				places[i] = s.needles[i].index(text, from) + 1
			}
			first = min(first, places[i]-1)
		}
		return first
	}
}
