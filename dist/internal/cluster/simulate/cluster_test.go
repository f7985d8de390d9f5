package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/dist/internal/cluster/protocol"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/training"
)

// stepSeconds returns what each further step adds to a job.
func stepSeconds(t *testing.T, s settings, costs costs) float64 {
	s.spec.Steps = 4
	shorter, err := simulate(s, costs)
	require.NoError(t, err)
	s.spec.Steps += 10
	longer, err := simulate(s, costs)
	require.NoError(t, err)
	return (longer - shorter) / 10
}

// eightWorkers has units of one second. The whole model takes a tenth of a second on a link.
func eightWorkers() settings {
	const weights = 1_000_000
	const megabits = 10 * 32 / goodput
	return settings{
		spec: training.Spec{
			Weights: weights, Rule: optim.Adam, LearningRate: 0.1, Schedule: optim.Constant,
			Sync: true, Replicas: 8, LocalSteps: 10, OuterRate: 1,
		},
		shards:         1,
		batchSeconds:   0.1,
		psMegabits:     megabits,
		workerMegabits: megabits,
	}
}

func TestNoUnitIsComputedTwiceAfterTheSlowFirstStep(t *testing.T) {
	s := eightWorkers()
	s.spec.Steps = 4
	s.spec.Compression = optim.Int8
	s.psMegabits /= 20
	c := newCluster(s, costs{add: 0.01})
	require.NoError(t, c.run())
	require.Equal(t, protocol.Stats{Step: 4, Applied: 32}, c.servers[0].shard.Stats())
}

func TestAStepTakesItsBatchesAndItsBytesOnTheSlowestLink(t *testing.T) {
	s := eightWorkers()
	require.InDelta(t, 1+2*0.8, stepSeconds(t, s, costs{}), 0.001)
	s.shards = 4
	require.InDelta(t, 1+2*0.2, stepSeconds(t, s, costs{}), 0.001)
	s.shards = 16
	require.InDelta(t, 1+2*0.1, stepSeconds(t, s, costs{}), 0.001, "each worker's own link is now the limit")
	s.spec.Compression = optim.BF16
	require.InDelta(t, 1+2*0.05, stepSeconds(t, s, costs{}), 0.001)
	s.roundTrip = 0.02
	require.InDelta(t, 1+2*0.05+0.02+0.3+8*0.01, stepSeconds(t, s, costs{worker: 0.3, add: 0.16}), 0.011)
}
