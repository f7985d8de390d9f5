package store

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/training"
)

// read copies a vector as a sender does, each part as soon as it has been written.
func read(t *testing.T, v *Vector) (values []float32) {
	for part := range slices.Chunk(v.Values, 10_000) {
		require.True(t, v.Await(len(values), len(values)+len(part)))
		values = append(values, part...)
	}
	return values
}

func TestTheBackgroundChangesNoBit(t *testing.T) {
	for name, spec := range jobsOf(slabLen + 1001) {
		spec.Steps = 2
		want := trainOn(t, Config{Spec: spec})

		s := newStore(Config{Spec: spec, Threads: partsOf(50_000), Background: true})
		require.NotNil(t, s.background)
		commitStep(t, s)
		held := read(t, s.Weights())
		commitStep(t, s)
		for _, change := range s.Changes(1, 2) {
			s.config.Share.Codec.Apply(held, held, 0, read(t, change))
			require.True(t, slices.Equal(want[:spec.Weights], held), name)
		}
		require.True(t, slices.Equal(want[:spec.Weights], read(t, s.Weights())), name)
		require.True(t, slices.Equal(want, stateOf(s)), name)
	}
}

func TestWeightsThatAreNotFiniteAreNeitherSentNorSaved(t *testing.T) {
	spec := jobsOf(slabLen + 1001)["async bf16"]
	s := newStore(Config{Spec: spec, Background: true})
	commitStep(t, s)
	gradient := gradientOf(spec, 1)
	gradient[slabLen] = float32(math.NaN())
	_, err := s.Commit(1, s.Pack(gradient))
	require.NoError(t, err)
	second := s.Weights().Retain()
	commitStep(t, s)

	require.True(t, second.Await(0, slabLen))
	require.False(t, second.Await(slabLen, slabLen+1))
	require.False(t, s.Weights().Await(0, 1), "no later update may be sent")
	require.Nil(t, s.Snapshot())
	require.ErrorIs(t, s.Err(), training.ErrDiverged)
	require.ErrorContains(t, s.Err(), "update 2 is infinite or NaN")
}
