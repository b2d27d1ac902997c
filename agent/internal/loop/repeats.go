package loop

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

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
	reads map[string]string // the id of the call that first gave this result

	latest        []fingerprint // of the calls with their results, the newest first
	rounds, cycle int           // how often the latest cycle has been gone through, and its number of calls
	warnedAt      int           // the rounds at the last warning
}

type fingerprint [sha256.Size]byte

func (r *repeats) stuck() bool { return r.rounds >= stopAfterRepeats }

// note adds a call, and finds the cycle that it has repeated most often.
func (r *repeats) note(seen fingerprint) {
	r.latest = slices.Insert(r.latest[:min(len(r.latest), stopAfterRepeats*longestCycle)], 0, seen)
	r.rounds = 0
	for cycle := 1; cycle <= longestCycle; cycle++ {
		end := cycle
		for end < len(r.latest) && r.latest[end] == r.latest[end-cycle] {
			end++
		}
		if end/cycle > r.rounds {
			r.rounds, r.cycle = end/cycle, cycle
		}
	}
	r.warnedAt = min(r.warnedAt, r.rounds)
}

// check returns the result to give: a pointer in place of a repeated read.
// effects changes whenever something was written or run.
func (r *repeats) check(c llm.Call, request perm.Request, effects int64, result call.Result) call.Result {
	if c.Name == tools.AwaitTask {
		*r = repeats{reads: r.reads}
		return result
	}
	text := result.Text
	if before, after, found := strings.Cut(text, "/output-"); found && request.Kind == perm.Bash {
		text = before + strings.TrimLeft(after, "0123456789") // the file of a long output has a new name each time
	}
	// The order of the keys, blanks, and how a path is spelt make no difference.
	var fields map[string]json.RawMessage
	arguments := []byte(c.Arguments)
	if json.Unmarshal(c.Arguments, &fields) == nil {
		if request.Target != "" {
			delete(fields, "path")
		}
		arguments, _ = json.Marshal(fields)
	}
	seen := sha256.Sum256(fmt.Appendf(nil, "%s %s %s %s", c.Name, arguments, request.Target, text))
	if !r.stuck() {
		r.note(seen)
	}
	if request.Kind != perm.Read || result.Failed {
		return result
	}
	read := fmt.Sprint(seen, effects)
	if info, err := os.Stat(request.Target); err == nil {
		read += fmt.Sprint(" ", info.Size(), info.ModTime().UnixNano())
	}
	if first, again := r.reads[read]; again {
		return call.Result{Failed: true, Shown: "the same read as before, and nothing has changed", Text: fmt.Sprintf(
			"repeated read: you already made this %s call earlier in this turn (%s), and nothing has changed. Use that result, above.", c.Name, first)}
	}
	if r.reads == nil {
		r.reads = map[string]string{}
	}
	r.reads[read] = c.ID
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
