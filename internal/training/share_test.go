package training

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/training/compress"
)

func TestSharesHoldEveryWeightOnceAndCutNoBlock(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 300 {
		spec := Spec{Weights: 1 + r.IntN(1<<r.IntN(16)), Frozen: r.IntN(2)}
		if r.IntN(2) == 0 {
			spec.Compression = optim.Int8
		}
		shards := 1 + r.IntN(9)
		holders := make([]int, spec.Weights)
		for shard := range shards {
			for _, stripe := range spec.Share(shard, shards).Stripes {
				for i := stripe.From; i < stripe.To; i++ {
					holders[i]++
				}
				if spec.Compression != "" && stripe.From < stripe.To {
					require.Zero(t, stripe.From%compress.Block)
					require.Zero(t, stripe.At%compress.Block)
				}
			}
		}
		require.True(t, slices.Min(holders) == 1 && slices.Max(holders) == 1, "%+v on %d", spec, shards)
	}
}

func TestAJobOfVersionOneIsCutAsItsOlderNodesCutIt(t *testing.T) {
	require.Equal(t, []Stripe{{From: 333, To: 666}}, Spec{Weights: 1000}.Share(1, 3).Stripes)
}

func TestAnyBucketOfALaterJobIsSpreadOverAllShards(t *testing.T) {
	spec := Spec{Weights: 1 << 20, Compression: optim.BF16}
	for shard := range 4 {
		share := spec.Share(shard, 4)
		require.Equal(t, spec.Weights/16, share.Len-share.Before(spec.Weights*3/4))
	}
}

func TestTheLargestJobOnTheMostShardsDoesNotOverflow(t *testing.T) {
	const shards = 1 << 30
	require.Equal(t, MaxWeights/shards, Spec{Weights: MaxWeights, Frozen: 1}.Share(shards-1, shards).Len)
}
