package plan

// IgnoredLabel is the label of a place that counts in no loss. It is PyTorch's.
const IgnoredLabel = -100

// LabelShare finds the factor that turns a mean over all of Labels into the mean over those
// that are not IgnoredLabel. It writes that to Out[1]. The factor is exactly 1 if no label
// is ignored, and 0 if all are.
type LabelShare struct{ Out, Labels Buffer }

func (o LabelShare) Operands() []Operand {
	return []Operand{writes(o.Out, 1), reads(o.Labels, o.Labels.Len)}
}

func (o LabelShare) Reference(arena []float32, _ *Args) {
	counted := 0
	for _, label := range o.Labels.Ints(arena) {
		if label != IgnoredLabel {
			counted++
		}
	}
	out := o.Out.In(arena)
	out[0] = 0
	if counted > 0 {
		out[0] = float32(o.Labels.Len) / float32(counted)
	}
}
