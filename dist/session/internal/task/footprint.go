package task

import (
	"strings"

	"github.com/trainer/trainer/dist/session/internal/pb"
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
)

// bytes is the memory that a run takes, beyond the constants, feeds and fetches
// that were reserved when the graph arrived.
func (p *Program) bytes(threads int) (total int) {
	for _, n := range p.nodes {
		if !n.Fetched && (n.Stateful() || n.Kind == pb.Kind_KIND_RECEIVE) {
			total += n.Bytes()
		}
	}
	for _, a := range p.arenas() {
		total += 4 * a.unit.Plan().Size
		for _, s := range a.stages {
			for _, i := range s.downloads {
				if !p.nodes[i].Fetched {
					total += p.nodes[i].Bytes()
				}
			}
		}
		if strings.HasPrefix(a.device.Name(), "cpu") {
			total += scratch(a.unit.Plan(), threads)
		}
	}
	return total
}

// scratch estimates what the CPU's kernels allocate outside the arena: for each
// thread a convolution's padded planes and patches, one head of attention, or a block
// of a product's right operand; copies of the largest left operand; and each pooling's table of indexes.
func scratch(p *plan.Plan, threads int) (bytes int) {
	const rowSlack, sliceBytes, bandRows, blockValues = 16, 24, 32, 64 << 10
	perThread, transposed, sparse := 0, 0, 0
	for _, stage := range p.Stages {
		for _, op := range stage {
			switch o := op.(type) {
			case plan.Conv:
				plane := (o.H + o.Pad[0] + o.PadEnd[0]) * (o.W + o.Pad[1] + o.PadEnd[1] + rowSlack)
				perThread = max(perThread, 4*(plane+o.C*o.Taps()*o.OutH()*o.OutW()))
				if o.Stride == [2]int{1, 1} {
					perThread = max(perThread, 4*((o.Size[1]+1)*max(o.C, o.F)*plane+o.F*o.C*o.Taps()))
				}
			case plan.Attention:
				perThread = max(perThread, 4*6*(o.Length+rowSlack)*(o.Size+rowSlack))
			case plan.MatMul:
				perThread = max(perThread, 4*min(blockValues, o.K*(o.N+rowSlack)))
				if o.TransA {
					transposed = max(transposed, 4*o.M*o.K)
				}
				if o.M >= bandRows/4 && o.N >= simd.MinSparseCols { // a value, its index and slack, in whole bands
					sparse = max(sparse, 6*(o.M+bandRows-1)*o.K)
				}
			case plan.Pool:
				bytes += o.OutH() * o.OutW() * (sliceBytes + 4*o.Taps())
			}
		}
	}
	return bytes + transposed + sparse + threads*perThread
}
