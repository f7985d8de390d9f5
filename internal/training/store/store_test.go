package store

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/training"
)

// partsOf runs a loop in parts of that length, each on a goroutine of its own.
type partsOf int

func (length partsOf) Share(n int, work func(from, to int)) {
	var parts sync.WaitGroup
	for from := 0; from < n; from += int(length) {
		parts.Go(func() { work(from, min(from+int(length), n)) })
	}
	parts.Wait()
}

// jobsOf returns a job of each kind, with that many weights. Its segments end within blocks.
func jobsOf(weights int) map[string]training.Spec {
	plain := training.Spec{
		Weights: weights, Rule: optim.Adam, LearningRate: 0.01, Sync: true, Replicas: 3, Steps: 4,
		Segments: []training.Segment{
			{Role: graph.Trained, Len: 300, Rate: 0.01},
			{Role: graph.Trained, Len: weights - 600, Rate: 0.2, WeightDecay: 0.1},
			{Role: graph.State, Len: 300, Rate: 0.1},
		},
	}

	async := plain
	async.Sync = false
	async.Replicas = 1
	async.Compression = optim.BF16

	local := plain
	local.LocalSteps = 2
	local.OuterRate = 0.7
	local.OuterMomentum = 0.5

	localInt8 := local
	localInt8.Compression = optim.Int8
	return map[string]training.Spec{"plain": plain, "async bf16": async, "local": local, "local int8": localInt8}
}

// newStore returns a store of all the weights, which are zeros.
func newStore(config Config) *Store {
	config.Pool = new(Pool)
	config.Share = config.Spec.Share(0, 1)
	var state []*Vector
	for values := range slices.Chunk(make([]float32, config.Spec.StateLen()), config.Spec.Weights) {
		state = append(state, config.Pool.Copy(values))
	}
	return New(config, 0, state)
}

func gradientOf(spec training.Spec, batch int64) []float32 {
	random := rand.New(rand.NewPCG(1, uint64(batch)))
	gradient := make([]float32, spec.Weights)
	for i := range gradient {
		gradient[i] = random.Float32() - 0.5
	}
	return gradient
}

// commitStep commits the gradients of the store's next step, last first.
func commitStep(t *testing.T, s *Store) {
	replicas := int64(s.Spec().Replicas)
	first := s.Step() * replicas
	for batch := first + replicas - 1; batch >= first; batch-- {
		_, err := s.Commit(batch, s.Pack(gradientOf(s.Spec(), batch)))
		require.NoError(t, err)
	}
}

// trainOn returns the weights and moments at the end of a job.
func trainOn(t *testing.T, config Config) []float32 {
	s := newStore(config)
	defer s.Close()
	for range config.Spec.Steps {
		commitStep(t, s)
	}
	return stateOf(s)
}

func stateOf(s *Store) (result []float32) {
	for _, vector := range s.Snapshot() {
		result = append(result, vector.Values...)
	}
	return result
}

func TestWhereThePartsAreCutChangesNoBit(t *testing.T) {
	for name, spec := range jobsOf(1000) {
		want := trainOn(t, Config{Spec: spec})
		require.NotContains(t, want[:spec.Weights], float32(0))
		for _, length := range []partsOf{1, 16, 300, 999} {
			got := trainOn(t, Config{Spec: spec, Threads: length})
			require.Equal(t, want, got, "%s in parts of %d", name, length)
		}
	}
}

func TestTheChangesLeadToTheStoresOwnWeights(t *testing.T) {
	spec := jobsOf(1000)["local int8"]
	s := newStore(Config{Spec: spec})
	commitStep(t, s)
	held := make([]float32, spec.Weights)
	s.CopyWeights(held)
	for range 3 {
		commitStep(t, s)
	}
	require.Nil(t, s.Changes(0, 4), "four changes are larger than the weights")
	for _, change := range s.Changes(1, 4) {
		s.config.Share.Codec.Apply(held, held, 0, change.Values)
	}
	require.Equal(t, s.Weights().Values, held)
}

func TestAValueThatIsNotFiniteStopsTheJob(t *testing.T) {
	for name, spec := range jobsOf(1000) {
		spec.Replicas = 1
		for step, message := range []string{"the first gradient is infinite or NaN", "update 2 is infinite or NaN"} {
			for _, place := range []int{400, 999} {
				s := newStore(Config{Spec: spec, Threads: partsOf(16)})
				for range step {
					commitStep(t, s)
				}
				gradient := gradientOf(spec, 0)
				gradient[place] = float32(math.NaN())
				_, err := s.Commit(int64(step), s.Pack(gradient))
				require.ErrorIs(t, err, training.ErrDiverged, name)
				require.ErrorContains(t, err, message, name)
			}
		}
	}
}
