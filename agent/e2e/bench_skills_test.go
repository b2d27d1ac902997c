//go:build bench

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"crucible/llm/llmtest"
)

// BenchmarkSkills times a run from its start until the endpoint has its first request.
func BenchmarkSkills(b *testing.B) {
	const runs = 61
	arrived := make(chan time.Time, 1)
	script := func(llmtest.Request) llmtest.Reply {
		arrived <- time.Now()
		return llmtest.Text("ok")
	}
	bare, skilled := newWorld(b, script), newWorld(b, script)
	for i := range 200 {
		description := ">-\n" + strings.Repeat("  Use this when a task is about reviewing, testing or releasing a service.\n", 4) + "license: MIT"
		skilled.write(fmt.Sprintf(".crucible/skills/skill-%d/SKILL.md", i), skillText(description, strings.Repeat("A line of instructions.\n", 400)))
	}
	var millis [2][]float64
	for range runs {
		for i, w := range []*world{bare, skilled} {
			start := time.Now()
			w.run("-p", "hello").succeeded()
			millis[i] = append(millis[i], (<-arrived).Sub(start).Seconds()*1000)
		}
	}
	contains(b, skilled.Server.Requests()[0].System(), "skill-199: Use this")
	slices.Sort(millis[0])
	slices.Sort(millis[1])
	report(b, "time to the first request with 200 skills", "ms", millis[1][runs/2], "with none", millis[0][runs/2], 2)
}
