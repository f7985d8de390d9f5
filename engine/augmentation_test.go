package engine

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAugmentationChangesTrainingButNotScores(t *testing.T) {
	plain := readNetwork(t, "resnet").job
	augmented := plain
	augmented.Augment = Augmentation{Flip: true, Shift: true}
	augmented.Checkpoints.Dir = t.TempDir()
	result := train(t, augmented)
	require.NotEqual(t, train(t, plain).Loss, result.Loss)
	score, err := result.Model.EvaluateFully(t.Context(), plain.Data.Test)
	require.NoError(t, err)
	require.Equal(t, score, *result.FullTest)
	require.NoError(t, result.Model.Close())

	augmented.Augment.Shift = false
	_, err = Train(t.Context(), augmented)
	require.ErrorContains(t, err, "with --augment flip,shift")
}
