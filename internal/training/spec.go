// Package training is what the training loop and a cluster share: the description of
// a job that all nodes must agree on, the state of a run, and the interface through
// which gradients become weights.
package training

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/plan"
)

// Limits, all far above real use, that keep batch numbers within 63 bits.
const (
	MaxSteps    = 1 << 40
	MaxReplicas = 1 << 16
	MaxWeights  = 1 << 40
)

// A Setting is a fact that only workers understand, such as the model or the data.
type Setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// WeightOrder names the setting that says where each weight lies in the flat vector.
// Nodes must agree on it. A checkpoint holds weights by name, and so does not store it.
const WeightOrder = "order in which the model makes its weights"

// A Spec is a job's fingerprint. Checkpoints store it as JSON.
type Spec struct {
	Settings []Setting `json:"settings"`
	// Weights is the length of the flat vector that updates change. It holds the
	// Trained variables and then the State variables.
	Weights      int            `json:"weights"`
	Rule         optim.Rule     `json:"optimizer"`
	LearningRate float64        `json:"learning_rate"`
	Momentum     float64        `json:"momentum"`
	WeightDecay  float64        `json:"weight_decay"`
	Schedule     optim.Schedule `json:"schedule"`
	Sync         bool           `json:"sync"`
	// Replicas is the number of units of work in a step. A unit is one batch, unless the job
	// has LocalSteps. Replicas is zero until Resolve if the user left it open. So is Steps,
	// if the job's length was given in Batches.
	Replicas int   `json:"replicas"`
	Steps    int64 `json:"steps"`
	Batches  int64 `json:"-"`

	// Segments divides the Weights, in order. It is empty if all are Trained with the
	// job's own settings.
	Segments []Segment `json:"segments,omitempty"`
	// Frozen is the number of values in the Frozen variables, which no update changes.
	Frozen int `json:"frozen,omitempty"`
	// Tables are the large embeddings, which are in neither of those vectors.
	Tables []Table `json:"tables,omitempty"`

	// LocalSteps, unless it is zero, is the number of batches in a unit. OuterMomentum is
	// OpenMomentum until Resolve if the user left it open.
	LocalSteps    int     `json:"local_steps,omitempty"`
	OuterRate     float64 `json:"outer_rate,omitempty"`
	OuterMomentum float64 `json:"outer_momentum,omitempty"`
	// Compression is empty if the job has none.
	Compression optim.Compression `json:"compression,omitempty"`

	// These are as in optim.Optimizer. Betas is zero if the job has the usual ones.
	WarmupSteps     int64      `json:"warmup_steps,omitempty"`
	MinLearningRate float64    `json:"min_learning_rate,omitempty"`
	Betas           [2]float64 `json:"betas,omitzero"`
	ClipNorm        float64    `json:"clip_norm,omitempty"`
}

// Version returns the first version of the protocol and of checkpoints that can
// describe the job.
func (s Spec) Version() int {
	if len(s.Segments) > 0 || s.Frozen > 0 || len(s.Tables) > 0 || s.LocalSteps > 0 || s.Compression != "" {
		return 2
	}
	if s.Rule == optim.Adagrad || s.Rule == optim.RMSprop {
		return 2
	}
	if s.WarmupSteps != 0 || s.MinLearningRate != 0 || s.Betas != [2]float64{} || s.ClipNorm != 0 {
		return 2
	}
	return 1
}

// Resolve fills in what the user left open, given the default for Replicas.
func (s Spec) Resolve(replicas int) Spec {
	if !s.Sync {
		replicas = 1
	}
	s.Replicas = cmp.Or(s.Replicas, replicas, 1)
	if s.Steps == 0 {
		perStep := s.StepBatches()
		s.Steps = (s.Batches + perStep - 1) / perStep
	}
	if s.OuterMomentum == OpenMomentum {
		s.OuterMomentum = defaultOuterMomentum(s.Replicas)
	}
	s.Batches = 0
	return s
}

// Stored returns what a checkpoint keeps of the Spec.
func (s Spec) Stored() Spec {
	isOrder := func(setting Setting) bool { return setting.Name == WeightOrder }
	s.Settings = slices.DeleteFunc(slices.Clone(s.Settings), isOrder)
	return s
}

// Optimizer returns the update's settings.
func (s Spec) Optimizer() optim.Optimizer {
	return optim.Optimizer{
		Rule:         s.Rule,
		LearningRate: s.LearningRate,
		Momentum:     s.Momentum,
		WeightDecay:  s.WeightDecay,
		Schedule:     s.Schedule,

		WarmupSteps:     s.WarmupSteps,
		MinLearningRate: s.MinLearningRate,
		Betas:           s.Betas,
		ClipNorm:        s.ClipNorm,
	}
}

