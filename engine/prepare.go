package engine

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"

	"github.com/trainer/trainer/engine/internal/augment"
	"github.com/trainer/trainer/engine/internal/executor"
	"github.com/trainer/trainer/engine/internal/feed"
	"github.com/trainer/trainer/internal/compiler/trace"
	"github.com/trainer/trainer/internal/formats/checkpoint"
	"github.com/trainer/trainer/internal/formats/schema"
	"github.com/trainer/trainer/internal/formats/weights"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/atomicfile"
	"github.com/trainer/trainer/internal/support/memory"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/internal/training/sparse"
	"github.com/trainer/trainer/kernels/cpu"
)

// A setup is a Job made ready to run. Preparing it finds every mistake that can
// be found before training.
type setup struct {
	Job
	role      training.Role
	data      *feed.Data // This is the training data.
	traced    *trace.Traced
	forward   *forwardPass
	precision plan.Precision
	initial   []float32 // These variables were read from Init.
	// initialTables has the tables that were read from Init, by name.
	initialTables map[string]sparse.Reader
	folder        *checkpoint.Folder // It is nil without checkpoints.
	executor      *executor.Executor // It is nil for an evaluator.
	task          training.Task
}

func (s *setup) prepare() error {
	if err := s.check(); err != nil {
		return err
	}
	s.fillDefaults()
	var err error
	s.precision, err = s.Precision.forPlan()
	if err != nil {
		return err
	}
	if err := s.prepareModel(); err != nil {
		return err
	}
	spec, err := s.spec()
	if err != nil {
		return err
	}
	s.task = training.Task{
		Spec:            spec,
		Log:             s.Logger,
		DataDescription: s.forward.schema,
		SpoolDir:        s.spoolDir(),
		SavesMoments:    s.role == training.Chief && s.Checkpoints.Dir != "",
		Start:           s.start,
	}
	// This counts the device's variables and gradient, and three copies of the state on
	// the way to and from it. The device checks its own needs when it loads.
	values := 2*spec.Weights + spec.Frozen + 3*(spec.StateLen()+spec.Frozen)
	if err := memory.Check("the model", 4*values); err != nil {
		return err
	}
	if err := s.checkTablesFit(); err != nil {
		return err
	}
	if s.role == training.Chief {
		if err := s.openFiles(); err != nil {
			return err
		}
	}
	if err := s.checkSpoolDir(); err != nil {
		return err
	}
	return s.loadExecutor()
}

func (s *setup) fillDefaults() {
	s.Logger = cmp.Or(s.Logger, slog.Default())
	if s.Device == nil {
		s.Device = cpu.Open(0)
	}
	s.role = training.Chief
	if s.Cluster != nil {
		s.role = s.Cluster.Role()
	}
}

// prepareModel traces the model, and checks it against the data.
func (s *setup) prepareModel() error {
	var err error
	s.data, err = openData(s.Data)
	if err != nil {
		return err
	}
	if err := augment.Settings(s.Augment).Check(s.data.Inputs(), s.data.Target()); err != nil {
		return err
	}
	s.traced, err = s.trace(s.BatchSize)
	if err != nil {
		return err
	}
	if err := s.checkPatterns(); err != nil {
		return err
	}
	for _, warning := range s.traced.Warnings {
		s.Logger.Warn(warning)
	}
	s.forward, err = newForwardPass(s.predictionModel(), schema.Of(s.Data.Train).Encode(), s.Logger)
	if err != nil {
		return err
	}
	if !s.hasHeldOutData() {
		return nil
	}
	if err := canScore(s.forward.output, s.data.Target()); err != nil {
		return err
	}
	if s.role != training.Chief && s.role != training.Evaluator {
		return nil // No other node reads the held-out data.
	}
	if err := s.checkIntegers("validation", s.Data.Validation); err != nil {
		return err
	}
	return s.checkIntegers("test", s.Data.Test)
}

func (s *setup) hasHeldOutData() bool { return s.Data.Test != nil || s.Data.Validation != nil }

func (s *setup) openFiles() error {
	if s.Checkpoints.Dir != "" {
		var err error
		s.folder, err = checkpoint.Open(s.Checkpoints.Dir, s.forward.model, s.forward.schema, s.Logger)
		if err != nil {
			return err
		}
		s.task.Resume, err = s.folder.Newest(s.task.Spec)
		if err != nil {
			return err
		}
	}
	for _, path := range []string{s.Save, s.Best.Save} {
		if path == "" {
			continue
		}
		if err := atomicfile.Check(path, weights.FileBytes(s.forward.model, s.forward.schema)); err != nil {
			return err
		}
	}
	if resume := s.task.Resume; resume != nil {
		// The values are read again if they are needed. Live shards may hold newer ones.
		resume.Values = nil
		resume.Frozen = nil
		resume.Tables = nil
		s.task.Spec = resume.Spec
		return nil
	}
	if s.Init == "" && len(s.InitSkip) > 0 {
		return errors.New("the job skips some starting weights, but has none: --init-skip needs --init")
	}
	if s.Init != "" {
		if err := s.readInit(); err != nil {
			return fmt.Errorf("cannot start from %s: %w", s.Init, err)
		}
	}
	return nil
}

