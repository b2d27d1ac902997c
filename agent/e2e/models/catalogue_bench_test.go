//go:build bench

package models

import (
	"slices"
	"testing"
	"time"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// BenchmarkCatalogue times runs with a fixed model, whose catalogue answers, hangs, or has 2,000 models.
func BenchmarkCatalogue(b *testing.B) {
	const runs = 9
	type sample struct {
		world           *harness.World
		toFirst, toExit []float64
	}
	asked := make(chan time.Time, 1)
	var samples []*sample
	for _, catalogue := range []llmtest.Catalogue{{Models: manyModels(5)}, {Hang: true}, {Models: manyModels(2000)}} {
		w := harness.NewWorld(b, func(llmtest.Request) llmtest.Reply {
			asked <- time.Now()
			return llmtest.Text("OK")
		})
		w.Server.SetCatalogue(catalogue)
		samples = append(samples, &sample{world: w})
	}
	for range runs {
		for _, s := range samples {
			start := time.Now()
			s.world.Stream("--model", "model-1", "-p", "hi").Succeeded()
			s.toExit = append(s.toExit, time.Since(start).Seconds()*1000)
			s.toFirst = append(s.toFirst, (<-asked).Sub(start).Seconds()*1000)
		}
	}
	median := func(times []float64) float64 { return slices.Sorted(slices.Values(times))[runs/2] }
	prompt, hanging, large := samples[0], samples[1], samples[2]
	harness.Report(b, "first request, catalogue hanging", "ms", median(hanging.toFirst), "catalogue answering", median(prompt.toFirst), 2)
	harness.Report(b, "first request, 2,000 models and their cache", "ms", median(large.toFirst), "5 models", median(prompt.toFirst), 2)
	harness.ReportLimit(b, "delay of the exit by a hanging catalogue", "ms", median(hanging.toExit)-median(prompt.toExit), 1000)
}
