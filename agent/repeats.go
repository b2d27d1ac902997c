package agent

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"

	"crucible/agent/tool"
	"crucible/llm"
	"crucible/perm"
)

const (
	warnAfterRepeats = 3
	stopAfterRepeats = 5
)

// repeats notices a model that goes round in circles. The zero value has seen nothing.
type repeats struct {
	reads  map[fingerprint]string // the id of the call that first gave this result
	latest fingerprint
	streak int
}

type fingerprint [sha256.Size]byte

func (r *repeats) stuck() bool { return r.streak >= stopAfterRepeats }

// check returns the result to give: a pointer in place of a repeated read, and a warning behind a
// repeated call. effects changes whenever something was written or run.
func (r *repeats) check(call llm.Call, request perm.Request, effects int64, result tool.Result) tool.Result {
	if call.Name == tool.AwaitTask {
		r.latest, r.streak = fingerprint{}, 0
		return result
	}
	seen := sha256.Sum256(fmt.Appendf(nil, "%s %s %s", call.Name, canonicalArguments(call, request), bound(result.Text)))
	if seen != r.latest && !r.stuck() {
		r.latest, r.streak = seen, 0
	}
	r.streak++

	if request.Kind == perm.Read && !result.Failed {
		read := sha256.Sum256(fmt.Appendf(seen[:], "%d %s", effects, stamp(request.Target)))
		if first, again := r.reads[read]; again {
			result = tool.Result{Failed: true, Text: fmt.Sprintf(
				"repeated read: you already made this %s call earlier in this turn (%s), and nothing has changed. Use that result, above.", call.Name, first)}
		} else if r.reads == nil {
			r.reads = map[fingerprint]string{read: call.ID}
		} else {
			r.reads[read] = call.ID
		}
	}
	if r.streak >= warnAfterRepeats && seen == r.latest {
		result.Text += fmt.Sprintf("\n%sWarning: you have made the same call %d times in a row, with the same result. Try something else, or conclude.", nudgePrefix, r.streak)
	}
	return result
}

// canonicalArguments ignores the order of keys, blanks, and how a path is spelt.
func canonicalArguments(call llm.Call, request perm.Request) []byte {
	var fields map[string]json.RawMessage
	if json.Unmarshal(call.Arguments, &fields) != nil {
		return call.Arguments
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
