// Package checkpoint keeps a run's state in a folder. A checkpoint is a weights
// file that also holds the optimizer's moments, the job and a checksum.
package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/formats/weights"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/strictjson"
	"github.com/trainer/trainer/internal/training"
)

const (
	runKey      = "trainer.run"
	stepKey     = "trainer.step"
	jobKey      = "trainer.job"
	checksumKey = weights.ChecksumKey
)

// momentPrefixes returns what starts the names of the tensors of each of a rule's moments.
func momentPrefixes(rule plan.Rule) []string {
	var prefixes []string
	for _, name := range rule.MomentNames() {
		prefixes = append(prefixes, weights.OptimizerPrefix+name+".")
	}
	return prefixes
}

// trainedPart returns the start of a layout: the Trained variables, which alone have moments.
func trainedPart(layout graph.Layout, spec training.Spec) graph.Layout {
	values := 0
	for _, span := range spec.Spans(0, spec.Weights) {
		if span.Role == graph.Trained {
			values += span.Len
		}
	}
	for i, w := range layout {
		if values == 0 {
			return layout[:i]
		}
		values -= w.Len()
	}
	return layout
}

func encode(model *graph.Model, data string, state *training.State) weights.Contents {
	spec := state.Spec
	c := weights.Describe(model, data, state.Variables())
	c.Require(spec.Version())
	for i, prefix := range momentPrefixes(spec.UpdateRule()) {
		c.Add(prefix, trainedPart(model.Weights, spec), state.Values[(1+i)*spec.Weights:])
	}
	job, _ := json.Marshal(spec.Stored()) // This cannot fail, as its numbers are finite.
	c.Metadata[runKey] = state.Run
	c.Metadata[jobKey] = string(job)
	c.Metadata[stepKey] = strconv.FormatInt(state.Step, 10)
	for i, table := range spec.Tables {
		c.AddMade(state.Tables[i], spec.RecordVectors(table))
	}
	c.AddChecksum()
	return c
}

// verify returns an error that wraps weights.ErrDamaged if the file has a checksum
// and does not match it. It also refuses a whole file whose metadata we do not know.
func verify(f *weights.File) error {
	if err := f.Verify(); err != nil {
		return err
	}
	return f.CheckMetadata(runKey, stepKey, jobKey, checksumKey)
}

// An otherJobError says how a whole checkpoint differs from the job that would resume it.
type otherJobError struct{ error }

// decode returns the state from which the job that spec describes goes on.
func decode(f *weights.File, layout graph.Layout, spec training.Spec) (*training.State, error) {
	saved, step, err := decodeJob(f)
	if err != nil {
		return nil, err
	}
	spec = spec.Resolve(saved.Replicas)
	// A constant rate does not depend on the last step, so the job may change length.
	if saved.Schedule == optim.Constant {
		saved.Steps = spec.Steps
	}
	if err := spec.Differs(saved, "the checkpoint"); err != nil {
		return nil, otherJobError{err}
	}
	if step > spec.Steps {
		return nil, otherJobError{fmt.Errorf("it is at step %d, past this job's last step, %d", step, spec.Steps)}
	}
	state := &training.State{Run: f.Metadata[runKey], Spec: spec, Step: step}
	if err := readValues(f, layout, state); err != nil {
		return nil, err
	}
	return state, nil
}

// readValues fills in a state's variables, moments and tables. It refuses a file that holds more.
func readValues(f *weights.File, layout graph.Layout, state *training.State) error {
	spec := state.Spec
	read := map[string]bool{}
	prefixed := func(prefix string) func(string) string {
		return func(weight string) string {
			read[prefix+weight] = true
			return prefix + weight
		}
	}
	variables, err := f.Append(make([]float32, 0, layout.Len()), layout, prefixed(""))
	if err != nil {
		return err
	}
	state.SetVariables(variables)
	for i, prefix := range momentPrefixes(spec.UpdateRule()) {
		// Appending to this empty slice writes the moment in its place.
		moment := state.Values[(1+i)*spec.Weights:][:0]
		if _, err := f.Append(moment, trainedPart(layout, spec), prefixed(prefix)); err != nil {
			return err
		}
	}
	for _, table := range spec.Tables {
		reader, err := f.Table(table.Table)
		if err != nil {
			return err
		}
		state.Tables = append(state.Tables, reader)
		read[table.Name] = true
	}
	for _, name := range slices.Concat(f.Names(), f.TableNames()) {
		if !read[name] {
			return fmt.Errorf("this version of trainer does not know its tensor %.80q", name)
		}
	}
	return nil
}

// decodeJob checks a checkpoint, and returns its job and its step.
func decodeJob(f *weights.File) (saved training.Spec, step int64, err error) {
	for _, key := range []string{runKey, stepKey, jobKey, checksumKey} {
		if f.Metadata[key] == "" {
			return saved, 0, fmt.Errorf("%w (its metadata is not a checkpoint's)", weights.ErrDamaged)
		}
	}
	if err := verify(f); err != nil {
		return saved, 0, err
	}
	// The checksum holds, so the file is as its writer meant it. To pass over it as
	// damaged would lose the steps since the one before.
	err = strictjson.Unmarshal([]byte(f.Metadata[jobKey]), &saved)
	if err == nil {
		err = saved.Check()
	}
	if err != nil {
		return saved, 0, fmt.Errorf("this version of trainer cannot read its job: %w", err)
	}
	step, err = strconv.ParseInt(f.Metadata[stepKey], 10, 64)
	if err != nil || step < 0 || !saved.Resolved() {
		return saved, 0, errors.New("this version of trainer cannot read its step, or its job's length")
	}
	return saved, step, nil
}
