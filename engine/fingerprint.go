package engine

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash"
	"hash/crc32"
	"math"
	"slices"
	"strings"

	"github.com/trainer/trainer/engine/internal/augment"
	"github.com/trainer/trainer/engine/internal/feed"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/compiler/trace"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/floats"
	"github.com/trainer/trainer/internal/training"
)

// Nodes compare these descriptions, and checkpoints store them. One that changes
// for the same job stops old checkpoints from resuming.

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// sampled is how many examples identify a Source, which may be slow to read.
const sampled = 256

// spec returns the job's fingerprint.
func (s *setup) spec() (training.Spec, error) {
	data, err := describeData(s.data)
	if err != nil {
		return training.Spec{}, err
	}
	// This has no setting of its own, since a node that lacked the setting would ignore it.
	if ways := augment.Settings(s.Augment); ways.Any() {
		data += ", with --augment " + ways.String()
	}
	model := describeGraph(s.traced.Output)
	// Nor has this.
	if s.precision != plan.Float32 {
		model += ", with --precision " + s.precision.String()
	}
	batches := math.Ceil(s.Epochs * float64(s.data.Len()) / float64(s.BatchSize))
	spec := training.Spec{
		// The model's description depends on the data and the batch size, so it follows them.
		Settings: []training.Setting{
			{Name: "data", Value: data},
			{Name: "seed", Value: fmt.Sprint(s.Seed)},
			{Name: "batch size", Value: fmt.Sprint(s.BatchSize)},
			{Name: "model", Value: model},
			{Name: "loss", Value: describeLoss(s.traced)},
		},
		Rule:         cmp.Or(s.Optimizer.Rule, optim.SGD),
		Schedule:     cmp.Or(s.Optimizer.Schedule, optim.Constant),
		LearningRate: s.Optimizer.LearningRate,
		Momentum:     s.Optimizer.Momentum,
		WeightDecay:  s.Optimizer.WeightDecay,
		Sync:         s.Sync || s.Replicas != 0 || s.LocalSteps != 0,
		Replicas:     s.Replicas,
		Steps:        s.Steps,
		Batches:      int64(min(batches, 2*training.MaxSteps)), // Check refuses so many.
	}
	spec.WarmupSteps = s.Optimizer.WarmupSteps
	spec.MinLearningRate = s.Optimizer.MinLearningRate
	spec.ClipNorm = s.Optimizer.ClipNorm
	if s.Optimizer.Betas != training.UsualBetas {
		spec.Betas = s.Optimizer.Betas
	}
	if s.Compression != optim.NoCompression {
		spec.Compression = s.Compression
	}
	if s.LocalSteps != 0 {
		spec.LocalSteps = s.LocalSteps
		spec.OuterRate = cmp.Or(s.OuterRate, 1)
		spec.OuterMomentum = training.OpenMomentum
		if s.OuterMomentum != nil {
			spec.OuterMomentum = *s.OuterMomentum
		}
	}
	s.divideVariables(&spec)
	spec.Tables = s.describeTables()
	spec.Settings = append(spec.Settings, identifyData(s.data)...)
	if s.traced.Evaluation != s.traced.Output {
		spec.Settings = append(spec.Settings, training.Setting{Name: "evaluation graph", Value: describeGraph(s.traced.Evaluation)})
	}
	if spec.Version() > 1 {
		spec.Settings = append(spec.Settings, training.Setting{Name: "table of variables", Value: s.describeVariables()})
	}
	spec.Settings = append(spec.Settings, training.Setting{Name: training.WeightOrder, Value: describeOrder(s.traced.Layout())})
	return spec, spec.Check()
}

func describeData(data *feed.Data) (string, error) {
	sum := crc32.New(castagnoli)
	if table := data.Table(); table != nil {
		_, _ = sum.Write(table.Pixels)
		_ = binary.Write(sum, binary.LittleEndian, table.Labels)
	} else if err := writeSample(sum, data); err != nil {
		return "", err
	}
	description := fmt.Sprintf("%d examples of %s #%08x", data.Len(), shortened(data.Describe()), sum.Sum32())
	// The order has no setting of its own, since a node that lacked the setting would ignore it.
	if block := data.Order(0).Block; block > 0 {
		description += fmt.Sprintf(", with --stream in blocks of %d", block)
	}
	return description, nil
}