// readInit reads the starting weights, and warns if they were trained on data that
// meant something else than the job's does.
func (s *setup) readInit() error {
	file, err := checkpoint.Read(s.Init, s.Logger, s.tableNames()...)
	if err != nil {
		return err
	}
	saved, err := schema.Stored(file.Metadata)
	if err != nil {
		return err
	}
	if err := s.readInitialTables(file); err != nil {
		return err
	}
	s.initial, err = s.readVariables(file)
	if err != nil {
		return err
	}
	ours := schema.Of(s.Data.Train)
	if ours == nil || saved == nil {
		return nil
	}
	if file.SkipsHead(s.InitSkip) {
		saved.Classes = nil // A new head has no outputs whose meanings could change.
	}
	const shown = 10
	differences := saved.Differences(ours)
	for _, difference := range differences[:min(shown, len(differences))] {
		s.Logger.Warn("the starting weights were trained on other data: "+difference, "file", s.Init)
	}
	if len(differences) > shown {
		s.Logger.Warn("the starting weights differ in more classes", "count", len(differences)-shown)
	}
	return nil
}

// readVariables returns a file's values for the model, in the order of its layout. A file
// with names of its own is matched in the order in which the model makes its variables.
func (s *setup) readVariables(file *weights.File) ([]float32, error) {
	if len(s.InitSkip) > 0 {
		return s.readSomeVariables(file)
	}
	asMade := s.traced.LayoutAsMade()
	flat, err := file.Weights(asMade)
	if err != nil {
		return nil, err
	}
	byName := map[string][]float32{}
	for i, values := range asMade.Split(flat) {
		byName[asMade[i].Name] = values
	}
	variables := make([]float32, 0, len(flat))
	for _, v := range s.traced.Variables {
		variables = append(variables, byName[v.Name]...)
	}
	return variables, nil
}

func (s *setup) loadExecutor() error {
	if s.role == training.Evaluator {
		if !s.hasHeldOutData() {
			return errors.New("an evaluator needs test or validation data")
		}
		return nil
	}
	if s.Cluster == nil {
		s.task.Spec = s.task.Spec.Resolve(1)
	}
	// A GPU adds up a step's gradients itself, so that they never cross to the host.
	_, isQueued := s.Device.(plan.Queued)
	sumsOnHost := s.task.Spec.Replicas > 1 && !isQueued
	needsStore := s.Cluster != nil || sumsOnHost || s.task.Spec.Compression != "" || s.task.Spec.Weights == 0
	config := executor.Config{
		Model:     s.traced,
		Data:      s.data,
		Batch:     s.BatchSize,
		Seed:      s.Seed,
		Augment:   augment.Settings(s.Augment),
		Device:    s.Device,
		Spec:      s.task.Spec,
		Precision: s.precision,
		Fused:     s.LocalSteps > 0 || !needsStore,
		// The gradient by a table's rows must reach a shard before any of the rest.
		Overlaps: s.Cluster != nil && len(s.traced.Tables) == 0,
	}
	var err error
	s.executor, err = executor.Load(config)
	sumsOnDevice := config.Fused && s.LocalSteps == 0 && s.task.Spec.Replicas > 1
	if errors.Is(err, memory.ErrTooBig) && sumsOnDevice {
		// The model may fit without the sum and the optimizer's moments.
		s.Logger.Warn("the gradients are summed on the host, which is slower: " + err.Error())
		config.Fused = false
		s.executor, err = executor.Load(config)
	}
	if err != nil {
		return err
	}
	for _, fallback := range s.executor.Fallbacks {
		s.Logger.Warn(fallback.Error())
	}
	s.task.Arithmetic = s.executor.Arithmetic()
	s.task.Threads = s.executor.Threads()
	return nil
}

// start is training.Task.Start. A new run is saved before anything trains on it.
func (s *setup) start(spec training.Spec, run string, lost bool) (*training.State, error) {
	if s.folder != nil {
		state, err := s.folder.Newest(spec)
		if state != nil {
			s.Logger.Info("resuming from a checkpoint", "step", state.Step)
		}
		if state != nil || err != nil {
			return state, err
		}
	}
	if lost || s.task.Resume != nil {
		if s.folder != nil {
			const format = "%w: the folder %s has been emptied, or is not the one that this run used"
			return nil, fmt.Errorf(format, training.ErrLost, s.Checkpoints.Dir)
		}
		return nil, fmt.Errorf("%w: give the chief --checkpoint-dir to survive this", training.ErrLost)
	}
	if err := s.checkDiskForTables(); err != nil {
		return nil, err
	}
	variables := s.initial
	if variables == nil {
		variables = s.traced.Initial(s.Seed)
	}
	state := &training.State{Run: run, Spec: spec, Tables: s.startingTables()}
	state.SetVariables(variables)
	if s.folder != nil {
		return state, s.folder.Save(state)
	}
	return state, nil
}

func (s *setup) close() (err error) {
	if s.executor != nil {
		err = s.executor.Close()
	}
	if s.folder != nil {
		err = errors.Join(err, s.folder.Close())
	}
	return err
}
