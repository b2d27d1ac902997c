package repl

import (
	"cmp"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"crucible/agent"
	"crucible/agent/term"
)

const (
	liveCells   = 100             // of each live line, so that a flood costs little in a wide window too
	longCommand = 2 * time.Second // a command that takes longer is shown with its time

	keptCalls = 100
)

// running is the command under way.
type running struct {
	id      string
	started time.Time
	lines   []string
}

// watch starts the live view of a call, or ends it if id is empty.
func (r *repl) watch(id string) {
	if r.live, r.interval = (running{id: id, started: time.Now()}), outputInterval; id == "" {
		r.interval = replyInterval
	}
}

// liveRows shows the running command's last lines and its clock.
func (r *repl) liveRows() (rows []string) {
	if r.live.id == "" || r.cancelWork == nil {
		return nil
	}
	for _, line := range r.live.lines {
		rows = append(rows, term.Dim.Paint("  "+term.Clip(expandTabs(term.Clean(line)), liveCells)))
	}
	if spent := time.Since(r.live.started); spent >= time.Second || rows != nil {
		rows = append(rows, term.Cyan.Paint("  "+clock(spent)))
	}
	return rows
}

func clock(d time.Duration) string { return d.Truncate(time.Second).String() }

// results holds the session's latest calls, for /output.
type results struct {
	kept  []agent.Event
	count int
}

// add returns the call's number.
func (all *results) add(call agent.Event) int {
	call.Shown = cmp.Or(call.Shown, call.Text)
	call.Text, call.Input, call.Change = "", nil, nil // these may be large
	all.kept = append(slices.Delete(all.kept, 0, max(0, len(all.kept)+1-keptCalls)), call)
	all.count++
	return all.count
}

// showOutput is /output.
func (r *repl) showOutput(typed string) {
	first := r.results.count - len(r.results.kept) + 1
	number, ok := r.number(typed, first, r.results.count)
	if !ok {
		return
	}
	call := r.results.kept[number-first]
	if r.showCall(call); call.OutputFile != nil {
		r.printFile(call.OutputFile())
	} else {
		r.printAll(plainRows(call.Shown))
	}
}

// number reads the number of a turn or a call, which by default is the last.
func (r *repl) number(typed string, first, last int) (n int, ok bool) {
	n, _ = strconv.Atoi(cmp.Or(typed, strconv.Itoa(last)))
	if last == 0 {
		r.remark("There is nothing to choose from yet.")
	} else if n < first || n > last {
		r.warn("Give a number from %d to %d.", first, last)
	}
	return n, first <= n && n <= last
}

// printFile prints a command's kept output, of which there are at most 16 MB.
func (r *repl) printFile(path string, whole bool) {
	output, err := os.ReadFile(path)
	if r.printAll(plainRows(r.agent.Mask(string(output)))); err != nil {
		r.warn("The output is no longer kept.")
	} else if !whole {
		r.warn("Only the first 16 MB were kept.")
	}
}

// plainRows yields each line as a terminal would leave it: of a progress bar, only its last state.
func plainRows(output string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range strings.Lines(output) {
			line = strings.TrimRight(line, "\r\n")
			if !yield(term.Clean(line[strings.LastIndexByte(line, '\r')+1:])) {
				return
			}
		}
	}
}

// printAll prints any number of rows, until Esc or Ctrl+C.
func (r *repl) printAll(rows iter.Seq[string]) {
	const rowsPerFrame = 500
	p := newPager(rows)
	defer p.stop()
	for r.page(p, rowsPerFrame); p.more && r.ctx.Err() == nil; r.page(p, rowsPerFrame) {
		if r.draw(r.promptView); r.cancelPressed() {
			r.remark("Cancelled.")
			return
		}
	}
}