// shortened keeps the description of data with very many inputs within a message.
func shortened(description string) string {
	const maxBytes = 200
	if len(description) <= maxBytes {
		return description
	}
	return describeList([]string{description})
}

// writeSample writes evenly spaced examples to a hash.
func writeSample(sum hash.Hash, data *feed.Data) error {
	one := data.NewBatch(1)
	count := min(sampled, data.Len())
	for i := range count {
		example := int32(i * data.Len() / count)
		if err := data.Fill([]int32{example}, one); err != nil {
			return err
		}
		for _, words := range one {
			_, _ = sum.Write(floats.Bytes(words))
		}
	}
	return nil
}

// identifyData returns the settings that cover what describeData does not look at.
// Only data that is held in memory has them, since a Source may be slow to read.
func identifyData(data *feed.Data) []training.Setting {
	var settings []training.Setting
	// describeData reads all of a table.
	if held, ok := data.Source.(training.HeldData); ok && data.Table() == nil {
		sum := crc32.New(castagnoli)
		held.WriteExamples(sum)
		settings = append(settings, training.Setting{Name: "checksum of the whole data", Value: fmt.Sprintf("#%08x", sum.Sum32())})
	}
	if labelled, ok := data.Source.(training.LabelledData); ok {
		settings = append(settings, training.Setting{Name: "list of classes", Value: describeList(labelled.ClassKeys())})
	}
	return settings
}

// describeVariables tells apart jobs that freeze or group different variables of the same sizes.
func (s *setup) describeVariables() string {
	var rows []string
	for _, v := range s.traced.Variables {
		row := fmt.Sprintf("%s %s", v.Name, v.Role)
		// The optimizer's own rate and decay are compared by their own names.
		switch {
		case v.Role == graph.State:
			row += fmt.Sprintf(" at %g", v.Rate)
		case v.Role == graph.Trained && v.Group > 0:
			group := s.Groups[v.Group-1]
			row += fmt.Sprintf(" at %g and %g", group.LearningRate, group.WeightDecay)
		}
		rows = append(rows, row)
	}
	slices.Sort(rows)
	return describeList(rows)
}

// describeOrder tells apart models that make the same weights in different orders,
// as one that ranges over a map does.
func describeOrder(layout graph.Layout) string {
	var names []string
	for _, w := range layout {
		names = append(names, w.Name)
	}
	return describeList(names)
}

// describeList gives the first names for people, and a checksum of them all.
func describeList(names []string) string {
	const shownRunes = 100
	sum := crc32.Checksum([]byte(strings.Join(names, "\x00")), castagnoli)
	return fmt.Sprintf("%.*s #%08x", shownRunes, strings.Join(names, ", "), sum)
}

// describeGraph gives the first layers for people, and a checksum of them all.
func describeGraph(root *graph.Node) string {
	const shown = 16
	var words []string
	for _, n := range graph.Sorted(root) {
		switch {
		case n.Kind == graph.MatMul:
			words = append(words, fmt.Sprintf("dense(%d)", n.Shape[1]))
		case len(n.In) > 0 && n.Kind != graph.Reshape && n.Kind != graph.Broadcast:
			words = append(words, n.String())
		}
	}
	if len(words) > shown {
		words = append(words[:shown], "...")
	}
	steps := graph.EncodeSteps(graph.Flatten(root, true))
	return fmt.Sprintf("%s #%08x", strings.Join(words, " "), crc32.Checksum(steps, castagnoli))
}

func describeLoss(model *trace.Traced) string {
	loss := model.Loss
	usual := loss.Kind == graph.CrossEntropy && loss.In[0] == model.Output && loss.In[1].Kind == graph.Target
	switch {
	case !usual:
		return describeGraph(loss)
	case loss.Clipped:
		return "clipped"
	}
	return "cross-entropy"
}
