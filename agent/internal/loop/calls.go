package loop

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"crucible/agent/internal/call"
	"crucible/agent/internal/event"
	"crucible/agent/internal/guard"
	"crucible/agent/internal/history"
	"crucible/agent/internal/tools"
	"crucible/llm"
	"crucible/perm"
	"crucible/store"
)

var (
	errBrokenArguments = errors.New("the arguments were cut off or are not a valid JSON object, so nothing was run; " +
		"send the call again, smaller if it was long")
	errAfterBadWrite = errors.New("this command was not run, since a write before it in the same reply failed or was refused; deal with that first")
)

// runCalls gives every call exactly one result, also after a cancel.
func (w *worker) runCalls(ctx context.Context, calls []llm.Call) error {
	writeFailed := false
	for _, c := range calls {
		action, err := w.loop.resolve(w.tools, w.offered, c)
		if err == nil && writeFailed && action.Request().Kind == perm.Bash {
			err = errAfterBadWrite
		}
		result := w.dispatch(ctx, c, action, err)
		message := llm.Message{Role: llm.ToolResult, CallID: c.ID, Content: result.Text}
		message.Images = imagesOf(result.Images, &message.Content)
		if result.Failed {
			message.Content = history.FailurePrefix + message.Content
			writeFailed = writeFailed || c.Name == "write_file" || c.Name == "edit_file"
		}
		w.record(message)
	}
	w.tell(w.repeats.warning())
	return event.Stopped(ctx)
}

// imagesOf returns the images that a model can be given, and adds a line to text for each other one.
func imagesOf(files [][]byte, text *string) (images []llm.Image) {
	for _, data := range files {
		if image, err := llm.NewImage(data); err != nil {
			*text += "\n[an image is left out: " + err.Error() + "]"
		} else {
			images = append(images, image)
		}
	}
	return images
}

// dispatch shows a call, hands it to the guard, and shows its result. If unfit is not nil, that is
// why the call cannot be run, and the guard only records it.
func (w *worker) dispatch(ctx context.Context, c llm.Call, action guard.Action, unfit error) call.Result {
	request := action.Request()
	e := w.loop.describe(c, request)
	w.current = e.ID
	w.show(e)

	outcome := w.do(ctx, e, action, unfit)
	outcome.Shown = cmp.Or(outcome.Shown, tools.WithoutAdvice(outcome.Text, outcome.Err))
	if request.Kind == perm.Bash {
		e.Target = w.loop.Config.Mask(cmp.Or(outcome.Report.Script, e.Target)) // the user may have edited it
	}
	w.account(e, outcome)
	if outcome.Ran && !outcome.Failed && (c.Name == "read_file" || request.Kind == perm.Write) {
		w.tellInstructions(request.Target)
	}
	result := w.repeats.check(c, request, w.loop.effects.Load(), outcome.Result)
	if outcome.Report.Script != "" {
		if note := w.reviewTampering(ctx); note != "" {
			result.Text += "\n[" + w.loop.Config.Mask(note) + "]"
		}
	}

	e.Kind, e.Text, e.Shown, e.Failed, e.Refused = event.ToolEnded, result.Text, result.Shown, result.Failed, outcome.Refusal != ""
	e.Change, e.Duration = outcome.Change, outcome.Duration
	e.Status, e.Lines, e.OutputFile = outcome.Report.Status, outcome.Report.Lines, outcome.Report.File
	w.show(e)

	if outcome.Install != "" {
		w.offerInstall(ctx, outcome.Install)
	}
	return result
}

