package loop

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"regexp"

	"crucible/agent/internal/call"
	"crucible/agent/internal/tools"
	"crucible/llm"
	"crucible/perm"
)

const (
	warnAfterRepeats = 3
	stopAfterRepeats = 5
	longestCycle     = 4 // calls
)

// repeats notices a model that goes round in circles. The zero value has seen nothing.
type repeats struct {
	reads map[fingerprint]string // the id of the call that first gave this result

	latest   [longestCycle]fingerprint // the newest first
	echoes   [longestCycle]int         // how many calls in a row were the same as that so far before them
	rounds   int                       // how often the latest cycle has been gone through
	cycle    int                       // its number of calls
	warnedAt int                       // the rounds at the last warning
}

type fingerprint [sha256.Size]byte

func (r *repeats) stuck() bool { return r.rounds >= stopAfterRepeats }

// note counts a call and its result towards each cycle that it may be part of.
func (r *repeats) note(seen fingerprint) {
	if r.stuck() {
		return
	}
	r.rounds = 0
	for i, earlier := range r.latest {
		if r.echoes[i]++; earlier != seen {
			r.echoes[i] = 0
		}
		if rounds := r.echoes[i]/(i+1) + 1; rounds > r.rounds {
			r.rounds, r.cycle = rounds, i+1
		}
	}
	copy(r.latest[1:], r.latest[:])
	r.latest[0], r.warnedAt = seen, min(r.warnedAt, r.rounds)
}

// check returns the result to give: a pointer in place of a repeated read.
// effects changes whenever something was written or run.
func (r *repeats) check(c llm.Call, request perm.Request, effects int64, result call.Result) call.Result {
	if c.Name == tools.AwaitTask {
		*r = repeats{reads: r.reads}
		return result
	}
	text := result.Text
	if request.Kind == perm.Bash { // the file of a long output has a new name each time
		text = regexp.MustCompile(`/output-\d+\.txt]`).ReplaceAllString(text, "")
	}
	seen := sha256.Sum256(fmt.Appendf(nil, "%s %s %s", c.Name, canonicalArguments(c, request), text))
	r.note(seen)

	if request.Kind == perm.Read && !result.Failed {
		read := sha256.Sum256(fmt.Appendf(seen[:], "%d %s", effects, stamp(request.Target)))
		if first, again := r.reads[read]; again {
			result = call.Result{Failed: true, Shown: "the same read as before, and nothing has changed", Text: fmt.Sprintf(
				"repeated read: you already made this %s call earlier in this turn (%s), and nothing has changed. Use that result, above.", c.Name, first)}
		} else if r.reads == nil {
			r.reads = map[fingerprint]string{read: c.ID}
		} else {
			r.reads[read] = c.ID
		}
	}
	return result
}

// warning returns what to tell a model whose latest calls go round in a cycle, or "".
func (r *repeats) warning() string {
	if r.rounds < warnAfterRepeats || r.rounds == r.warnedAt {
		return ""
	}
	r.warnedAt = r.rounds
	calls := "call"
	if r.cycle > 1 {
		calls = fmt.Sprint(r.cycle, " calls")
	}
	return fmt.Sprintf("Warning: you have made the same %s %d times in a row, with the same result. Try something else, or conclude.", calls, r.rounds)
}

// canonicalArguments ignores the order of keys, blanks, and how a path is spelt.
func canonicalArguments(c llm.Call, request perm.Request) []byte {
	var fields map[string]json.RawMessage
	if json.Unmarshal(c.Arguments, &fields) != nil {
		return c.Arguments
	}
	if request.Target != "" {
		delete(fields, "path")
	}
	sorted, _ := json.Marshal(fields)
	return append(sorted, request.Target...)
}

func stamp(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}
