//go:build gpu

package cuda

import (
	"gorgonia.org/cu"

	"github.com/trainer/trainer/internal/plan"
)

func init() {
	register(binder.batchNorm)
	register(binder.batchNormGrad)
}

// These are the sizes of Spread and GradSums in device/batchnorm.cuh.
const (
	spreadBytes   = 12
	gradSumsBytes = 8
)

// channelParts says how each channel's quads are cut into parts, with a block for each part.
type channelParts struct {
	plan.Channels
	parts, span int
}

// cutChannels makes enough parts to occupy the GPU, as long as each thread keeps several quads.
func cutChannels(shape plan.Channels) channelParts {
	quads := shape.N * quadsOf(shape.Pixels)
	wanted := min(maxThreads, ceilDiv(fullGrid, shape.C))
	threadQuads := max(quadsInFlight, ceilDiv(quads, wanted*maxThreads))
	span := min(quads, threadQuads*maxThreads)
	return channelParts{Channels: shape, parts: ceilDiv(quads, span), span: span}
}

// launchParts adds a launch of a kernel whose arguments end with PARTS_PARAMS.
func (b binder) launchParts(kernel string, cut channelParts, args ...any) error {
	args = append(args, cut.N, divisorOf(cut.C), cut.Pixels, divisorOf(quadsOf(cut.Pixels)), cut.parts, cut.span)
	return b.launch(kernel, cut.C*cut.parts, threadsFor(cut.span), args...)
}

// sumParts adds a launch that leaves that many bytes of sums for each part, and returns their
// address. If a channel has one part it adds none, and returns null.
func (b binder) sumParts(kernel string, cut channelParts, bytes int, inputs ...any) (cu.DevicePtr, error) {
	if cut.parts == 1 {
		return 0, nil
	}
	sums, err := b.alloc("partial sums", bytes*cut.C*cut.parts)
	if err != nil {
		return 0, err
	}
	return sums, b.launchParts(kernel, cut, append([]any{sums}, inputs...)...)
}

func (b binder) batchNorm(o plan.BatchNorm) error {
	cut := cutChannels(o.Channels)
	spreads, err := b.sumParts("batch_norm_spreads", cut, spreadBytes, o.X)
	if err != nil {
		return err
	}
	return b.launchParts("batch_norm", cut,
		o.Y, o.Statistics, spreads, o.X, o.Weight, o.Bias, o.Shortcut, o.Epsilon, o.ReLU)
}

func (b binder) batchNormGrad(o plan.BatchNormGrad) error {
	cut := cutChannels(o.Channels)
	sums, err := b.sumParts("batch_norm_grad_sums", cut, gradSumsBytes, o.YGrad, o.Activated, o.X, o.Statistics)
	if err != nil {
		return err
	}
	return b.launchParts("batch_norm_grad", cut,
		o.XGrad, o.VariableGrads, sums, o.YGrad, o.Activated, o.X, o.Statistics, o.Weight, o.Epsilon)
}
