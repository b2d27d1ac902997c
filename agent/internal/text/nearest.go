package text

import "strings"

// longestSlip bounds the words that are compared, in bytes.
const longestSlip = 200

// Nearest returns the name that word is a slip or a start of, or "" if none is close.
func Nearest(word string, names []string) (best string) {
	word = strings.ToLower(word[:min(len(word), longestSlip)])
	least := 2 + min(1, len(word)/5)
	for _, name := range names {
		distance := editDistance([]rune(word), []rune(name))
		if len(word) > 2 && strings.HasPrefix(name, word) {
			distance = min(distance, 1)
		}
		if distance < least {
			best, least = name, distance
		}
	}
	return best
}

// editDistance counts the insertions, removals, changes and swaps of neighbours between a and b.
func editDistance(a, b []rune) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