// Check refuses impossible values. A Spec may come from a file or the network.
func (s Spec) Check() error {
	switch {
	case s.Replicas < 0 || s.Replicas > MaxReplicas || !s.Sync && s.Replicas > 1:
		return fmt.Errorf("replicas must be 1 to %d, and above 1 only in sync mode, not %d", MaxReplicas, s.Replicas)
	case s.Steps < 0 || s.Steps > MaxSteps || s.Batches < 0 || s.Batches > MaxSteps || s.Steps+s.Batches == 0:
		return fmt.Errorf("a job must have 1 to %d steps", MaxSteps)
	case s.WarmupSteps > MaxSteps:
		return fmt.Errorf("a warm-up may have up to %d steps", MaxSteps)
	case s.Weights < 0 || s.Weights+len(s.Tables) == 0 || s.Weights > MaxWeights:
		return fmt.Errorf("a model must have 1 to %d weights, not %d", MaxWeights, s.Weights)
	case s.Frozen < 0 || s.Frozen > MaxWeights:
		return fmt.Errorf("a model may have up to %d frozen values, not %d", MaxWeights, s.Frozen)
	case s.Rule == "" || s.Schedule == "":
		return errors.New("the optimizer or schedule is not named")
	case s.Compression == optim.NoCompression:
		return errors.New("a job without compression must leave it empty")
	}
	if err := s.Optimizer().Check(); err != nil {
		return err
	}
	if err := CheckCompression(s.Compression); err != nil {
		return err
	}
	if err := s.checkLocalSteps(); err != nil {
		return err
	}
	if err := s.checkTables(); err != nil {
		return err
	}
	return s.checkSegments()
}

// Resolved reports whether nothing is left open.
func (s Spec) Resolved() bool {
	return s.Replicas > 0 && s.Steps > 0 && s.Batches == 0 && s.OuterMomentum != OpenMomentum
}

func (s Spec) facts() []Setting {
	mode := "async"
	if s.Sync {
		mode = "sync"
	}
	return []Setting{
		{"number of weights", fmt.Sprint(s.Weights)},
		{"number of frozen values", fmt.Sprint(s.Frozen)},
		{"optimizer", string(s.Rule)},
		{"learning rate", fmt.Sprint(s.LearningRate)},
		{"momentum", fmt.Sprint(s.Momentum)},
		{"weight decay", fmt.Sprint(s.WeightDecay)},
		{"list of optimizer groups", fmt.Sprintf("%+v", s.Segments)},
		{"list of tables", fmt.Sprintf("%+v", s.Tables)},
		{"schedule", string(s.Schedule)},
		{"number of warm-up steps", fmt.Sprint(s.WarmupSteps)},
		{"minimum learning rate", fmt.Sprint(s.MinLearningRate)},
		{"pair of betas", fmt.Sprint(cmp.Or(s.Betas, UsualBetas))},
		{"norm to clip to", fmt.Sprint(s.ClipNorm)},
		{"number of local steps", fmt.Sprint(s.LocalSteps)},
		{"compression", string(cmp.Or(s.Compression, optim.NoCompression))},
		{"mode", mode},
		{"number of replicas", fmt.Sprint(s.Replicas)},
		{"outer rate", fmt.Sprint(s.OuterRate)},
		{"outer momentum", fmt.Sprint(s.OuterMomentum)},
		{"last step", fmt.Sprint(s.Steps)},
	}
}

// Differs names the first way in which s is not the job that other describes.
// It skips a setting that one side lacks, so that later versions can add some.
func (s Spec) Differs(other Spec, where string) error {
	replicas := cmp.Or(other.Replicas, s.Replicas)
	// The two lists are compared apart, so that no setting can stand in for a fact.
	if err := differs(s.Settings, other.Settings, where); err != nil {
		return err
	}
	return differs(s.Resolve(replicas).facts(), other.Resolve(replicas).facts(), where)
}

func differs(ours, theirs []Setting, where string) error {
	for _, mine := range ours {
		i := slices.IndexFunc(theirs, func(f Setting) bool { return f.Name == mine.Name })
		if i >= 0 && theirs[i].Value != mine.Value {
			return fmt.Errorf("the %s differs: %q here, but %q in %s", mine.Name, mine.Value, theirs[i].Value, where)
		}
	}
	return nil
}

// StateLen is the length of State.Values: the weights, and then each moment.
func (s Spec) StateLen() int { return (1 + s.UpdateRule().Moments()) * s.Weights }

// UpdateRule is the form of a step's update, and so says which moments a run's state has.
// With local steps that is the outer update, since the optimizer's moments last only a unit.
func (s Spec) UpdateRule() plan.Rule {
	if s.LocalSteps > 0 {
		return plan.Momentum
	}
	return s.optimizerRule()
}

// optimizerRule is the kernel that the optimizer needs.
func (s Spec) optimizerRule() plan.Rule {
	switch {
	case s.Rule == optim.Adagrad:
		return plan.Adagrad
	case s.Rule == optim.RMSprop:
		return plan.RMSprop
	case s.Rule != optim.SGD:
		return plan.Adam
	case s.Momentum != 0:
		return plan.Momentum
	}
	return plan.Descent
}

// CheckCompression refuses a format that package optim does not list.
func CheckCompression(c optim.Compression) error {
	switch c {
	case "", optim.NoCompression, optim.BF16, optim.Int8:
		return nil
	}
	return fmt.Errorf("unknown compression %.80q: use none, bf16 or int8", c)
}
