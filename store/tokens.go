package store

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// recentHours is the span that RecentTokens covers.
const recentHours = 5

// AddTokens notes tokens used at a moment. There is a file for each hour, so that processes only
// ever append, and old hours go by deletion.
func (h Home) AddTokens(now time.Time, tokens int) error {
	path := h.tokenFile(now.Unix() / 3600)
	if isMissing(path) {
		entries, _ := os.ReadDir(h.Path("tokens"))
		for _, entry := range entries {
			if hour, err := strconv.ParseInt(entry.Name(), 10, 64); err == nil && hour < now.Unix()/3600-recentHours {
				os.Remove(h.tokenFile(hour))
			}
		}
	}
	return appendTo(path, fmt.Appendf(nil, "%d %d\n", now.Unix(), tokens), 0o600)
}

// RecentTokens sums what all sessions used in the last five hours.
func (h Home) RecentTokens(now time.Time) (total int) {
	since := now.Add(-recentHours * time.Hour).Unix()
	for hour := since / 3600; hour <= now.Unix()/3600; hour++ {
		data, _ := readOptional(h.tokenFile(hour))
		for line := range strings.Lines(string(data)) {
			moment, count, _ := strings.Cut(strings.TrimSpace(line), " ")
			at, _ := strconv.ParseInt(moment, 10, 64)
			if tokens, _ := strconv.Atoi(count); at >= since {
				total += tokens
			}
		}
	}
	return total
}

func (h Home) tokenFile(hour int64) string { return h.Path("tokens/" + strconv.FormatInt(hour, 10)) }
