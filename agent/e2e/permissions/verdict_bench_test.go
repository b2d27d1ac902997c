//go:build bench

package permissions

import (
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"crucible/agent/e2e/internal/harness"
	"crucible/perm"
)

// BenchmarkVerdict times the gate itself, since starting a process would hide how its cost grows.
func BenchmarkVerdict(b *testing.B) {
	w := harness.NewWorld(b, nil)
	w.Write("src/keep", "")
	rules := func(texts ...string) (all []perm.Rule) {
		for _, text := range texts {
			rule, err := perm.ParseRule(text)
			if err != nil {
				b.Fatal(err)
			}
			all = append(all, rule)
		}
		return all
	}
	gate := perm.Gate{
		Roots: perm.NewRoots(w.Project, w.Home, w.UserHome),
		Allow: rules("bash(go test:*)", "bash(tail:*)", "write(src/**)"), Deny: rules("bash(rm:*)", "bash(git push:*)", "write(**/.env)"),
	}
	// The collector runs between verdicts: the short line would otherwise never meet it.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	micros := func(line string, times int) float64 {
		runtime.GC()
		start := time.Now()
		for range times {
			gate.Decide(perm.Request{Tool: "bash", Kind: perm.Bash, Target: line})
		}
		return time.Since(start).Seconds() * 1e6 / float64(times)
	}
	for _, shape := range []struct{ name, head, piece, tail string }{
		{"pipelines", "", "(cd src && go test ./... 2>&1 | tail -5 > log); ", ""},
		{"options", "git", " -c 'a=b c'", " status"},
		{"substitutions", "echo", ` "$(a "$(b ${c:-d})")"`, ""},
		{"wrappers", "", "sudo env A=1 sh -c 'timeout 5 make'\n", ""},
		{"here-document", "cat <<END\n", "some $text in a line\n", "END"},
		{"parentheses", "", "((a) ); ((b + 1)); ", ""},
		{"unclosed", "", "$(( ${a:-\"", ""},
	} {
		const size = 5000
		var short, long []float64
		for range 31 { // both samples last about as long, so a busy machine hits them alike
			count := size / len(shape.piece)
			short = append(short, micros(shape.head+strings.Repeat(shape.piece, count)+shape.tail, 10))
			long = append(long, micros(shape.head+strings.Repeat(shape.piece, 10*count)+shape.tail, 1))
		}
		harness.Report(b, "verdict on a 50 KB line: "+shape.name, "µs", slices.Min(long), "5 KB line", slices.Min(short), 12)
	}
}
