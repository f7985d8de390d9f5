package training

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/plan"
)

// MaxSegments bounds the segments of a job, far above real use.
const MaxSegments = 1024

// A Segment is a run of the flat vector of weights that is updated in one way. It is
// an optimizer group of Trained variables, or the State variables of one Rate.
type Segment struct {
	Role graph.Role `json:"role"`
	Len  int        `json:"len"`
	// Rate is the learning rate of a Trained segment. A State segment is a running
	// average, and Rate is the share of it that each step replaces.
	Rate        float64 `json:"rate"`
	WeightDecay float64 `json:"weight_decay"`
}

// A Span is the part of a segment that lies in some range of the weights. From and To
// count from the start of that range.
type Span struct {
	Segment
	From, To int
}

// Spans divides the weights from first up to end by their segments.
func (s Spec) Spans(first, end int) []Span {
	segments := s.Segments
	if len(segments) == 0 {
		segments = []Segment{s.WholeSegment()}
	}
	var spans []Span
	start := 0
	for _, segment := range segments {
		from := max(start, first)
		to := min(start+segment.Len, end)
		if from < to {
			spans = append(spans, Span{Segment: segment, From: from - first, To: to - first})
		}
		start += segment.Len
	}
	return spans
}

// WholeSegment returns the one segment of a job that lists none.
func (s Spec) WholeSegment() Segment {
	return Segment{Role: graph.Trained, Len: s.Weights, Rate: s.LearningRate, WeightDecay: s.WeightDecay}
}

func (s Spec) checkSegments() error {
	if len(s.Segments) == 0 {
		return nil
	}
	if len(s.Segments) > MaxSegments {
		return fmt.Errorf("a job may have %d groups of variables, not %d", MaxSegments, len(s.Segments))
	}
	total := 0
	for _, segment := range s.Segments {
		if err := s.checkSegment(segment); err != nil {
			return err
		}
		total += segment.Len
	}
	if total != s.Weights {
		return fmt.Errorf("the groups of variables hold %d values, but the model has %d", total, s.Weights)
	}
	return nil
}

func (s Spec) checkSegment(segment Segment) error {
	if segment.Len < 1 || segment.Len > s.Weights {
		return fmt.Errorf("a group of variables cannot hold %d values", segment.Len)
	}
	switch segment.Role {
	case graph.Trained:
		return s.optimizerOf(segment).Check()
	case graph.State:
		if !(segment.Rate > 0 && segment.Rate <= 1) || segment.WeightDecay != 0 {
			return errors.New("a running average needs a rate above 0 and at most 1, and no weight decay")
		}
		return nil
	}
	return fmt.Errorf("this version cannot update variables with the role %.80q", segment.Role)
}

// optimizerOf returns the job's optimizer with the settings of a Trained segment.
func (s Spec) optimizerOf(segment Segment) optim.Optimizer {
	optimizer := s.Optimizer()
	optimizer.LearningRate = segment.Rate
	optimizer.WeightDecay = segment.WeightDecay
	if s.MinLearningRate > 0 {
		optimizer.MinLearningRate = segment.Rate * (s.MinLearningRate / s.LearningRate)
	}
	return optimizer
}

// RuleOf returns the kernel that applies a gradient to a segment.
func (s Spec) RuleOf(segment Segment) plan.Rule {
	if segment.Role == graph.State {
		return plan.Descent
	}
	return s.optimizerRule()
}

// UsualBetas are Adam's, unless a job has its own.
var UsualBetas = [2]float64{0.9, 0.999}

// The optimizers' settings, which are PyTorch's defaults.
const (
	adamEpsilon = 1e-8

	adagradEpsilon = 1e-10

	rmspropAlpha   = 0.99
	rmspropEpsilon = 1e-8
)

// Coefficients returns the scalars of a segment's next update, after done updates.
// They are for a gradient that is the sum of Replicas batches.
func (s Spec) Coefficients(segment Segment, done int64) plan.Coefficients {
	rate := s.optimizerOf(segment).RateAt(done, s.Steps)
	return s.coefficients(segment, s.Replicas, rate, done)
}

// coefficients are for a sum of that many gradients, and for moments that have had done updates.
func (s Spec) coefficients(segment Segment, gradients int, rate float64, done int64) plan.Coefficients {
	c := plan.Coefficients{Scale: 1 / float32(gradients), Keep: 1}
	if segment.Role == graph.State {
		// The "gradient" is the batch's statistic. Descent with a negative rate
		// gives average*(1-rate) + rate*statistic.
		c.Keep = float32(1 - segment.Rate)
		c.Rate = float32(-segment.Rate)
		return c
	}

	c.L2 = float32(segment.WeightDecay)
	c.Rate = float32(rate)
	switch s.Rule {
	case optim.SGD:
		c.Beta1 = float32(s.Momentum)
		return c
	case optim.Adagrad:
		c.Epsilon = adagradEpsilon
		return c
	case optim.RMSprop:
		c.Beta2 = rmspropAlpha
		c.OneMinusBeta2 = 1 - rmspropAlpha
		c.Epsilon = rmspropEpsilon
		return c
	}

	update := float64(done + 1)
	betas := cmp.Or(s.Betas, UsualBetas)
	c.Beta1 = float32(betas[0])
	c.OneMinusBeta1 = float32(1 - betas[0])
	c.Beta2 = float32(betas[1])
	c.OneMinusBeta2 = float32(1 - betas[1])
	c.Epsilon = adamEpsilon
	c.Rate = float32(rate / (1 - math.Pow(betas[0], update)))
	c.Unbias = float32(1 / math.Sqrt(1-math.Pow(betas[1], update)))
	if s.Rule == optim.AdamW {
		c.L2 = 0
		c.Keep = float32(1 - float64(rate*segment.WeightDecay))
	}
	return c
}
