package cpu

import (
	"slices"

	"github.com/trainer/trainer/internal/plan"
)

func init() { registerSteps((*program).mapByImage) }

// minImageValues is the least part of a Map that is worth a place in a pass.
const minImageValues = 1024

// mapByImage lets two kinds of Map join a pass: one over whole tensors, such as a residual sum, and
// one whose B has a value for each channel, such as those of a batch norm in evaluation.
func (p *program) mapByImage(o plan.Map, batch int) []step {
	if batch == 0 || o.Out.Len%batch != 0 || o.Out.Len/batch < minImageValues || !p.splitsEvenly(batch) {
		return nil
	}
	f := p.set.Map(o.Func)
	out, a, b := o.Out.In(p.arena), o.A.In(p.arena), o.B.In(p.arena)
	size := len(out) / batch
	s := step{images: batch, cost: size / 4, accesses: []access{writesImages(o.Out), readsImages(o.A)}}
	last := o.Axes[len(o.Axes)-1]
	switch {
	case len(o.Axes) == 1 && last.StrideA == 1 && (b == nil || last.StrideB == 1):
		s.accesses = append(s.accesses, readsImages(o.B))
		s.each = func(_ *scratch, from, to int) {
			var partOfB []float32
			if b != nil {
				partOfB = b[from*size : to*size]
			}
			f(out[from*size:to*size], a[from*size:to*size], partOfB)
		}
	case b != nil && slices.Equal(o.Axes, channelAxes(batch, len(b), last.Size)):
		s.accesses = append(s.accesses, reads(o.B))
		pixels := last.Size
		s.each = func(_ *scratch, from, to int) {
			for image := from; image < to; image++ {
				for c := range b {
					at := image*size + c*pixels
					f(out[at:][:pixels], a[at:][:pixels], b[c:c+1])
				}
			}
		}
	default:
		return nil
	}
	return []step{s}
}

// channelAxes are those of a Map of A[images,channels,pixels] and B[channels].
func channelAxes(images, channels, pixels int) []plan.Axis {
	return []plan.Axis{
		{Size: images, StrideA: channels * pixels},
		{Size: channels, StrideA: pixels, StrideB: 1},
		{Size: pixels, StrideA: 1},
	}
}
