package loop

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"

	"crucible/agent/internal/call"
	"crucible/agent/internal/tools"
	"crucible/llm"
	"crucible/perm"
)

const (
	warnAfterRepeats = 3
	stopAfterRepeats = 5
)

// repeats notices a model that goes round in circles. The zero value has seen nothing.
type repeats struct {
	reads    map[fingerprint]string // the id of the call that first gave this result
	latest   fingerprint
	streak   int
	warnedAt int // the streak at the last warning
}

type fingerprint [sha256.Size]byte

func (r *repeats) stuck() bool { return r.streak >= stopAfterRepeats }

// check returns the result to give: a pointer in place of a repeated read.
// effects changes whenever something was written or run.
func (r *repeats) check(c llm.Call, request perm.Request, effects int64, result call.Result) call.Result {
	if c.Name == tools.AwaitTask {
		r.latest, r.streak = fingerprint{}, 0
		return result
	}
	seen := sha256.Sum256(fmt.Appendf(nil, "%s %s %s", c.Name, canonicalArguments(c, request), result.Text))
	if seen != r.latest && !r.stuck() {
		r.latest, r.streak, r.warnedAt = seen, 0, 0
	}
	r.streak++

	if request.Kind == perm.Read && !result.Failed {
		read := sha256.Sum256(fmt.Appendf(seen[:], "%d %s", effects, stamp(request.Target)))
		if first, again := r.reads[read]; again {
			result = call.Result{Failed: true, Text: fmt.Sprintf(
				"repeated read: you already made this %s call earlier in this turn (%s), and nothing has changed. Use that result, above.", c.Name, first)}
		} else if r.reads == nil {
			r.reads = map[fingerprint]string{read: c.ID}
		} else {
			r.reads[read] = c.ID
		}
	}
	return result
}

// warning returns what to tell a model whose latest calls were the same, or "".
func (r *repeats) warning() string {
	if r.streak < warnAfterRepeats || r.streak == r.warnedAt {
		return ""
	}
	r.warnedAt = r.streak
	return fmt.Sprintf("Warning: you have made the same call %d times in a row, with the same result. Try something else, or conclude.", r.streak)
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