// do has the guard carry a call out, and keeps the session's record of the files that the model has
// seen. To read that record is to read the session file, so this waits for the first call on a file.
func (w *worker) do(ctx context.Context, started event.Event, action guard.Action, unfit error) (outcome guard.Outcome) {
	if w.isMain() && !w.recalled && started.Path != "" {
		recorded, _ := w.session.Seen() // without the record, every file counts as unread
		for _, file := range recorded {
			w.files.Remember(tools.Seen(file), nil)
		}
		w.files.Changed()
		w.recalled = true
	}
	if unfit != nil {
		outcome = w.loop.Guard.Reject(w.caller, started, cmp.Or(event.Interrupted(ctx), unfit))
	} else {
		outcome = w.loop.Guard.Do(ctx, w.caller, started, action)
	}
	if outcome.Stop != nil {
		w.turn.stop(outcome.Stop)
	}
	for _, file := range w.files.Changed() {
		if w.isMain() {
			w.stopIfUnrecorded(w.session.AddSeen(store.Seen(file)))
		}
	}
	return outcome
}

// account adds a call to what the turn has done, or to what it was refused.
func (w *worker) account(e event.Event, outcome guard.Outcome) {
	target := e.Target
	if e.Path != "" {
		target = w.gate().Roots.Show(e.Path)
	}
	if kind := e.ToolKind; outcome.Ran && (kind == perm.Write || kind == perm.Bash || kind == perm.MCP || e.Tool == tools.AwaitTask) {
		w.loop.effects.Add(1)
	}
	refusal, reason := Refusal{e.Tool, target}, outcome.Refusal
	if report := outcome.Report; report.Blocked != "" {
		refusal, reason = Refusal{"bash", report.Script}, report.Blocked
	}
	if reason != "" && !w.caller.Front.CanAsk() {
		text := fmt.Sprintf("refused %s %s: %s", refusal.Name, store.Abridge(refusal.Target, 200), reason)
		w.loop.Out.Show(event.Event{Kind: event.Refused, Text: text})
	}
	w.turn.mu.Lock()
	defer w.turn.mu.Unlock()
	if outcome.Ran {
		w.turn.activity.add(e.ToolKind, target)
	}
	if reason != "" {
		w.turn.denied = append(w.turn.denied, refusal)
	}
}

// reviewTampering deals with what confined commands did to git's hooks and config, or to .crucible/,
// and returns what the model should be told of that.
func (w *worker) reviewTampering(ctx context.Context) string {
	front := w.caller.Front
	if ask := front.Undo; ask != nil {
		front.Undo = func(ctx context.Context, description, diff string) bool {
			defer w.session.Pause()()
			return ask(ctx, description, w.loop.Config.Mask(diff))
		}
	}
	return w.loop.Children.Review(ctx, front)
}

// offerInstall asks whether to finish, on the user's terminal, a write that the system refused.
func (w *worker) offerInstall(ctx context.Context, command string) {
	if gate := w.gate(); w.caller.Front.Terminal == nil || gate.Ceiling.Sandbox != "" || !w.offers("bash") || ctx.Err() != nil {
		return
	}
	action, err := w.loop.Guard.Resolve(tools.Command(command, call.Wait{}))
	action.NeedsTerminal = true
	result := w.dispatch(ctx, llm.Call{Name: "bash"}, action, err)
	w.tell("The user was offered to run the command that installs that content on their own terminal. The result:\n" + result.Text)
}

// activity is what a turn's tools did, for a model that leaves out its closing labels.
type activity struct {
	changed, ran []string
	any          bool
}

func (a *activity) add(kind perm.Kind, target string) {
	command := "`" + store.Abridge(target, 40) + "`"
	if a.any = true; kind == perm.Write && !slices.Contains(a.changed, target) {
		a.changed = append(a.changed, target)
	} else if kind == perm.Bash && !slices.Contains(a.ran, command) {
		a.ran = append(a.ran, command)
	}
}

func (a activity) String() string {
	var parts []string
	for i, items := range [][]string{a.changed, a.ran} {
		if len(items) > 5 {
			items = append(items[:5:5], fmt.Sprintf("%d more", len(items)-5))
		}
		if items != nil {
			parts = append(parts, []string{"changed ", "ran "}[i]+strings.Join(items, ", "))
		}
	}
	if parts == nil && a.any {
		return "changed no file and ran no command"
	}
	return strings.Join(parts, "; ")
}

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
