package reports

import (
	"encoding/json"
	"io"
	"slices"

	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/support/atomicfile"
)

// jsonHook writes the job's result as JSON. As a hook, it does so before the chief lets
// the cluster go.
func jsonHook(path string, scorer *scorer) engine.Hook {
	end := func(_ *engine.Run, result *engine.Result) error {
		return atomicfile.Write(path, func(w io.Writer) error {
			encoder := json.NewEncoder(w)
			encoder.SetIndent("", "  ")
			return encoder.Encode(jsonFields(result, scorer))
		})
	}
	return engine.Hook{Name: "report", End: end}
}

// jsonFields returns the file's contents. A field that this node cannot know is null.
func jsonFields(result *engine.Result, scorer *scorer) map[string]any {
	fields := map[string]any{
		"global_step":         result.GlobalStep,
		"local_steps":         result.LocalSteps,
		"train_seconds":       result.Duration.Seconds(),
		"steps_per_second":    result.StepsPerSecond,
		"examples_per_second": result.ExamplesPerSecond,
		"bytes_sent":          result.BytesSent,
		"bytes_received":      result.BytesReceived,
		"device":              result.Device,
		"loss":                nil,
		"step_seconds":        nil,
		"test_accuracy":       nil,
	}
	if result.LocalSteps > 0 {
		steps := float64(result.LocalSteps)
		fields["loss"] = result.Loss
		fields["step_seconds"] = map[string]float64{
			"data":    result.Spent.Data.Seconds() / steps,
			"compute": result.Spent.Compute.Seconds() / steps,
			"network": result.Spent.Network.Seconds() / steps,
			"waiting": result.Spent.Waiting.Seconds() / steps,
		}
	}
	if scorer.job.Data.Validation != nil {
		fields[scorer.key("validation")] = nil
	}
	if result.BestStep > 0 {
		fields["best_step"] = result.BestStep
	}
	scores := scorer.final
	// An evaluator has a test score too, though only the chief has final scores.
	if result.FullTest != nil {
		scores = append(slices.Clip(scores), scorer.scoreOf("test", *result.FullTest))
	}
	for _, final := range scores {
		fields[scorer.key(final.split)] = final.value
		for key, value := range final.others(scorer.classifies()) {
			fields[key] = value
		}
	}
	return fields
}
