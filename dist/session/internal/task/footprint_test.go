package task

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/dist/session/internal/pb"
	"github.com/trainer/trainer/dist/session/internal/wire"
	"github.com/trainer/trainer/kernels/cpu"
)

func TestAProductReservesWhatItsKernelsAllocate(t *testing.T) {
	const n = 48
	for _, size := range [][2]int64{{8, 200_000}, {3000, 2000}} {
		m, k, g := size[0], size[1], &wire.Graph{Task: "task"}
		for _, node := range []*pb.Node{
			{Kind: pb.Kind_KIND_FEED, Shape: []int64{k, m}},
			{Kind: pb.Kind_KIND_FEED, Shape: []int64{k, n}},
			{Kind: pb.Kind_KIND_COMPUTE, Shape: []int64{m, n}, Inputs: []uint32{0, 1}, Op: []byte(`{"op": "matmul", "trans_a": true}`), Wanted: true},
		} {
			_, err := g.Add(node)
			require.NoError(t, err)
		}
		var before, after runtime.MemStats
		var reserved int
		runtime.ReadMemStats(&before)
		p, err := Compile(g, Devices{CPU: cpu.Open(2), Threads: 2}, func(bytes int) error { reserved += bytes; return nil })
		runtime.ReadMemStats(&after)
		require.NoError(t, err)
		require.NoError(t, p.Close())
		const padding = 4 * 4 << 20 // that aligns four buffers to huge pages, and is mostly never touched
		require.LessOrEqual(t, int(after.TotalAlloc-before.TotalAlloc), reserved+padding, "%d x %d", m, k)
	}
}
