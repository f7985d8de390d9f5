package ps

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/dist/internal/cluster/pb"
)

func TestRatesCoverTheLastFiveSeconds(t *testing.T) {
	var r roster
	step := int64(1000)
	r.restart(step)
	worker, chief := r.join(&pb.Hello{Worker: 0}, nil), r.join(&pb.Hello{Role: pb.Role_ROLE_CHIEF, Worker: -1}, nil)
	run := func(seconds int, members ...*member) *pb.Description {
		for range 2 * seconds {
			for _, m := range members {
				r.heard(m, new(pb.Push))
				step++
			}
			r.tick(sampleEvery, step)
		}
		d := &pb.Description{Status: &pb.Status{Step: step}}
		r.describe(d)
		return d
	}
	d := run(2, worker, worker, chief)
	require.Equal(t, []string{"chief", "worker 0"}, []string{d.Members[0].Name(), d.Members[1].Name()})
	require.Equal(t, []float64{6, 2, 4}, []float64{d.StepsPerSecond, d.Members[0].BatchesPerSecond, d.Members[1].BatchesPerSecond})

	r.leave(worker)
	d = run(6, chief)
	require.Equal(t, []float64{2, 0, 6.5}, []float64{d.StepsPerSecond, d.Members[1].BatchesPerSecond, d.Members[1].SilentSeconds})
	require.False(t, d.Members[1].Connected)
	require.Same(t, worker, r.join(&pb.Hello{Worker: 0}, nil))
}
