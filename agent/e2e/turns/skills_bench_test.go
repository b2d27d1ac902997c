//go:build bench

package turns

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"crucible/agent/e2e/internal/harness"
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
	bare, skilled := harness.NewWorld(b, script), harness.NewWorld(b, script)
	for i := range 200 {
		description := ">-\n" + strings.Repeat("  Use this when a task is about reviewing, testing or releasing a service.\n", 4) + "license: MIT"
		skilled.Write(fmt.Sprintf(".crucible/skills/skill-%d/SKILL.md", i), harness.SkillText(description, strings.Repeat("A line of instructions.\n", 400)))
	}
	var millis [2][]float64
	for range runs {
		for i, w := range []*harness.World{bare, skilled} {
			start := time.Now()
			w.Run("-p", "hello").Succeeded()
			millis[i] = append(millis[i], (<-arrived).Sub(start).Seconds()*1000)
		}
	}
	harness.Contains(b, skilled.Server.Requests()[0].System(), "skill-199: Use this")
	slices.Sort(millis[0])
	slices.Sort(millis[1])
	harness.Report(b, "time to the first request with 200 skills", "ms", millis[1][runs/2], "with none", millis[0][runs/2], 2)
}
